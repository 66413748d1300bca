"""Which boxes are confirmed, and which of them are one animal. `identities` has the model for the second.

Another frame confirms a box in one of two ways:

- A firm link: a box of about its size lies within a body length of it, or of where its motion leads,
  up to `GAP` frames away.
- A loose link, for darting fish and low rates: the next or the previous frame has such a box within swimming
  distance, and holds at least as many boxes as are then confirmed in this one.

Flicker and waving weed often give a box twice running. So a mere pair, within `FLEETING_S` and with a score under
`SURE`, counts only beside another linked box, or where there is no third frame to ask.

Links go by distance, not overlap: at three frames a second a small fish never overlaps itself. They ignore the
class, since a model can name one fish differently in each frame. Each box keeps its own, and `ClassVote` gives the
track's.

No link crosses a pause of over `PAUSE_S`. A frame between two pauses is a photo, as in a time lapse: nothing can
confirm its boxes, and a false zero would be worse than a false box, so each is a track of its own.
"""

from collections import deque
from typing import Deque, Dict, Iterable, Iterator, List, Optional, Sequence, Tuple

import numpy as np

from .assignment import assign
from .detections import Detections
from .identities import MEMORY_S, Track, follow
from .nms import suppress

GAP = 3
PAUSE_S = 2.5
SURE, FLEETING_S = 0.5, 0.9
SAME_ANIMAL_IOU = 0.45
SIZE_RATIO = 3.0  # a fish that turns towards the camera shortens about this much
TOP_SPEED = 1.5  # image widths a second


class _Detection:
    """One box, in long sides of its frame, and its links. `crowd` is how many boxes are in its frame."""

    track: Track

    def __init__(self, row: int, box: List[float], score: float, crowd: int, step: int, time_s: float) -> None:
        self.row, self.crowd, self.step, self.time_s = row, crowd, step, time_s
        self.x, self.y, self.length, self.class_id = box[0], box[1], max(box[2:4]), box[4]
        self.sightings = [(score, time_s)]  # the first three of the boxes that are linked in a row, which all share it
        self.velocity = (0.0, 0.0)
        self.before: Optional[_Detection] = None
        self.is_followed = self.is_confirmed = False
        self.linked_crowd = 0  # the largest that a loose link leads to

    @property
    def is_fleeting(self) -> bool:
        if len(self.sightings) != 2 or self.track.id:
            return False
        scores, (first_s, second_s) = zip(*self.sightings)
        return bool(min(scores) < SURE and second_s - first_s < FLEETING_S)


