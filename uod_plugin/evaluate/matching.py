"""Which box found which label, by COCO's rule: in order of score, each takes the free label that it overlaps most."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

import numpy as np

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)


@dataclass(frozen=True)
class Matches:
    """One image's boxes, best first, and what became of its labels. A box never changes the fate of a better one."""

    boxes: np.ndarray  # (n, 6) corners, score and class
    hits: np.ndarray  # (n, 10) whether the box is right at each IoU threshold
    iou: np.ndarray  # (n,) with the label that it took at IoU 0.5, or 0
    label_scores: np.ndarray  # (m,) the score of the box that took each label at IoU 0.5, or 0

    def missed(self, conf: float) -> np.ndarray:
        """For each label, whether no box of at least `conf` took it."""
        return self.label_scores < conf

    def kept(self, conf: float) -> np.ndarray:
        return self.boxes[:, 4].astype(float) >= conf

    def false(self, conf: float) -> np.ndarray:
        return self.kept(conf) & ~self.hits[:, 0]


def match_all(labels: Sequence[np.ndarray], boxes: Sequence[np.ndarray]) -> list[Matches]:
    """For each image, (m, 5) labels of corners and class against (n, 6) boxes of corners, score and class."""
    return list(map(_match, labels, boxes))


def _match(labels: np.ndarray, boxes: np.ndarray) -> Matches:
    boxes = boxes[np.argsort(-boxes[:, 4], kind="stable")]
    overlap = box_iou(boxes[:, :4].astype(float), labels[:, :4]) * (boxes[:, 5, None] == labels[:, 4])
    levels = np.arange(len(IOU_THRESHOLDS))
    hits, free = np.zeros((len(boxes), len(levels)), bool), np.ones((len(levels), len(labels)), bool)
    iou, label_scores = np.zeros(len(boxes), np.float32), np.zeros(len(labels))
    for box in np.flatnonzero((overlap >= IOU_THRESHOLDS[0]).any(axis=1)):
        offered = overlap[box] * free
        best = offered.argmax(axis=1)
        hits[box] = offered[levels, best] >= IOU_THRESHOLDS
        free[levels, best] &= ~hits[box]
        if hits[box, 0]:
            iou[box], label_scores[best[0]] = overlap[box, best[0]], boxes[box, 4]
    return Matches(boxes, hits, iou, label_scores)


def box_iou(boxes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(n, m). Stretching an axis changes no IoU, so shares of the image serve as well as pixels."""
    sides = np.minimum(boxes[:, None, 2:], labels[:, 2:]) - np.maximum(boxes[:, None, :2], labels[:, :2])
    shared = sides.clip(min=0).prod(axis=2)
    return shared / (areas(boxes)[:, None] + areas(labels) - shared)


def areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
