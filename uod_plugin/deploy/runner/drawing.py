"""The picture that the pilot sees."""

import unicodedata
from typing import Dict, Optional, Sequence, Tuple

import cv2
import numpy as np

from ...common.images import fitted
from ...infer import Detections, Line

SIDE = 960
_BLACK, _WHITE, _YELLOW = (0, 0, 0), (255, 255, 255), (0, 230, 255)
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def preview(image: np.ndarray) -> np.ndarray:
    """A copy at the view's size."""
    return cv2.resize(image, fitted(image.shape, SIDE)[::-1])


def annotated(
    image: np.ndarray, found: Detections, counts: Dict[str, Dict[str, int]], names: Sequence[str], line: Optional[Line]
) -> np.ndarray:
    picture = preview(image)
    height, width = picture.shape[:2]
    if line:
        start, end = ((round(x * width), round(y * height)) for x, y in line.ends)
        cv2.line(picture, start, end, _WHITE, 2)
    boxes = (found.xyxy * width / found.shape[1]).round().astype(int).tolist()
    for (x1, y1, x2, y2), class_id, track_id in zip(boxes, found.class_id.tolist(), found.track_id.tolist()):
        cv2.rectangle(picture, (x1, y1), (x2, y2), _YELLOW, 2 if track_id or not counts else 1)
        if len(boxes) <= 40:  # or a school would vanish under its labels
            _write(
                picture, names[class_id] + (f" {track_id}" if track_id else ""), (x1, max(y1 - 5, 12)), 0.45, _YELLOW
            )
    most_seen = sorted(counts, key=lambda name: -counts[name]["total"])[:6]
    for row, name in enumerate(most_seen):
        figures = "  ".join(f"{key.replace('maxn', 'MaxN')} {count}" for key, count in counts[name].items())
        _write(picture, f"{name}: {figures}", (10, height - 12 - 24 * row), 0.6, _WHITE)
    return picture


def with_notice(picture: np.ndarray, text: str) -> np.ndarray:
    picture = picture // 3
    (width, _), _ = cv2.getTextSize(text, _FONT, 1.2, 2)
    _write(picture, text, ((picture.shape[1] - width) // 2, picture.shape[0] // 2), 1.2, _WHITE)
    return picture


def _write(picture: np.ndarray, text: str, corner: Tuple[int, int], scale: float, colour: Tuple[int, ...]) -> None:
    """On a dark strip. The boards' OpenCV draws only ASCII."""
    plain = "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    text, weight = plain.encode("ascii", "replace").decode(), 1 + (scale > 1)
    (width, height), below = cv2.getTextSize(text, _FONT, scale, weight)
    cv2.rectangle(
        picture, (corner[0] - 2, corner[1] - height - 2), (corner[0] + width + 2, corner[1] + below), _BLACK, -1
    )
    cv2.putText(picture, text, corner, _FONT, scale, colour, weight, cv2.LINE_AA)
