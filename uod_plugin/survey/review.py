"""One recording's animals, as the model found them and its reviewers left them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Callable, Iterator, NamedTuple, Sequence

import numpy as np

from uod_plugin.survey import edits
from uod_plugin.survey.counts import BOX, Animals, Counts, count, model_animals
from uod_plugin.survey.edits import REJECTED
from uod_plugin.survey.folder import Survey
from uod_plugin.survey.history import History, Step
from uod_plugin.survey.recordings import Recording
from uod_plugin.survey.scan import Scan
from uod_plugin.survey.typed_counts import TypedCount, with_typed_counts

NOT_COUNTED = -1
DRAWN = -1  # in place of a row of the scan


class Verdict(NamedTuple):
    """`name` may be `REJECTED`. `step` is its place among the recording's steps."""

    name: str
    who: str
    step: int


@dataclass(frozen=True)
class Standing:
    """By track number: a place in `names` or `NOT_COUNTED`, and the step of its verdict or -1."""

    names: tuple[str, ...]
    species: np.ndarray
    step: np.ndarray

    @property
    def is_open(self) -> np.ndarray:
        """It counts under the model's name, as nobody has decided on it."""
        return (self.step < 0) & (self.species != NOT_COUNTED)

    @property
    def is_named(self) -> np.ndarray:
        return (self.step >= 0) & (self.species != NOT_COUNTED)


