"""Non-maximum suppression: from a network's output to rows of x1, y1, x2, y2, score and class."""

from typing import NamedTuple, Optional, Sequence

import numpy as np

MAX_DET = 3000  # a school can hold more than the 1,000 at which Ultralytics stops
MAX_CANDIDATES = 30000
_BLOCK = 128  # boxes that are compared at once


def scoring_limit(most_labels: int) -> int:
    """The boxes of an image that AP is reckoned on: Ultralytics' 300, with room for false ones in a crowded dataset."""
    return max(300, 2 * most_labels)


class Nms(NamedTuple):
    """Call it on one image's output. With `multi_label`, as in validation, a box may be given for several classes."""

    conf: float
    iou: float
    parts: bool = False
    max_det: int = MAX_DET
    agnostic: bool = False
    multi_label: bool = False
    classes: Optional[Sequence[int]] = None

    def __call__(self, output: np.ndarray) -> np.ndarray:
        rows = candidates(output, self.conf, self.multi_label)
        if self.classes is not None:
            rows = rows[np.isin(rows[:, 5], self.classes)]
        return rows[suppress(rows, 1.0 if is_final(output) else self.iou, self.parts, self.agnostic, self.max_det)]


def is_final(output: np.ndarray) -> bool:
    """Whether it is (boxes, 6) from an NMS-free head or `nms=True`, and not (4 + classes, candidates)."""
    return bool(output.shape[1] == 6)


def candidates(output: np.ndarray, conf: float, multi_label: bool = False) -> np.ndarray:
    """The rows that score over `conf`, each with its best class or with all that do. Only those are decoded."""
    if is_final(output):
        return output[output[:, 4] > conf]
    kept = output[:, output[4:].max(0) > conf].T
    places, classes = np.nonzero(kept[:, 4:] > conf) if multi_label else (np.arange(len(kept)), kept[:, 4:].argmax(1))
    centre, half = kept[places, :2], kept[places, 2:4] / 2
    return np.column_stack((centre - half, centre + half, kept[places, 4 + classes], classes.astype(np.float32)))


def suppress(rows: np.ndarray, iou: float, parts: bool, agnostic: bool, max_det: int = MAX_DET) -> np.ndarray:
    """The places, best first, of the rows that are no duplicate of a better one that is kept.

    Two boxes are duplicates if their IoU is over `iou` or, with `parts`, if one is a part of the other's animal.
    OpenCV's own function knows no parts, and in JetPack 4 it cuts boxes to whole pixels.
    """
    order = np.argsort(-rows[:, 4], kind="mergesort")[:MAX_CANDIDATES]
    kept = order[:0]
    for start in range(0, len(order), _BLOCK):
        block = order[start : start + _BLOCK]
        block = block[~_duplicates(rows[block], rows[kept], iou, parts, agnostic).any(1)]
        beats = np.triu(_duplicates(rows[block], rows[block], iou, parts, agnostic), 1)
        alive = np.ones(len(block), bool)
        for better in np.flatnonzero(beats.any(1)):
            if alive[better]:
                alive[beats[better]] = False
        kept = np.concatenate((kept, block[alive]))
        if len(kept) >= max_det:
            break
    return kept[:max_det]


def _duplicates(rows: np.ndarray, others: np.ndarray, iou: float, parts: bool, agnostic: bool) -> np.ndarray:
    """(n, m). Most pairs lie apart, so only those that touch are measured."""
    (x1, y1, x2, y2, _, class_id), theirs = rows.T[:, :, None], np.ascontiguousarray(others.T)
    found = (x1 < theirs[2]) & (theirs[0] < x2) & (y1 < theirs[3]) & (theirs[1] < y2)
    if not agnostic:
        found &= class_id == theirs[5]
    places = np.nonzero(found)
    one, other = rows[places[0], :4].T, others[places[1], :4].T
    shared = _area(np.concatenate((np.maximum(one[:2], other[:2]), np.minimum(one[2:], other[2:]))))
    same = shared > iou * (_area(one) + _area(other) - shared)
    found[places] = same | _is_part(one, other, shared) | _is_part(other, one, shared) if parts else same
    return found


def _is_part(part: np.ndarray, whole: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """Whether each of (4, n) boxes lies within another as a head, a tail or half a body would.

    A small fish in front of a large one is slimmer than that, or lies away from its ends.
    """
    sides = whole[2:] - whole[:2]
    lengthwise = np.stack((sides[0] >= sides[1], sides[0] < sides[1]))
    at_an_end = (lengthwise & (np.minimum(part[:2] - whole[:2], whole[2:] - part[2:]) < 0.1 * sides)).any(0)
    is_broad = (~lengthwise & (part[2:] - part[:2] > 0.3 * sides)).any(0)
    return (shared > 0.75 * _area(part)) & is_broad & (at_an_end | (_area(part) > 0.3 * _area(whole)))


def _area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[2] - boxes[0]) * (boxes[3] - boxes[1])
