"""Anchor sizes fitted to the training boxes."""

from __future__ import annotations

import numpy as np
from scipy.cluster.vq import kmeans

MAX_BOXES = 20_000
"""More boxes than this are sampled: the clusters no longer move."""


def fit_priors(sizes: np.ndarray, count: int) -> np.ndarray:
    """`count` (w, h) pairs in whole pixels, smallest first, for (n, 2) box sizes in pixels. Deterministic.

    Clustering is on logarithms, because assignment compares ratios. Each box is jittered as scale augmentation will
    jitter it, which also keeps the priors apart when all boxes are alike or there are fewer boxes than priors.
    """
    rng = np.random.default_rng(0)
    logs = np.log(np.maximum(sizes, 2.0))[rng.integers(len(sizes), size=MAX_BOXES)]
    logs += rng.normal(0, 0.2, (MAX_BOXES, 1))
    by_area = logs[np.argsort(logs.sum(1))]
    start = np.stack([part.mean(0) for part in np.array_split(by_area, count)])
    centres = kmeans(logs, start)[0]
    priors = np.exp(centres if len(centres) == count else start).round().clip(min=1)
    return priors[np.argsort(priors.prod(1))]