class Review:
    """`boxes` are those of every animal, rejected ones too, with the model's class for `species`. `rows` has their rows
    in the scan. `verdicts` are by track, and `conflicts` has the verdict that each overruled unseen.

    `guesses` are the names that `uod survey --species` gave, by track.
    """

    def __init__(self, survey: Survey, recording: Recording, scan: Scan, history: History) -> None:
        self.recording, self.scan = recording, scan
        self.steps: list[Step] = []
        self.guesses = survey.guesses(recording, scan) or {}
        self._species, self._spelt = survey.species, history.spelt
        self.rows = np.flatnonzero(scan.tracks)
        self.boxes = model_animals(scan, survey.species).boxes
        self.boxes["species"] = scan.classes[self.rows]
        self._of_model = self._last = int(scan.tracks.max(initial=0))
        self._tracks: dict[str, int] = {}  # of the animals that people made, as are the next three
        self.keys: dict[int, str] = {}
        self._origins: dict[int, int] = {}  # the track from which it was first split
        self._splits: dict[tuple[int, int], int] = {}  # by origin and sample
        self.verdicts: dict[int, Verdict] = {}
        self.conflicts: dict[int, Verdict] = {}
        self.points: set[int] = set()
        self.masks: dict[str, edits.Xyxy] = {}
        self.confirmed: set[int] = set()
        self.typed: dict[int, TypedCount] = {}
        self.redrawn = 0  # how many steps have changed the boxes
        self.follow(history.about(scan))

    def follow(self, steps: Sequence[Step]) -> bool:
        """Take the steps after those that were taken. False if they do not begin with those: then make a new review."""
        if len(steps) < len(self.steps) or any(old.edit is not new.edit for old, new in zip(self.steps, steps)):
            return False
        for step in steps[len(self.steps) :]:
            if getattr(step.edit, "sample", -1) < len(self.scan.samples):
                take: Callable = getattr(self, f"_{step.edit.op}")
                take(step.edit, step.who)
            self.steps.append(step)
        for cached in ("standing", "counts"):
            vars(self).pop(cached, None)
        return True

    @property
    def has_decisions(self) -> bool:
        return bool(self.verdicts or self.redrawn or self.masks or self.confirmed or self.typed)

    def key_of(self, track: int) -> str:
        return self.keys.get(track, str(track))

    def track_of(self, key: str) -> int:
        """0 for an animal that is not there, as when its making was undone."""
        return int(key) if key.isdecimal() and int(key) <= self._of_model else self._tracks.get(key, 0)

    def origin_of(self, track: int) -> int:
        return self._origins.get(track, track)

    @cached_property
    def standing(self) -> Standing:
        typed = {class_id: self._spelt(one.counts[0][0]) for class_id, one in self.typed.items()}
        places: dict[str, int] = {}
        of_class = []
        for class_id, name in enumerate(self._species):
            of_class.append(places.setdefault(typed.get(class_id, name), len(places)))
            for other, _, _ in self.typed[class_id].counts[1:] if class_id in typed else ():
                places.setdefault(self._spelt(other), len(places))
        classes, step = np.zeros(self._last + 1, int), np.full(self._last + 1, -1)
        classes[self.boxes["track"]] = self.boxes["species"]
        species, is_masked = np.array(of_class)[classes], self._masked()
        named = {track: verdict.name for track, verdict in self.verdicts.items()}
        for track in range(1, self._last + 1) if self.guesses else ():
            if self.origin_of(track) in self.guesses and classes[track] not in typed and not is_masked[track]:
                named.setdefault(track, self.guesses[self.origin_of(track)][0])
        spelt = {name: self._spelt(name) for name in set(named.values()) - {REJECTED}}
        for name in sorted(spelt.values()):
            places.setdefault(name, len(places))
        species[is_masked] = NOT_COUNTED
        species[list(named)] = [places[spelt[name]] if name in spelt else NOT_COUNTED for name in named.values()]
        step[list(self.verdicts)] = [verdict.step for verdict in self.verdicts.values()]
        return Standing(tuple(places), species, step)

    @cached_property
    def counts(self) -> Counts:
        standing, tracks = self.standing, np.unique(self.boxes["track"])
        counted = standing.species[self.boxes["track"]] != NOT_COUNTED
        boxes, classes = self.boxes[counted], self.boxes["species"][counted]
        boxes["species"] = standing.species[boxes["track"]]
        decided = frozenset(tracks[~standing.is_open[tracks]].tolist())
        is_through = bool(self.steps) and len(decided) == len(tracks) and bool(decided or self.confirmed)
        reviewed = frozenset(standing.names if is_through else ())
        animals = Animals(standing.names, boxes, reviewed, decided=decided, undecided=len(tracks) - len(decided))
        if self.typed:
            typed = {class_id: one.spelt(self._spelt) for class_id, one in self.typed.items()}
            animals = with_typed_counts(animals, classes, standing.step[boxes["track"]], typed, self.scan)
        return count(self.scan, animals)

    def conflicts_in_words(self) -> Iterator[str]:
        def said(what: object, who: str) -> str:
            return f"{what or 'not an animal'}" + (f" ({who})" if who else "")

        for track, earlier in self.conflicts.items():
            now = self.verdicts[track]
            yield f"{self.scan.recording}: track {track} is {said(*now[:2])}, and was {said(*earlier[:2])}"
        for typed in self.typed.values():
            if other := typed.overruled:
                yield f"{self.scan.recording}: the count is {said(typed, typed.who)}, and was {said(other, other.who)}"

    def doubtful(self, sample: int, least_score: float) -> np.ndarray:
        """The scan's rows in a frame that did not count, apart from those that lie on a box that did or does."""
        scan = self.scan
        rows = np.arange(*np.searchsorted(scan.sample_of, (sample, sample + 1)))
        others = np.vstack(
            (self.boxes["xyxy"][self.boxes["sample"] == sample], scan.boxes[rows[scan.tracks[rows] > 0], :4])
        )
        rows = rows[(scan.tracks[rows] == 0) & (scan.boxes[rows, 4] >= least_score)]
        return rows[overlaps(scan.boxes[rows, None, :4], others).max(1, initial=0) < 0.7]

    def _masked(self) -> np.ndarray:
        """The model's tracks that spend most of their time in a mask. A fish that swims past still counts."""
        if not self.masks:
            return np.zeros(self._last + 1, bool)
        xyxy, tracks = self.boxes["xyxy"], self.boxes["track"]
        inside = np.zeros(len(xyxy), bool)
        for region in self.masks.values():
            inside |= share_inside(xyxy, np.array(region)) > 0.5
        inside &= self.rows != DRAWN
        return 2 * np.bincount(tracks, inside, self._last + 1) > np.bincount(tracks, minlength=self._last + 1)

    def _name(self, edit: edits.Name | edits.Reject, who: str) -> None:
        name = edit.name if isinstance(edit, edits.Name) else REJECTED
        for key in edit.animals:
            if not (track := self.track_of(key)):
                continue
            earlier, seen = self.verdicts.get(track), edit.was.get(key)
            if earlier and seen is not None and self._spelt(seen) == self._spelt(earlier.name):
                self.conflicts.pop(track, None)
            elif earlier and self._spelt(name) != self._spelt(earlier.name):
                self.conflicts[track] = earlier
            self.verdicts[track] = Verdict(name, who, len(self.steps))

    _reject = _name

    def _add(self, edit: edits.Add, _who: str) -> None:
        track, here = self.track_of(edit.animal), self.boxes[self.boxes["sample"] == edit.sample]
        if not track:
            seen = set(map(self.track_of, edit.beside))
            unseen = here[[self.origin_of(one) > self._of_model and one not in seen for one in here["track"].tolist()]]
            shares = overlaps(unseen["xyxy"], np.array(edit.xyxy))
            if shares.max(initial=0) > 0.5:
                self._tracks[edit.animal] = int(unseen["track"][shares.argmax()])
                return
            track = self._new(edit.animal)
            self.points |= {track} if edit.is_point else set()
        if track not in here["track"]:
            class_id = next(iter(self.boxes["species"][self.boxes["track"] == track]), 0)
            box = np.array([(edit.sample, track, class_id, edit.xyxy, 1, 1)], BOX)
            self.boxes, self.rows = np.concatenate([self.boxes, box]), np.append(self.rows, DRAWN)
            self.redrawn += 1

    def _move(self, edit: edits.Move, _who: str) -> None:
        for at in self._box_of(edit):
            self.boxes["xyxy"][at], self.boxes["score"][at], self.rows[at] = edit.xyxy, 1, DRAWN
            self.points.discard(int(self.boxes["track"][at]))
            self.redrawn += 1

    def _remove(self, edit: edits.Remove, _who: str) -> None:
        gone = self._box_of(edit)
        self.boxes, self.rows = np.delete(self.boxes, gone), np.delete(self.rows, gone)
        self.redrawn += 1

    def _split(self, edit: edits.Split, _who: str) -> None:
        for track in self.boxes["track"][self._box_of(edit)].tolist():
            cut = self.origin_of(track), edit.sample
            if self._splits.get(cut) == track:  # a colleague made the same split
                self._tracks[edit.new] = track
                return
            new = self._splits[cut] = self._new(edit.new)
            self._origins[new] = self.origin_of(track)
            self.boxes["track"][(self.boxes["track"] == track) & (self.boxes["sample"] >= edit.sample)] = new
            self.verdicts.update({new: self.verdicts[track]} if track in self.verdicts else {})
            self.redrawn += 1

    def _mask(self, edit: edits.Mask, _who: str) -> None:
        self.masks.pop(edit.mask, None)
        self.masks.update({edit.mask: edit.xyxy} if edit.xyxy else {})

    def _confirm(self, edit: edits.Confirm, _who: str) -> None:
        self.confirmed.add(edit.sample)

    def _count(self, edit: edits.Count, who: str) -> None:
        earlier = self.typed.pop(edit.class_id, None)
        is_seen = earlier is None or earlier.counts in (edit.was, edit.counts)
        if edit.counts and edit.class_id < len(self._species):
            self.typed[edit.class_id] = TypedCount(edit.counts, who, len(self.steps), None if is_seen else earlier)

    def _new(self, key: str) -> int:
        self._last += 1
        self._tracks[key], self.keys[self._last] = self._last, key
        return self._last

    def _box_of(self, edit: edits.Move | edits.Remove | edits.Split) -> list[int]:
        """The place of the animal's box in that frame, if it has one, even if a colleague has split it off."""
        track, here = self.track_of(edit.animal), np.flatnonzero(self.boxes["sample"] == edit.sample)
        tracks = dict(zip(self.boxes["track"][here].tolist(), here.tolist()))
        kin = [at for other, at in tracks.items() if self.origin_of(other) == self.origin_of(track)]
        return [tracks[track]] if track in tracks else kin[:1]


def share_inside(xyxy: np.ndarray, region: np.ndarray) -> np.ndarray:
    """How much of each box lies in the region. Both have corners on their last axis, and broadcast."""
    shared = (np.minimum(xyxy[..., 2:], region[..., 2:]) - np.maximum(xyxy[..., :2], region[..., :2])).clip(0)
    return shared.prod(-1) / (xyxy[..., 2:] - xyxy[..., :2]).prod(-1).clip(1e-6)


def overlaps(xyxy: np.ndarray, other: np.ndarray) -> np.ndarray:
    """How much of the smaller of two boxes lies in the larger."""
    return np.maximum(share_inside(xyxy, other), share_inside(other, xyxy))
