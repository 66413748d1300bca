"""Which boxes count, and which of them are one animal.

A box counts if another frame bears it out, in one of two ways:

- A firm link: a box of its species and about its size lies within a body length of it, or of where its motion leads,
  up to `GAP` samples away.
- A loose link, for darting fish and low rates: the next or the previous sample has such a box within swimming
  distance, and holds at least as many of the species as are then counted in this one.

Links go by distance, not overlap: at three frames a second a small fish never overlaps itself.
"""

from __future__ import annotations

from collections import Counter, deque
from dataclasses import dataclass
from typing import Iterable, Iterator, Tuple, TypeVar

import lap
import numpy as np

from uod_plugin.survey.watching import distinct

GAP = 3
SAME_ANIMAL_IOU = 0.5
SIZE_RATIO = 3.0  # a fish that turns towards the camera shortens about this much
TOP_SPEED = 1.5  # picture widths a second
_UNLINKED = 1e6

Tag = TypeVar("Tag")
Sample = Tuple[Tag, float, int, np.ndarray]
"""Anything to be handed back, the time, the picture's long side, and (n, 6) rows of corners, score and class."""


@dataclass(eq=False)
class _Sighting:
    row: int
    sample: int
    time_s: float
    x: float
    y: float
    length: float
    kind: int
    crowd: int  # of its species in its frame
    velocity: tuple[float, float] = (0.0, 0.0)
    before: _Sighting | None = None
    is_followed: bool = False
    counts: bool = False
    vouched: int = 0  # the largest crowd that a loose link leads to
    track: int = 0


def tracked(samples: Iterable[Sample[Tag]], conf: float) -> Iterator[tuple[Tag, np.ndarray, np.ndarray]]:
    """Each sample's tag and boxes, a few samples late, with each box's track from 1, or 0 if it does not count."""
    recent: deque[tuple[Tag, np.ndarray, list[_Sighting]]] = deque()
    tracks = _Numbering()
    for number, (tag, time_s, long_side, boxes) in enumerate(samples):
        new = _sightings(boxes, conf, number, time_s)
        ends = [end for _, _, seen in list(recent)[-GAP:] for end in seen if not end.is_followed]
        if new and ends:
            _link(ends, new, long_side)
        recent.append((tag, boxes, new))
        if len(recent) > 2 * GAP:  # a firm link can bear out the box two links back, and no earlier one
            yield tracks.settle(*recent.popleft())
    if len(recent) == 1:  # nothing can bear out a recording's only sample, and a false zero would be worse
        for box in recent[0][2]:
            box.counts = True
    yield from (tracks.settle(*sample) for sample in recent)


def _sightings(boxes: np.ndarray, conf: float, sample: int, time_s: float) -> list[_Sighting]:
    """The boxes that score enough, best first, one for each animal."""
    rows = np.flatnonzero(boxes[:, 4] >= np.float32(conf))
    if len(rows) > 1:
        rows = rows[distinct(boxes[rows], SAME_ANIMAL_IOU)]
    crowds = Counter(boxes[rows, 5].tolist())
    return [
        _Sighting(row, sample, time_s, (x1 + x2) / 2, (y1 + y2) / 2, max(x2 - x1, y2 - y1, 1), int(kind), crowds[kind])
        for row, (x1, y1, x2, y2, _, kind) in zip(rows.tolist(), boxes[rows].tolist())
    ]


def _link(ends: list[_Sighting], new: list[_Sighting], long_side: int) -> None:
    old = np.array([(e.x, e.y, e.length, e.kind, *e.velocity, e.time_s, e.sample, e.counts) for e in ends])
    x, y, length, kind, speed_x, speed_y, time_s, sample, counts = old.T[:, :, None]
    new_x, new_y, new_length, new_kind = np.array([(box.x, box.y, box.length, box.kind) for box in new]).T
    elapsed_s, age = new[0].time_s - time_s, new[0].sample - sample
    longer = np.maximum(length, new_length)
    alike = (kind == new_kind) & (longer <= SIZE_RATIO * np.minimum(length, new_length))
    moved = np.hypot(new_x - x, new_y - y)
    missed = np.hypot(new_x - x - speed_x * elapsed_s, new_y - y - speed_y * elapsed_s)
    off_course = missed / (longer + 0.25 * np.hypot(speed_x, speed_y) * elapsed_s / age)
    firm = alike & ((off_course <= 1) | (moved <= longer))
    loose = alike & (age == 1) & (moved <= longer + TOP_SPEED * long_side * elapsed_s)
    cost = np.minimum(off_course, moved / longer + 0.25) + 0.25 * (age - 1) + np.abs(np.log(length / new_length))
    free = np.ones(cost.shape, bool)
    # Known animals choose first, or a false box beside one could take over its next sighting and both would count.
    for allowed in (firm & (counts > 0), firm, loose):
        for at, to in _pairs(cost, allowed & free):
            free[at], free[:, to] = False, False
            _join(ends[at], new[to], bool(firm[at, to]), bool(off_course[at, to] <= 1))


def _pairs(cost: np.ndarray, allowed: np.ndarray) -> list[tuple[int, int]]:
    if not allowed.any():
        return []
    _, partners, _ = lap.lapjv(np.where(allowed, cost, _UNLINKED), extend_cost=True)
    return [(at, to) for at, to in enumerate(partners.tolist()) if to >= 0 and allowed[at, to]]


def _join(end: _Sighting, box: _Sighting, is_firm: bool, is_on_course: bool) -> None:
    elapsed_s = max(box.time_s - end.time_s, 1e-6)
    box.before, end.is_followed = end, True
    box.velocity = (box.x - end.x) / elapsed_s, (box.y - end.y) / elapsed_s
    if is_firm:
        box.counts = end.counts = True
        if is_on_course and end.before:  # the course was set by that box, so it was no stray
            end.before.counts = True
    else:
        box.vouched, end.vouched = end.crowd, max(end.vouched, box.crowd)


class _Numbering:
    def __init__(self) -> None:
        self._last = 0

    def settle(self, tag: Tag, boxes: np.ndarray, seen: list[_Sighting]) -> tuple[Tag, np.ndarray, np.ndarray]:
        counted = Counter(box.kind for box in seen if box.counts)
        tracks = np.zeros(len(boxes), np.int32)
        for box in seen:
            if not box.counts and counted[box.kind] < box.vouched:
                box.counts = True
                counted[box.kind] += 1
            if box.counts:
                tracks[box.row] = box.track = (box.before.track if box.before else 0) or self._last + 1
                self._last = max(self._last, box.track)
            box.before = None  # or a fish that stays would keep its whole past in memory
        return tag, boxes, tracks
