"""A training sample on its way through augmentation."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

IGNORED = -1
"""The class of a box in which nothing is learnt: it may hold an animal, or too little of one."""


@dataclass(frozen=True)
class Scene:
    frame: np.ndarray  # (H, W, 3) BGR
    background: np.ndarray | None  # (H, W, 4): RGB and spread, as `motion.background.estimate` gives it
    xyxy: np.ndarray  # (n, 4), in pixels
    classes: np.ndarray  # (n,)
    negatives: float = 1.0  # the weight in the loss of what lies outside the boxes


def smooth_noise(height: int, width: int, cells: int) -> np.ndarray:
    """(height, width) float32 of about unit variance, with `cells` bumps along each side."""
    coarse = np.random.normal(size=(cells, cells)).astype(np.float32)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def log_uniform(low: float, high: float) -> float:
    return low * (high / low) ** np.random.random()


def shared_areas(box: np.ndarray, xyxy: np.ndarray) -> np.ndarray:
    return (np.minimum(box[2:], xyxy[:, 2:]) - np.maximum(box[:2], xyxy[:, :2])).clip(0).prod(1)


def blended(image: np.ndarray, other: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    """Two uint8 images, mixed by an (H, W) float32 share of the second."""
    return cv2.blendLinear(image, other, 1 - opacity, opacity)
