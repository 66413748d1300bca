"""The decisions that stand, in the one order on which every copy of a survey agrees."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from uod_plugin.survey.edits import Decision, Edit, names_in
from uod_plugin.survey.folder import Survey
from uod_plugin.survey.log import Log
from uod_plugin.survey.names import species_key
from uod_plugin.survey.scan import Scan


class Step(NamedTuple):
    edit: Edit
    who: str


class History:
    """`decisions` are all of the log's by id, in order. `steps` are by recording, without those that are `undone`.

    The steps of a recording that has left the survey go by their check, so they find it again under a new name.
    """

    def __init__(self, survey: Survey) -> None:
        self.log = Log(survey.folder)
        self.decisions: dict[str, Decision] = {}
        self.undone: dict[str, str] = {}  # by the id of its undoing
        self.steps: dict[str, list[Step]] = defaultdict(list)
        self.spellings: dict[str, str] = {}  # the latest, of each name in use
        self._of_model = {species_key(name): name for name in survey.species}
        self._classes, self._recordings = set(survey.species), {recording.name for recording in survey.recordings}
        self.catch_up()

    def catch_up(self) -> set[str]:
        """Read what the log has gained, and return the recordings whose steps may have changed."""
        new = sorted((one for one in self.log.unread() if one.id not in self.decisions), key=_order)
        if not new:
            return set()
        spellings, last = dict(self.spellings), next(reversed(self.decisions.values()), None)
        self.decisions.update((one.id, one) for one in new)
        standing = new
        if any(one.undoes for one in new) or (last and _order(new[0]) < _order(last)):
            standing = self._start_again()
        for decision in standing:
            for edit in decision.edits:
                self.steps[edit.recording if edit.recording in self._recordings else edit.check].append(
                    Step(edit, decision.who)
                )
                self.spellings.update((species_key(name), name) for name in names_in(edit))
        touched = {edit.recording for one in new for edit in self._origin(one).edits}
        is_respelt = any(self.spellings.get(key, name) != name for key, name in spellings.items())
        return self._recordings if is_respelt or touched - self._recordings else touched

    def spelt(self, name: str) -> str:
        """Names that differ only in letter case or spacing are one species."""
        key = species_key(name)
        return name if name in self._classes else self._of_model.get(key) or self.spellings.get(key, name)

    def about(self, scan: Scan) -> list[Step]:
        """The steps that were taken on these very boxes."""
        steps = [step for key in (scan.check, scan.tracks_check, scan.recording) for step in self.steps.get(key, ())]
        return [step for step in steps if step.edit.check in (scan.check, scan.tracks_check)]

    def _start_again(self) -> list[Decision]:
        ordered = sorted(self.decisions.values(), key=_order)
        self.decisions, self.undone = {one.id: one for one in ordered}, {}
        self.steps, self.spellings = defaultdict(list), {}
        for decision in reversed(ordered):
            if decision.undoes and decision.id not in self.undone:
                self.undone[decision.undoes] = decision.id
        return [one for one in ordered if one.id not in self.undone]

    def _origin(self, decision: Decision) -> Decision:
        """The decision at the end of a chain of undoing."""
        while (earlier := self.decisions.get(decision.undoes or "")) and _order(earlier) < _order(decision):
            decision = earlier
        return decision


def _order(decision: Decision) -> tuple[int, str]:
    return decision.time_ms, decision.id
