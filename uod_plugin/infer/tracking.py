"""Which boxes are confirmed, and which of them are one animal.

Another frame confirms a box in one of two ways:

- A firm link: a box of about its size lies within a body length of it, or of where its motion leads,
  up to `GAP` frames away.
- A loose link, for darting fish and low rates: the next or the previous frame has such a box within swimming
  distance, and holds at least as many boxes as are then confirmed in this one.

Links go by distance, not overlap: at three frames a second a small fish never overlaps itself. They ignore the
class, since a model can name one fish differently in each frame. Each box keeps its own, and `ClassVote` gives the
track's.

No link crosses a pause of over `PAUSE_S`. A frame between two pauses is a photo, as in a time lapse: nothing can
confirm its boxes, and a false zero would be worse than a false box, so each is a track of its own.
"""

from collections import deque
from typing import Deque, Iterable, Iterator, List, Optional, Tuple

import numpy as np

from .assignment import assign
from .detections import Detections
from .nms import suppress

GAP = 3
PAUSE_S = 2.5
SAME_ANIMAL_IOU = 0.45
SIZE_RATIO = 3.0  # a fish that turns towards the camera shortens about this much
TOP_SPEED = 1.5  # image widths a second


class _Detection:
    """One box, and its links. `crowd` is how many boxes are in its frame."""

    def __init__(self, row: int, box: List[float], crowd: int, step: int, time_s: float) -> None:
        x1, y1, x2, y2, _, self.class_id = box
        self.row, self.crowd, self.step, self.time_s = row, crowd, step, time_s
        self.x, self.y, self.length = (x1 + x2) / 2, (y1 + y2) / 2, max(x2 - x1, y2 - y1, 1)
        self.velocity = (0.0, 0.0)
        self.before: Optional[_Detection] = None
        self.is_followed = self.is_confirmed = False
        self.linked_crowd = 0  # the largest that a loose link leads to
        self.track_id = 0


class Tracker:
    """Gives one video's `Detections` back with their `track_id`, a few frames late.

    A box gets none if it scores under `conf`, if no other frame confirms it, or if it is a second box on one animal.
    """

    def __init__(self, conf: float = 0.0) -> None:
        self._conf, self._step, self._last_id = np.float32(conf), 0, 0
        self._recent: Deque[Tuple[Detections, List[_Detection]]] = deque()
        self._linkable: Deque[List[_Detection]] = deque(maxlen=GAP)  # the last frames since a pause

    def push(self, found: Detections) -> List[Detections]:
        """Add the next frame, and return those whose tracks are now settled."""
        rows = np.flatnonzero(found.score >= self._conf)
        rows = rows[suppress(found.rows[rows], SAME_ANIMAL_IOU, parts=True, agnostic=True)]
        boxes = found.rows[rows].tolist()
        new = [_Detection(row, box, len(boxes), self._step, found.time_s) for row, box in zip(rows, boxes)]
        if self._recent and found.time_s - self._recent[-1][0].time_s > PAUSE_S:
            self._pause()
        ends = [end for seen in self._linkable for end in seen if not end.is_followed]
        if new and ends:
            _link(ends, new, max(found.shape))
        self._recent.append((found, new))
        self._linkable.append(new)
        self._step += 1
        # A firm link can confirm the box two links back, and no earlier one.
        return [self._settle()] if len(self._recent) > 2 * GAP else []

    def flush(self) -> List[Detections]:
        """End the video, and return the frames that were waiting."""
        self._pause()
        return [self._settle() for _ in range(len(self._recent))]

    def run(self, video: Iterable[Detections]) -> Iterator[Detections]:
        for found in video:
            yield from self.push(found)
        yield from self.flush()

    def _pause(self) -> None:
        if len(self._linkable) == 1:
            for box in self._linkable[0]:
                box.is_confirmed = True
        self._linkable.clear()

    def _settle(self) -> Detections:
        found, seen = self._recent.popleft()
        confirmed = sum(box.is_confirmed for box in seen)
        track_id = np.zeros(len(found), np.int32)
        for box in seen:
            if not box.is_confirmed and confirmed < box.linked_crowd:
                box.is_confirmed = True
                confirmed += 1
            if box.is_confirmed:
                track_id[box.row] = box.track_id = (box.before.track_id if box.before else 0) or self._last_id + 1
                self._last_id = max(self._last_id, box.track_id)
            box.before = None  # or a fish that stays would keep its whole past in memory
        return Detections(found.rows, found.shape, found.frame, found.time_s, track_id)


def _link(ends: List[_Detection], new: List[_Detection], long_side: int) -> None:
    old = np.array([(e.x, e.y, e.length, e.class_id, *e.velocity, e.time_s, e.step, e.is_confirmed) for e in ends])
    x, y, length, class_id, speed_x, speed_y, time_s, step, confirmed = old.T[:, :, None]
    new_x, new_y, new_length, new_class = np.array([(box.x, box.y, box.length, box.class_id) for box in new]).T
    elapsed_s, age = new[0].time_s - time_s, new[0].step - step
    longer = np.maximum(length, new_length)
    alike = longer <= SIZE_RATIO * np.minimum(length, new_length)
    moved = np.hypot(new_x - x, new_y - y)
    missed = np.hypot(new_x - x - speed_x * elapsed_s, new_y - y - speed_y * elapsed_s)
    off_course = missed / (longer + 0.25 * np.hypot(speed_x, speed_y) * elapsed_s / age)
    firm = alike & ((off_course <= 1) | (moved <= longer))
    loose = alike & (age == 1) & (moved <= longer + TOP_SPEED * long_side * elapsed_s)
    cost = np.minimum(off_course, moved / longer + 0.25) + 0.25 * (age - 1) + np.abs(np.log(length / new_length))
    cost += 0.5 * (class_id != new_class)
    free = np.ones(cost.shape, bool)
    # Known animals choose first, or a false box beside one could take over its next detection and both would count.
    for allowed in (firm & (confirmed > 0), firm, loose):
        for to, at in assign(cost.T, (allowed & free).T):
            free[at], free[:, to] = False, False
            _join(ends[at], new[to], bool(firm[at, to]), bool(off_course[at, to] <= 1))


def _join(end: _Detection, box: _Detection, is_firm: bool, is_on_course: bool) -> None:
    elapsed_s = max(box.time_s - end.time_s, 1e-6)
    box.before, end.is_followed = end, True
    box.velocity = (box.x - end.x) / elapsed_s, (box.y - end.y) / elapsed_s
    if is_firm:
        box.is_confirmed = end.is_confirmed = True
        if is_on_course and end.before:  # the course was set by that box, so it was no stray
            end.before.is_confirmed = True
    else:
        box.linked_crowd, end.linked_crowd = end.crowd, max(end.linked_crowd, box.crowd)
