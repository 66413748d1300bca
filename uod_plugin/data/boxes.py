"""What becomes of a box: the one rule that importing, checking and training share."""

from __future__ import annotations

from enum import Enum
from typing import Tuple

Xyxy = Tuple[float, float, float, float]

# As shares of the image: an overhang that is only a label file's rounding, and the least size that six decimals hold.
_ROUNDING = 1e-4
_LEAST_SIZE = 1e-6


class Fate(Enum):
    KEPT = "kept"
    CLIPPED = "crosses the edge of the image"
    NO_SIZE = "has no size"
    INVERTED = "has a negative width or height"
    OUTSIDE = "lies outside the image"


def fit(xyxy: Xyxy) -> tuple[Xyxy, Fate]:
    """Clip a box, in shares of the image's width and height, to the image. Only KEPT and CLIPPED boxes are usable."""
    x1, y1, x2, y2 = xyxy
    side = min(x2 - x1, y2 - y1)
    if side < _LEAST_SIZE:
        return xyxy, Fate.INVERTED if side < 0 else Fate.NO_SIZE
    overhang = max(-x1, -y1, x2 - 1, y2 - 1)
    if overhang <= 0:
        return xyxy, Fate.KEPT
    x1, y1, x2, y2 = max(x1, 0.0), max(y1, 0.0), min(x2, 1.0), min(y2, 1.0)
    if min(x2 - x1, y2 - y1) < _LEAST_SIZE:
        return xyxy, Fate.OUTSIDE
    return (x1, y1, x2, y2), Fate.CLIPPED if overhang > _ROUNDING else Fate.KEPT


def to_xywh(xyxy: Xyxy) -> tuple[float, float, float, float]:
    """Centre and size from corners."""
    x1, y1, x2, y2 = xyxy
    return (x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1