class Tracker:
    """Gives one video's `Detections` back with their `track_id`: a few frames late from `push`, or live from `update`.

    A box gets none if it scores under `conf`, if no other frame confirms it, or if it is a second box on one animal.
    """

    def __init__(self, conf: float = 0.0) -> None:
        self._conf, self._step, self._last_id, self._time_s = np.float32(conf), 0, 0, 0.0
        self._unsettled: Deque[Tuple[Detections, List[_Detection]]] = deque()
        self._linkable: Deque[List[_Detection]] = deque(maxlen=GAP)  # the last frames since a pause
        self._tracks: List[Track] = []
        self._follows_photo = False

    def update(self, found: Detections, believed: bool = False) -> Detections:
        """Add the next frame of a live source, and return it. An animal's first box has no track unless `believed`."""
        self._add(found)
        believed |= self._follows_photo and len(self._linkable) == 1  # the next pause cannot be waited for
        for box in self._linkable[-1]:
            box.is_confirmed, box.linked_crowd = box.track.has_course or believed, 0
        return self._settle()

    def push(self, found: Detections) -> List[Detections]:
        """Add the next frame, and return those whose tracks are now settled."""
        self._add(found)
        # A firm link can confirm the box two links back, and no earlier one.
        return [self._settle_in_hindsight()] if len(self._unsettled) > 2 * GAP else []

    def flush(self) -> List[Detections]:
        """End the video, and return the frames that were waiting."""
        self._pause()
        return [self._settle_in_hindsight() for _ in range(len(self._unsettled))]

    def run(self, video: Iterable[Detections]) -> Iterator[Detections]:
        for found in video:
            yield from self.push(found)
        yield from self.flush()

    def first_boxes(self) -> Dict[int, Sequence[float]]:
        """Where each open track began, by its id, in a `Track`'s terms. `update` gave that box no id."""
        return {track.id: track.first_box for track in self._tracks if track.id}

    def _add(self, found: Detections) -> None:
        rows = np.flatnonzero(found.score >= self._conf)
        rows = rows[suppress(found.rows[rows], SAME_ANIMAL_IOU, parts=True, agnostic=True)]
        xyxy = found.xyxy[rows].astype(float)
        # In long sides, tracks go on when a stream changes its size.
        places = np.hstack(((xyxy[:, :2] + xyxy[:, 2:]) / 2, np.maximum(xyxy[:, 2:] - xyxy[:, :2], 1)))
        boxes = np.column_stack((places / max(found.shape), found.class_id[rows])).tolist()
        frame = len(boxes), self._step, found.time_s
        new = [_Detection(row, box, found.score[row], *frame) for row, box in zip(rows, boxes)]
        if abs(found.time_s - self._time_s) > PAUSE_S:
            self._pause()
        ends = [end for seen in self._linkable for end in seen if not end.is_followed]
        if new and ends:
            _link(ends, new)
        self._identify(new, boxes, found.time_s)
        self._unsettled.append((found, new))
        self._linkable.append(new)
        self._step, self._time_s = self._step + 1, found.time_s

    def _identify(self, new: List[_Detection], boxes: List[List[float]], time_s: float) -> None:
        self._tracks = [
            track
            for track in self._tracks
            if self._step - track.step <= GAP or (track.has_course and time_s - track.time_s <= MEMORY_S)
        ]
        known = follow(self._tracks, boxes, self._step, time_s) if self._tracks and boxes else {}
        for place, box in enumerate(new):
            earlier = box.before.track if box.before else None
            if place in known:
                box.track = known[place]
            elif earlier and earlier.step < self._step and not earlier.has_course:  # it came into view at speed
                box.track = earlier
                earlier.restart(boxes[place], box.velocity, self._step, time_s)
            else:
                box.track = Track(boxes[place], self._step, time_s)
                self._tracks.append(box.track)

    def _pause(self) -> None:
        self._follows_photo = len(self._linkable) == 1
        for box in self._linkable[0] if self._follows_photo else ():
            box.is_confirmed = True
        for box in self._linkable[0] if len(self._linkable) == 2 else ():
            box.sightings.clear()
        self._linkable.clear()
        self._tracks = []

    def _settle_in_hindsight(self) -> Detections:
        linked = [box for box in self._unsettled[0][1] if box.is_confirmed or box.linked_crowd]
        if len(linked) == 1 and linked[0].is_fleeting:
            linked[0].is_confirmed, linked[0].linked_crowd = False, 0
        return self._settle()

    def _settle(self) -> Detections:
        found, seen = self._unsettled.popleft()
        confirmed = sum(box.is_confirmed for box in seen)
        track_id = np.zeros(len(found), np.int32)
        for box in seen:
            if not box.is_confirmed and confirmed < box.linked_crowd:
                box.is_confirmed = True
                confirmed += 1
            if box.is_confirmed:
                track_id[box.row] = box.track.id = box.track.id or self._last_id + 1
                self._last_id = max(self._last_id, box.track.id)
            box.before = None  # or a fish that stays would keep its whole past in memory
        return Detections(found.rows, found.shape, found.frame, found.time_s, track_id)


def _link(ends: List[_Detection], new: List[_Detection]) -> None:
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
    loose = alike & (age == 1) & (moved <= longer + TOP_SPEED * elapsed_s)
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
    end.sightings[:] = (end.sightings + box.sightings)[:3]
    box.sightings = end.sightings
    box.velocity = (box.x - end.x) / elapsed_s, (box.y - end.y) / elapsed_s
    if is_firm:
        box.is_confirmed = end.is_confirmed = True
        if is_on_course and end.before:  # the course was set by that box, so it was no stray
            end.before.is_confirmed = True
    else:
        box.linked_crowd, end.linked_crowd = end.crowd, max(end.linked_crowd, box.crowd)
