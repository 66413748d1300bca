"""Frames in which nothing could have been seen: they are no evidence that no animal was there."""

from __future__ import annotations

import cv2
import numpy as np

BLACK, BLOWN_OUT = "black", "blown out"
DARKEST, BRIGHTEST = 24, 240  # of 255
_SIDE, _CAPTION = 96, 0.12  # cameras write their date and depth in this share of the top and the bottom


def fault_of(image: np.ndarray) -> str:
    """Why a BGR image is unusable, or nothing. One lit animal at night makes it usable."""
    step = max(min(image.shape[:2]) // (2 * _SIDE), 1)
    sparse = cv2.resize(image, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_NEAREST)
    small = cv2.resize(sparse, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)  # which averages a sensor's noise away
    lit, band = small.max(2) > DARKEST, round(_SIDE * _CAPTION)
    if lit.mean() < 0.06 and lit[band:-band].mean() < 0.002:
        return BLACK
    return BLOWN_OUT if (small.min(2)[band:-band] >= BRIGHTEST).mean() > 0.98 else ""
