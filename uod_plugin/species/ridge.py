"""Kernel ridge regression from features to species, which is fitted in one step, however few the examples are."""

from __future__ import annotations

from typing import Sequence

import numpy as np
from scipy import linalg, special

from uod_plugin.common.errors import UodError
from uod_plugin.species.features import unit_rows

RIDGE = 0.1
MOST_EXAMPLES = 1200  # a fit costs their cube; past this, the commonest species are thinned evenly
FEW = 5  # with about so few examples, a feature's own variance is less to be trusted than the usual one
EVENING = 0.65  # a species' function is divided by this power of its squared norm, or common ones would drown the rare
SHARPNESS = 13  # times the fourth root of the examples' number, it makes a score about the chance of the right name


class RidgeClassifier:
    """Fitted to (n, d) features of an `Embedder`, and a name for each. `names` are the species, sorted."""

    def __init__(self, features: np.ndarray, names: Sequence[str]) -> None:
        if not len(names) or len(names) != len(features):
            raise UodError(f"{len(features)} examples and {len(names)} names: it needs an example, and a name for each")
        kept = thinned(names)
        self.names = sorted(set(names))
        features = np.asarray(features, np.float32)[kept]
        self._centre, variance = features.mean(0), features.var(0)
        self._scale = (variance + FEW * np.median(variance) / len(kept) + 1e-12) ** -0.5
        self._examples = self._standardised(features)
        kernel = _kernel(self._examples, self._examples)
        targets = np.array([[names[index] == name for name in self.names] for index in kept], np.float32)
        factor = linalg.cho_factor(kernel + RIDGE * np.eye(len(kept), dtype=np.float32), check_finite=False)
        weights = linalg.cho_solve(factor, targets, check_finite=False)
        self._weights = SHARPNESS * len(kept) ** 0.25 * weights / (weights * (kernel @ weights)).sum(0) ** EVENING

    def scores(self, features: np.ndarray) -> np.ndarray:
        """(n, species). A row sums to 1; but with one species, it is the likeness to the mean of its examples."""
        features = np.asarray(features, np.float32).reshape(-1, len(self._centre))
        if len(self.names) == 1:
            return (features @ unit_rows(self._centre[None]).T).clip(0, 1)
        return special.softmax(_kernel(self._standardised(features), self._examples) @ self._weights, axis=1)

    def predict(self, features: np.ndarray) -> list[tuple[str, float]]:
        """The best name for each row, and its score."""
        scores = self.scores(features)
        return [(self.names[best], score) for best, score in zip(scores.argmax(1), scores.max(1).tolist())]

    def _standardised(self, features: np.ndarray) -> np.ndarray:
        return unit_rows((features - self._centre) * self._scale)


def thinned(names: Sequence[str]) -> np.ndarray:
    """The places of the examples that a fit uses. Every species keeps one at least."""
    places: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        places.setdefault(name, []).append(index)
    kept: list[int] = []
    for done, own in enumerate(sorted(places.values(), key=len)):
        count = min(len(own), max((MOST_EXAMPLES - len(kept)) // (len(places) - done), 1))
        kept += [own[step * len(own) // count] for step in range(count)]
    return np.sort(kept)


def _kernel(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """A Gaussian of the distance between unit vectors."""
    return np.exp(rows @ others.T - 1)
