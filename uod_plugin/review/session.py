"""An open review: every recording's animals, kept in step with the log."""

from __future__ import annotations

import threading
from collections import OrderedDict
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Iterator, Mapping

import numpy as np

from uod_plugin.common.errors import UodError
from uod_plugin.common.text import quoted
from uod_plugin.review.cards import CARD, Codes, cards_of
from uod_plugin.survey import edits
from uod_plugin.survey.crops import Crops
from uod_plugin.survey.folder import Survey
from uod_plugin.survey.history import History
from uod_plugin.survey.names import mistaken_for, species_key, tidy
from uod_plugin.survey.portraits import portraits
from uod_plugin.survey.review import Review

HELD_BYTES = 256 << 20  # of scans and their boxes; beyond it, those that were used longest ago are read again


class Question(Exception):
    """A new name is one slip away from a known one."""

    def __init__(self, name: str, meant: str) -> None:
        self.name, self.meant = name, meant


@dataclass
class Sheet:
    """What stays in memory of each recording. `summary` is for the page, and is dropped with each change."""

    check: str
    crops: Crops
    portraits: np.ndarray
    cards: np.ndarray
    keys: dict[int, str] = field(default_factory=dict)  # of the animals that people made
    suggested: np.ndarray | None = None  # the fields id, suggestion and sureness, by id
    summary: dict | None = None


class Session:
    """Use it within `current`. `listed` is the species list, with common names."""

    def __init__(self, survey: Survey, who: str, listed: Mapping[str, str]) -> None:
        self.survey, self.who, self.listed = survey, who, listed
        self.history, self.codes, self.changed = History(survey), Codes(), threading.Event()
        self.places = {recording.name: place for place, recording in enumerate(survey.recordings)}
        self._lock = threading.RLock()
        self._reviews: OrderedDict[int, Review] = OrderedDict()
        self._held_bytes = 0
        self._cards: np.ndarray | None = None
        self.sheets: list[Sheet] = []
        for place, recording in enumerate(survey.recordings):
            review, crops = self.review(place), survey.crops(recording)
            self.sheets.append(Sheet(review.scan.tracks_check, crops, portraits(review, crops), np.zeros(0, CARD)))
            self._deal(place, review)

    @contextmanager
    def current(self) -> Iterator[Session]:
        """For one thread at a time, with all that any tab or command has added to the log."""
        with self._lock:
            for name in self.history.catch_up() & self.places.keys():
                self._update(self.places[name])
            yield self

    @property
    def cards(self) -> np.ndarray:
        """Of all recordings, in order."""
        if self._cards is None:
            self._cards = np.frombuffer(b"".join(sheet.cards.tobytes() for sheet in self.sheets), CARD)
        return self._cards

    def review(self, place: int) -> Review:
        if place not in self._reviews:
            recording = self.survey.recordings[place]
            review = Review(self.survey, recording, self.survey.finished_scan(recording, snapshots=False), self.history)
            self._reviews[place] = review
            self._held_bytes += _bytes_of(review)
            while self._held_bytes > HELD_BYTES and len(self._reviews) > 2:
                self._held_bytes -= _bytes_of(self._reviews.popitem(last=False)[1])
        self._reviews.move_to_end(place)
        return self._reviews[place]

    def suggest(self, place: int, suggested: np.ndarray | None) -> None:
        self.sheets[place].suggested, self._cards = suggested, None
        if suggested is None:
            self._deal(place, self.review(place))
        else:
            _fill_in(self.sheets[place])

    def known_names(self) -> dict[str, str]:
        """By key. The list's spelling comes before the one in use."""
        names = (*self.history.spellings.values(), *self.listed, *self.survey.species)
        return {species_key(name): name for name in names}

    def decide(self, decision: edits.Decision, is_new_species: bool = False) -> None:
        """It is on disk when this returns. One that is sent again is kept once."""
        if decision.undoes is not None and decision.undoes not in self.history.decisions:
            raise UodError("that decision is not in this survey's log")
        if not decision.edits and not decision.undoes:
            raise UodError("nothing was decided")
        known, used = self.known_names(), set(self.codes.names)
        for edit in decision.edits:
            self._check(edit)
            if isinstance(edit, edits.Name):
                try:
                    name = tidy(edit.name)
                except ValueError as error:
                    raise UodError(str(error)) from None
                if not is_new_species and name not in used and (meant := mistaken_for(name, known.values())):
                    raise Question(name, meant)
                edit.name = known.setdefault(species_key(name), name)
        self.history.log.record([decision])

    def _check(self, edit: edits.Edit) -> None:
        place = self.places.get(edit.recording)
        if place is None or edit.check != self.sheets[place].check:
            raise UodError(f"this page shows other counts of {quoted(edit.recording)} than the survey has; reload it")
        if isinstance(edit, edits.Count) and edit.counts:
            raise UodError("counts are typed in a spreadsheet, and given with --corrections")
        if isinstance(edit, (edits.Name, edits.Reject, edits.Count)):
            return
        samples = self.review(place).scan.samples
        sample = getattr(edit, "sample", 0)
        if sample >= len(samples):
            raise UodError("that frame was not counted")
        if isinstance(edit, (edits.Add, edits.Move, edits.Mask)) and edit.xyxy:
            x1, y1, x2, y2 = np.clip(edit.xyxy, 0, samples[["width", "height"]][sample].tolist() * 2).round(1).tolist()
            if min(x2 - x1, y2 - y1) < 1:
                raise UodError("a box needs a size, and must lie in the frame")
            edit.xyxy = x1, y1, x2, y2

    def _update(self, place: int) -> None:
        review = self._reviews.get(place)
        redrawn = review.redrawn if review else -1
        if review and not review.follow(self.history.about(review.scan)):
            self._reviews[place], redrawn = Review(self.survey, review.recording, review.scan, self.history), -1
        review = self.review(place)
        if review.redrawn != redrawn:
            self.sheets[place].portraits = portraits(review, self.sheets[place].crops)
        self._deal(place, review)
        self.changed.set()

    def _deal(self, place: int, review: Review) -> None:
        sheet = self.sheets[place]
        sheet.cards, sheet.keys = cards_of(review, sheet.portraits, place, self.codes), dict(review.keys)
        sheet.summary = self._cards = None
        _fill_in(sheet)


def _fill_in(sheet: Sheet) -> None:
    if sheet.suggested is not None and len(sheet.suggested):
        ids = sheet.cards["id"]
        found = sheet.suggested[np.searchsorted(sheet.suggested["id"], ids).clip(max=len(sheet.suggested) - 1)]
        is_known = found["id"] == ids
        for name in ("suggestion", "sureness"):
            sheet.cards[name][is_known] = found[name][is_known]


def _bytes_of(review: Review) -> int:
    return 6 * review.scan.boxes.nbytes + 4 * review.scan.samples.nbytes
