"""UIQM and UCIQE, two scores of underwater images that need no reference. docs/restoration.md has the conventions."""

from __future__ import annotations

import cv2
import numpy as np

from uod_plugin.restore.arrays import require_bgr

BLOCK = 8


def uiqm(image: np.ndarray) -> float:
    """Colourfulness, sharpness and contrast of a BGR uint8 image, weighted and summed."""
    require_bgr(image)
    blue, green, red = cv2.split(image.astype(np.float32))
    (mean_rg, variance_rg), (mean_yb, variance_yb) = _trimmed(red - green), _trimmed((red + green) / 2 - blue)
    colourfulness = -0.0268 * np.hypot(mean_rg, mean_yb) + 0.1586 * np.sqrt(variance_rg + variance_yb)
    sharpness = 0.299 * _sharpness(red) + 0.587 * _sharpness(green) + 0.114 * _sharpness(blue)
    return float(0.0282 * colourfulness + 0.2953 * sharpness + 3.5753 * _contrast(image))


def uciqe(image: np.ndarray) -> float:
    """Spread of chroma, range of lightness and mean saturation of a BGR uint8 image, in CIELab divided by 100."""
    require_bgr(image)
    lightness, a, b = cv2.split(cv2.cvtColor(image.astype(np.float32) / 255, cv2.COLOR_BGR2Lab) / 100)
    chroma = np.hypot(a, b)
    saturation = np.divide(chroma, lightness, out=np.zeros_like(chroma), where=lightness > 0)
    darkest, lightest = np.percentile(lightness, [1, 99])
    return float(0.4680 * chroma.std() + 0.2745 * (lightest - darkest) + 0.2576 * saturation.mean())


def _trimmed(values: np.ndarray) -> tuple[float, float]:
    """The mean without a tenth at either end, and the variance of all values about it."""
    tail = values.size // 10
    mean = float(np.sort(values, axis=None)[tail : values.size - tail].mean())
    return mean, float(np.square(values - mean).mean())


def _block_extremes(plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = plane.shape[0] // BLOCK, plane.shape[1] // BLOCK
    blocks = plane[: rows * BLOCK, : columns * BLOCK].reshape(rows, BLOCK, columns, BLOCK)
    return blocks.min(axis=1).min(axis=2), blocks.max(axis=1).max(axis=2)


def _sharpness(channel: np.ndarray) -> float:
    low, high = _block_extremes(channel * np.hypot(cv2.Sobel(channel, -1, 1, 0), cv2.Sobel(channel, -1, 0, 1)))
    return float(2 * np.log(high[low > 0] / low[low > 0]).sum() / max(1, low.size))


def _contrast(image: np.ndarray) -> float:
    low, high = _block_extremes(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).astype(np.float32))
    ratio = (high - low)[high > low] / (high + low)[high > low]
    return float(-(ratio * np.log(ratio)).sum() / max(1, low.size))
