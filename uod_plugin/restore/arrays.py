"""What restoration takes for an image, and how it changes one's size."""

from __future__ import annotations

import cv2
import numpy as np

from uod_plugin.common.errors import UodError
from uod_plugin.common.images import fitted


def require_bgr(image: np.ndarray) -> None:
    if not isinstance(image, np.ndarray):
        raise UodError(f"restoration needs an image as a NumPy array, not {type(image).__name__}")
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
        raise UodError(f"restoration needs an 8-bit image with 3 channels, not {image.dtype} of shape {image.shape}")


def resized(image: np.ndarray, long_side: int, interpolation: int = cv2.INTER_LINEAR) -> np.ndarray:
    """The image with its long side at `long_side`. The default interpolation is the one that Ultralytics uses."""
    return cv2.resize(image, fitted(image.shape, long_side)[::-1], interpolation=interpolation)


def shrunk(image: np.ndarray, long_side: int) -> np.ndarray:
    """The image with its long side at no more than `long_side`."""
    return resized(image, long_side, cv2.INTER_AREA) if max(image.shape[:2]) > long_side else image
