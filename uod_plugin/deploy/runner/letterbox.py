"""A frame's way into the network's input and its boxes' way back, rounded as Ultralytics rounds."""

from typing import Optional, Tuple

import cv2
import numpy as np

PADDING = (114, 114, 114)
Shape = Tuple[int, int]  # height, width


def fitted(frame: Shape, canvas: Shape) -> Shape:
    """The largest size of a frame's proportions that fits the canvas."""
    scale = min(canvas[0] / frame[0], canvas[1] / frame[1])
    return max(round(frame[0] * scale), 1), max(round(frame[1] * scale), 1)


def input_shape(frame: Shape, long_side: int, stride: int) -> Shape:
    """The smallest input that holds such a frame: 256 by 416 for 1080p at 416."""
    long_side += -long_side % stride
    height, width = fitted(frame, (long_side, long_side))
    return height + -height % stride, width + -width % stride


class Letterbox:
    """A BGR frame scaled to fit `canvas`. Only the small picture is kept, so a queue of these costs little."""

    def __init__(self, image: np.ndarray, canvas: Shape) -> None:
        self.frame, self.canvas = (image.shape[0], image.shape[1]), canvas
        height, width = fitted(self.frame, canvas)
        self.picture = cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR)
        self._top, self._left = (canvas[0] - height) // 2, (canvas[1] - width) // 2

    def tensor(self, stack: Optional[np.ndarray] = None) -> np.ndarray:
        """(1, C, H, W) float32 from 0 to 1, padded: the picture's RGB, or `stack`, which is it with its background."""
        bottom = self.canvas[0] - self.picture.shape[0] - self._top
        right = self.canvas[1] - self.picture.shape[1] - self._left
        padded = [
            cv2.copyMakeBorder(plane, self._top, bottom, self._left, right, cv2.BORDER_CONSTANT, value=PADDING)
            for plane in (cv2.split(self.picture)[::-1] if stack is None else cv2.split(stack))
        ]
        planes = np.array([padded], np.float32)
        planes /= 255
        return planes

    def to_frame(self, xyxy: np.ndarray) -> np.ndarray:
        """(n, 4) boxes in the input's pixels to the frame's, clipped to it."""
        limits = np.tile(self.frame[::-1], 2)
        scale = limits / np.tile(self.picture.shape[1::-1], 2)
        return np.clip((xyxy - np.tile((self._left, self._top), 2)) * scale, 0, limits)
