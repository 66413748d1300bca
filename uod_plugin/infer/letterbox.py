"""A frame's way into the network's input and its boxes' way back, rounded as Ultralytics rounds."""

from typing import Sequence, Tuple

import cv2
import numpy as np

from ..common.images import PADDING, Shape


def rounded_up(shape: Sequence[int], stride: int) -> Shape:
    return shape[0] + -shape[0] % stride, shape[1] + -shape[1] % stride


def shown_shape(stored: Sequence[int], pixel_aspect: float) -> Shape:
    """The height and width of a frame on a screen, if its pixels are `pixel_aspect` times as wide as high."""
    return stored[0], max(round(stored[1] * pixel_aspect), 1)


def resized(image: np.ndarray, shape: Shape) -> np.ndarray:
    """As (H, W, C) uint8, in an array of its own: a camera may use its buffer again."""
    image = cv2.resize(image, shape[::-1], interpolation=cv2.INTER_LINEAR).reshape(*shape, -1)
    return image if image.dtype == np.uint8 else image.round().clip(0, 255).astype(np.uint8)


class Letterbox:
    """A frame scaled to `shape`, to be centred on `canvas`. It keeps only the small `image`, so a queue costs little.

    `image` is BGR. It may be replaced by a restored one, or by a motion model's `stacked` input.
    """

    def __init__(self, frame: np.ndarray, shape: Shape, canvas: Shape) -> None:
        self.frame, self.canvas = (frame.shape[0], frame.shape[1]), canvas
        self.image = resized(frame, shape)

    @property
    def corner(self) -> Tuple[int, int]:
        """Left and top of the image on the canvas."""
        return (self.canvas[1] - self.image.shape[1]) // 2, (self.canvas[0] - self.image.shape[0]) // 2

    def padded(self) -> np.ndarray:
        """(H, W, C) uint8. In memory it lies channel by channel, as the network takes it."""
        (left, top), (height, width, channels) = self.corner, self.image.shape
        canvas = np.full((channels, *self.canvas), PADDING, np.uint8).transpose(1, 2, 0)
        canvas[top : top + height, left : left + width] = self.image
        return canvas

    def tensor(self) -> np.ndarray:
        """(1, C, H, W) float32 from 0 to 1, with colours in RGB order."""
        planes = self.padded().transpose(2, 0, 1)
        return np.divide(planes[None, :: -1 if len(planes) == 3 else 1], np.float32(255), dtype=np.float32)

    def to_frame(self, xyxy: np.ndarray) -> np.ndarray:
        """(n, 4) boxes in the canvas's pixels to the frame's, clipped to it."""
        limits = np.tile(self.frame[::-1], 2)
        scale = limits / np.tile(self.image.shape[1::-1], 2)
        return np.clip((xyxy - np.tile(self.corner, 2)) * scale, 0, limits)
