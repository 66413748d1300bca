"""The bootstrap over clips. Frames of one clip are near copies, so drawing frames would claim too much."""

from __future__ import annotations

import numpy as np

LEVEL = 0.95
FEWEST_CLIPS = 3
ENOUGH_CLIPS = 20


def draw_clips(clips: int, resamples: int, seed: int) -> np.ndarray:
    """(1 + resamples, clips): how often each clip counts. The first row is the data as they are."""
    generator = np.random.default_rng(seed)
    weights = np.ones((1 + resamples, clips), np.uint8)
    for row in weights[1:]:
        row[:] = np.bincount(generator.integers(clips, size=clips), minlength=clips)
    return weights


def interval(values: np.ndarray, clips: int) -> tuple[float, float] | None:
    """The percentile interval of a figure that rests on `clips`, from its value for each row of `draw_clips`."""
    drawn = values[1:][~np.isnan(values[1:])]
    if clips < FEWEST_CLIPS or not len(drawn):
        return None
    low, high = np.quantile(drawn, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    return float(low), float(high)
