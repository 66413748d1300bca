"""The quality index of RIRD-YOLOv3 (section 2.3), and the guarded form that the search climbs."""

from __future__ import annotations

import math

import cv2
import numpy as np

from uod_plugin.restore.arrays import require_bgr, resized

# Sobel at 0°, 45°, 90° and 135°. The other four directions are their negatives.
_SOBEL = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]], np.float32) / 8
_DIAGONAL = np.array([[0, 1, 2], [-1, 0, 1], [-2, -1, 0]], np.float32) / 8
_DIRECTIONS = (_SOBEL, _DIAGONAL, _SOBEL.T, _DIAGONAL[::-1])
_AROUND = np.ones((3, 3), np.uint8)


def _indicators(image: np.ndarray) -> tuple[float, float, float]:
    """The paper's α (sharpness), β (contrast) and λ (colour imbalance)."""
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).astype(np.float32)
    sharpness = 2 * sum(cv2.norm(cv2.filter2D(grey, -1, kernel), cv2.NORM_L2SQR) for kernel in _DIRECTIONS) / grey.size
    mean, deviation = cv2.meanStdDev(image)
    return sharpness, float(deviation.mean()), float(np.abs(mean - np.roll(mean, 1)).sum())


def quality_index(image: np.ndarray) -> float:
    """Q = α·β / (1+λ) of a BGR uint8 image. It rewards noise and ringing as it does detail."""
    require_bgr(image)
    sharpness, contrast, imbalance = _indicators(image)
    return sharpness * contrast / (1 + imbalance)


def log_guarded_quality(restored: np.ndarray, unfiltered: np.ndarray) -> float:
    """ln Q, less penalties for ringing, clipping and bad exposure. `unfiltered` had the same colours but no filter."""
    sharpness, contrast, imbalance = _indicators(restored)
    envelope = cv2.min(cv2.max(restored, cv2.erode(unfiltered, _AROUND)), cv2.dilate(unfiltered, _AROUND))
    overshoot = cv2.norm(restored, envelope) / math.sqrt(restored.size)
    added_clipping = max(0.0, _clipped_share(restored) - _clipped_share(unfiltered))
    exposure = sum(cv2.mean(restored)[:3]) / 3
    penalty = (overshoot / 8) ** 2 + (added_clipping / 0.05) ** 2 + ((exposure - 128) / 128) ** 2
    return math.log(math.sqrt(sharpness) * contrast / (1 + imbalance / 255) + 1e-9) - penalty


def _clipped_share(image: np.ndarray) -> float:
    return float(np.count_nonzero(image == 0) + np.count_nonzero(image == 255)) / image.size


def is_usable(image: np.ndarray) -> bool:
    """Whether parameters can be judged on a frame: it is not black, blown out or featureless."""
    require_bgr(image)
    if min(image.shape[:2]) < 16:
        return False
    small = resized(image, 64, cv2.INTER_AREA)  # averaging takes away sensor noise, which is no feature
    dark, blown = (small.max(axis=2) < 16).mean(), (small.min(axis=2) > 240).mean()
    detail = cv2.Laplacian(small, cv2.CV_16S, borderType=cv2.BORDER_REPLICATE)  # blind to a smooth fall of light
    return bool(dark + blown < 0.9 and np.abs(detail).max() > 12)
