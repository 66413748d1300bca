"""Crossings of a line, as at a fishway. Places and sizes are shares of the frame's width and height."""

from collections import Counter
from typing import Sequence, Tuple

from ..common.errors import UodError

MOST_CLEARANCE = 0.1  # of the frame, so that an animal which fills the view can cross too


class Line:
    """From one end to the other. Its `directions` are right and left if it is nearer upright, or else down and up."""

    def __init__(self, x1: float, y1: float, x2: float, y2: float) -> None:
        if not all(0 <= share <= 1 for share in (x1, y1, x2, y2)) or (x1, y1) == (x2, y2):
            raise UodError("a line needs two different ends, in shares of the frame from 0 to 1, as in 0.5,0,0.5,1")
        self.ends = (x1, y1), (x2, y2)
        self._along = x2 - x1, y2 - y1
        is_upright = abs(y2 - y1) >= abs(x2 - x1)
        self.directions = ("right", "left") if is_upright else ("down", "up")
        scale = (1 if (y2 > y1 if is_upright else x1 > x2) else -1) / abs(complex(*self._along))
        self._normal = self._along[1] * scale, -self._along[0] * scale

    def measure(self, box: Sequence[float]) -> Tuple[float, float, bool]:
        """How far a centre is past the line, how far along it from 0 to 1, and whether the box is clear of it."""
        (x, y, width, height), (across_x, across_y), (along_x, along_y) = box, self._normal, self._along
        x, y = x - self.ends[0][0], y - self.ends[0][1]
        past, reach = x * across_x + y * across_y, (width * abs(across_x) + height * abs(across_y)) / 2
        return past, (x * along_x + y * along_y) / (along_x**2 + along_y**2), abs(past) > min(reach, MOST_CLEARANCE)


class Passage:
    """One animal's `crossings`, by direction. One counts when its box, last clear on one side, is clear on the other.

    So an animal that lingers on the line counts once if it goes on, and not at all if it turns back.
    """

    def __init__(self, line: Line, first_box: Sequence[float]) -> None:
        self._line, self._went_through = line, False
        self._past, self._along, _ = line.measure(first_box)
        self._side = self._past > 0  # one that is first seen on the line comes from the side of its centre
        self.crossings: Counter = Counter()

    def move(self, box: Sequence[float]) -> None:
        """`box` is its centre's x and y, its width and its height."""
        past, along, is_clear = self._line.measure(box)
        if (past > 0) != (self._past > 0):  # it may have gone round an end
            self._went_through = 0 <= along + (self._along - along) * past / (past - self._past) <= 1
        self._past, self._along = past, along
        if is_clear and (past > 0) != self._side:
            self._side = past > 0
            self.crossings[self._line.directions[not self._side]] += int(self._went_through)
