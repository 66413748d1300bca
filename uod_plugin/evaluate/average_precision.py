"""COCO's 101-point average precision of one class, for many weightings of the clips at once."""

from __future__ import annotations

import numpy as np
from scipy import sparse

_RECALLS = np.linspace(0, 1, 101)
_CELLS = 2**18  # of the arrays worked on at a time


def average_precision(hits: np.ndarray, clips: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(w, t) APs, which are NaN where a weighting leaves no label.

    `hits` (n, t) and `clips` (n,) describe the boxes, best first. `labels` (c,) counts each clip's labels, and
    `weights` (w, c) says how often each clip counts.
    """
    # Precision only matters at a hit, so the false boxes between two hits are counted once, by clip.
    places = np.flatnonzero(hits.any(axis=1))
    reach = places[-1] + 1 if len(places) else 0
    stretch = np.searchsorted(places, np.arange(reach))
    between = sparse.csr_matrix((np.ones(reach), (stretch, clips[:reach])), shape=(len(places), len(labels)))
    levels = [np.flatnonzero(level) for level in hits[places].T]

    result = np.zeros((len(weights), len(levels)))
    step = max(_CELLS // max(len(places), len(labels)), 16)
    for start in range(0, len(weights), step):
        part, aps = weights[start : start + step].astype(float), result[start : start + step]
        wanted = part @ labels
        ranks = (between @ part.T).T.cumsum(axis=1).clip(min=1)
        for level, right in enumerate(levels):
            if len(right):
                found = part[:, clips[places[right]]].cumsum(axis=1)
                envelope = np.maximum.accumulate((found / ranks[:, right])[:, ::-1], axis=1)[:, ::-1]
                passed = np.searchsorted(_RECALLS, found / wanted.clip(min=1)[:, None], side="right")
                aps[:, level] = (envelope * np.diff(passed, prepend=0)).sum(axis=1) / len(_RECALLS)
        aps[wanted == 0] = np.nan
    return result
