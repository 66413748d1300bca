"""The Wiener filter of RIRD-YOLOv3 (section 2.3), as a few separable kernels in place of an FFT.

With ρ in cycles per pixel, the water blurs by H = exp(−k·ρ^(5/3)), and W = (1+r)·H / (H² + r) undoes that.
"""

from __future__ import annotations

import math
from functools import lru_cache

import cv2
import numpy as np

TOLERANCE = 0.025  # of the fitted response; on real images it comes to about 0.15 grey levels


def response(rho: np.ndarray, k: float, r: float) -> np.ndarray:
    """W at the radial frequencies `rho`. The factor 1+r, which the paper lacks, keeps the brightness."""
    blur = np.exp(-k * rho ** (5 / 3))
    return (1 + r) * blur / (blur**2 + r)


@lru_cache(maxsize=128)
def taps(k: float, r: float) -> tuple[np.ndarray, np.ndarray]:
    """`down` and `across`, each (rank, length) float32. The kernel is `down.T @ across`, and sums to 1.

    It is the smallest that fits W: 9×9 of rank 2 at the defaults. Its width follows the blur's, which is k^(3/5).
    """
    reach = max(4, math.ceil(4 * (k / 8) ** 0.6))
    for longer, rank in ((0, 2), (0, 3), (reach // 2, 3), (reach, 4)):
        kernel, error = _fit(k, r, reach + longer, rank)
        if error < TOLERANCE:
            break
    left, strengths, right = np.linalg.svd(kernel / kernel.sum())
    share = np.sqrt(strengths[:rank, None])  # factors of equal size keep their precision in FP16
    down, across = (share * side[:rank] for side in (left.T, right))
    # Exactly symmetric taps take OpenCV's faster path.
    return ((down + down[:, ::-1]) / 2).astype(np.float32), ((across + across[:, ::-1]) / 2).astype(np.float32)


def wiener(image: np.ndarray, k: float, r: float) -> np.ndarray:
    """Filter a (height, width, 3) uint8 image. A neighbour beyond the edge counts as the centre pixel.

    Unlike mirroring, that rule can be followed in a graph which finds the image's edge inside a padded input.
    """
    down, across = taps(k, r)
    last, total, *others = (
        cv2.sepFilter2D(image, cv2.CV_32F, x, y, borderType=cv2.BORDER_CONSTANT) for y, x in zip(down, across)
    )
    for part in others:
        total = cv2.add(total, part)
    for rows, columns, weight in _weight_outside(k, r, *image.shape[:2]):
        total[rows, columns] += weight * image[rows, columns]
    return cv2.add(total, last, dtype=cv2.CV_8U)


@lru_cache(maxsize=256)
def _weight_outside(k: float, r: float, height: int, width: int) -> list[tuple[slice, slice, np.ndarray]]:
    """For the strip along each edge: its rows, its columns, and the share of the kernel that misses the image."""
    down, across = taps(k, r)
    reach = down.shape[1] // 2
    inside_y, inside_x = (
        np.stack([np.convolve(np.ones(length, np.float32), row)[reach:-reach] for row in side])
        for side, length in ((down, height), (across, width))
    )
    top, bottom = slice(0, reach), slice(max(reach, height - reach), height)
    left, right = slice(0, reach), slice(max(reach, width - reach), width)
    whole, middle = slice(0, width), slice(reach, bottom.start)
    return [
        (rows, columns, np.repeat(1 - (inside_y[:, rows].T @ inside_x[:, columns])[..., None], 3, axis=2))
        for rows, columns in ((top, whole), (bottom, whole), (middle, left), (middle, right))
    ]


def _fit(k: float, r: float, reach: int, rank: int) -> tuple[np.ndarray, float]:
    """Alternating least squares: with the taps of one direction held, the response is linear in the other's."""
    frequencies = np.linspace(0, 0.5, 3 * reach + 9)
    rho = np.hypot(*np.meshgrid(frequencies, frequencies))
    target = response(rho, k, r)
    weight = 1 / (rho * reach / 4 + 0.02)
    offsets = np.arange(reach + 1)
    cosines = np.cos(2 * np.pi * np.outer(frequencies, offsets)) * np.where(offsets, 2, 1)
    across = down = np.linalg.lstsq(cosines, np.linalg.svd(target)[0][:, :rank], rcond=None)[0]
    for _ in range(8):
        design = np.einsum("yx,yp,xt->yxtp", weight, cosines @ across, cosines).reshape(rho.size, -1)
        solved = np.linalg.lstsq(design.T @ design, design.T @ (weight * target).ravel(), rcond=None)[0]
        down, across = across, solved.reshape(reach + 1, rank)
    error = np.linalg.norm(weight * (cosines @ down @ (cosines @ across).T - target)) / np.linalg.norm(weight)
    down, across = (np.concatenate([half[:0:-1], half]).T for half in (down, across))
    return down.T @ across, float(error)
