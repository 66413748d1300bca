"""From a network's output to rows of x1, y1, x2, y2, score, class."""

import cv2
import numpy as np

from .errors import RunnerError

CONF, IOU, MAX_BOXES = 0.25, 0.7, 300  # the defaults of `yolo predict`


def _is_final(output: np.ndarray) -> bool:
    """Whether it is (boxes, 6) from an NMS-free head or `nms=True`, and not (4 + classes, candidates)."""
    return bool(output.shape[1] == 6)


def candidates(output: np.ndarray, conf: float) -> np.ndarray:
    """The rows that score over `conf`, each with its best class. Only those are decoded."""
    if not np.isfinite(output).all():
        raise RunnerError("the network gave NaN or infinity; if it runs in FP16, export it with --quantize 32")
    if _is_final(output):
        return output[output[:, 4] > conf]
    kept = output[:, output[4:].max(0) > conf].T
    centre, half = kept[:, :2], kept[:, 2:4] / 2
    return np.column_stack((centre - half, centre + half, kept[:, 4:].max(1), kept[:, 4:].argmax(1)))


def select(output: np.ndarray, conf: float = CONF, iou: float = IOU) -> np.ndarray:
    """The candidates that no better box of their class overlaps by more than `iou`, best first."""
    rows = candidates(output, conf)
    if len(rows) > 1 and not _is_final(output):
        apart = rows[:, 5:] * (rows[:, :4].max() - rows[:, :4].min() + 1)  # so that classes never overlap
        xywh = np.column_stack((rows[:, :2] + apart, rows[:, 2:4] - rows[:, :2]))
        rows = rows[np.array(cv2.dnn.NMSBoxes(xywh.tolist(), rows[:, 4].tolist(), 0, iou), int).ravel()]
    return rows[:MAX_BOXES]
