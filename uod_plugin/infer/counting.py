"""Counts from tracked detections, fed one frame at a time."""

from collections import Counter, deque
from typing import Deque, Dict, Iterable, Iterator, List, Optional, Sequence, Tuple

import numpy as np

from .crossing import Line, Passage
from .detections import Detections
from .identities import MEMORY_S
from .tracking import GAP, Tracker
from .voting import ClassVote

VOTE_S = 2.0  # for this long, a frame's share in MaxN follows its tracks' votes


class MaxN:
    """`counts` holds, by class, the most confirmed animals that one frame has had so far."""

    def __init__(self) -> None:
        self.counts: Dict[int, int] = {}

    def push(self, tracked: Detections) -> List[int]:
        """Add a frame from a `Tracker`, and return the classes for which it is the new MaxN frame."""
        now = Counter(tracked.class_id[tracked.track_id > 0].tolist())
        risen = {class_id: count for class_id, count in now.items() if count > self.counts.get(class_id, 0)}
        self.counts.update(risen)
        return list(risen)


class _Animal:
    """An open track. `seen` is the step and time of its last box."""

    def __init__(self, passage: Optional[Passage]) -> None:
        self.passage, self.class_id, self.seen = passage, -1, (0, 0.0)


class Counts:
    """Tracks one video, and keeps its counts up to date in memory that does not grow with it.

    `update` and `run` give the frames back with their tracks, and each box with the class that its track votes for.
    """

    def __init__(self, line: Optional[Line] = None) -> None:
        self._line, self._tracker, self._vote, self._step = line, Tracker(), ClassVote(), 0
        self._animals: Dict[int, _Animal] = {}
        self._recent: Deque[Tuple[float, List[_Animal], Counter]] = deque(maxlen=240)
        self._maxn: Counter = Counter()  # of the frames before those
        self._of_ended: Dict[str, Counter] = {name: Counter() for name in ("total", *(line.directions if line else ()))}

    def update(self, found: Detections) -> Detections:
        """Add the next frame of a live source, and return it."""
        return self._count(self._tracker.update(found), self._tracker.first_boxes())

    def run(self, video: Iterable[Detections]) -> Iterator[Detections]:
        """For a recording. The frames come a little late, so that an animal's first box has its track too."""
        return (self._count(tracked, {}) for tracked in self._tracker.run(video))

    def by_class(self) -> Dict[int, Dict[str, int]]:
        """For each class seen so far: `now`, `maxn`, `total`, and the crossings under the names of their directions."""
        tables = {"now": self._recent[-1][2] if self._recent else Counter(), "maxn": self._maxn.copy()}
        for _, _, present in self._recent:
            tables["maxn"] |= present
        tables.update({name: table.copy() for name, table in self._of_ended.items()})
        for animal in self._animals.values():
            _add_to(tables, animal)
        classes = sorted({*tables["total"], *tables["maxn"]})
        return {class_id: {name: table[class_id] for name, table in tables.items()} for class_id in classes}

    def _count(self, tracked: Detections, first_boxes: Dict[int, Sequence[float]]) -> Detections:
        self._vote.add(tracked)
        tracked, present, is_revised = self._vote.apply(tracked), [], False
        counted = tracked[tracked.track_id > 0]
        boxes = np.hstack(((counted.xyxy[:, :2] + counted.xyxy[:, 2:]) / 2, counted.xyxy[:, 2:] - counted.xyxy[:, :2]))
        sides = np.tile(tracked.shape[::-1], 2)
        for track_id, class_id, box in zip(counted.track_id.tolist(), counted.class_id.tolist(), boxes / sides):
            if track_id not in self._animals:
                first = np.array(first_boxes[track_id][:4]) * max(sides) / sides if track_id in first_boxes else box
                self._animals[track_id] = _Animal(Passage(self._line, first) if self._line else None)
            animal = self._animals[track_id]
            is_revised |= animal.class_id not in (-1, class_id)
            animal.class_id, animal.seen = class_id, (self._step, tracked.time_s)
            if animal.passage:
                animal.passage.move(box)
            present.append(animal)
        self._remember(tracked.time_s, present, is_revised)
        self._end_tracks(tracked.time_s)
        return tracked

    def _remember(self, time_s: float, present: List[_Animal], is_revised: bool) -> None:
        recent = self._recent
        for _, animals, table in recent if is_revised else ():
            table.clear()
            table.update(animal.class_id for animal in animals)
        while recent and (abs(time_s - recent[0][0]) > VOTE_S or len(recent) == recent.maxlen):
            self._maxn |= recent.popleft()[2]
        recent.append((time_s, present, Counter(animal.class_id for animal in present)))

    def _end_tracks(self, time_s: float) -> None:
        """A track can go on through boxes that are not confirmed, so it is kept well past the tracker's own memory."""
        self._step += 1
        for track_id, animal in list(self._animals.items()):
            if self._step - animal.seen[0] > 10 * GAP and abs(time_s - animal.seen[1]) > 10 * MEMORY_S:
                _add_to(self._of_ended, self._animals.pop(track_id))
                self._vote.forget(track_id)


def _add_to(tables: Dict[str, Counter], animal: _Animal) -> None:
    tables["total"][animal.class_id] += 1
    for direction in animal.passage.crossings if animal.passage else ():
        tables[direction][animal.class_id] += animal.passage.crossings[direction]  # type: ignore[union-attr]
