"""From a network's output to rows of x1, y1, x2, y2, score, class."""

from typing import List

import numpy as np

from .errors import RunnerError

CONF, IOU, MAX_BOXES = 0.25, 0.7, 300  # the defaults of `yolo predict`


def is_final(output: np.ndarray) -> bool:
    """Whether it is (boxes, 6) from an NMS-free head or `nms=True`, and not (4 + classes, candidates)."""
    return bool(output.shape[1] == 6)


def candidates(output: np.ndarray, conf: float) -> np.ndarray:
    """The rows that score over `conf`, each with its best class. Only those are decoded."""
    if not np.isfinite(output).all():
        raise RunnerError("the network gave NaN or infinity; if it runs in FP16, export it with --quantize 32")
    if is_final(output):
        return output[output[:, 4] > conf]
    kept = output[:, output[4:].max(0) > conf].T
    centre, half = kept[:, :2], kept[:, 2:4] / 2
    return np.column_stack((centre - half, centre + half, kept[:, 4:].max(1), kept[:, 4:].argmax(1)))


def select(output: np.ndarray, conf: float = CONF, iou: float = IOU) -> np.ndarray:
    """The candidates that no better box of their class overlaps by more than `iou`, best first."""
    rows = candidates(output, conf)
    if is_final(output):
        return rows[:MAX_BOXES]
    # Not cv2.dnn.NMSBoxes: in the OpenCV of JetPack 4 it cuts boxes to whole pixels.
    rows = rows[np.argsort(-rows[:, 4], kind="mergesort")]
    x1, y1, x2, y2, _, kind = np.ascontiguousarray(rows.T)
    area = (x2 - x1) * (y2 - y1)
    waiting = np.ones(len(rows), bool)
    kept: List[int] = []
    while waiting.any() and len(kept) < MAX_BOXES:
        best = int(waiting.argmax())
        width = np.maximum(np.minimum(x2, x2[best]) - np.maximum(x1, x1[best]), 0)
        shared = width * (np.minimum(y2, y2[best]) - np.maximum(y1, y1[best]))
        waiting &= (shared <= iou * (area + area[best] - shared)) | (kind != kind[best])
        waiting[best] = False
        kept.append(best)
    return rows[kept]
