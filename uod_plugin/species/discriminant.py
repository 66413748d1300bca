"""Linear discriminant analysis of features, which is fitted in one step, however few and uneven the examples are."""

from __future__ import annotations

from typing import Sequence

import numpy as np
from scipy import linalg, sparse, special

from uod_plugin.common.errors import UodError
from uod_plugin.species.features import unit_rows

RIDGE = 0.3  # added to the scatter within species, of which each example gives up to 1
MOST_IN_SCATTER = 1024  # examples, whose cube a fit costs; any others count towards their species' mean
FEW = 5  # with about so few examples, a feature's own variance is less to be trusted than the usual one
LENGTH_POWER = 0.75  # 0.5 would rank species by angle alone, and 1 favours those with many examples
SHARPNESS = 12  # with it, a score is roughly the chance that the name is right, if the species is among the examples


class Discriminant:
    """Fitted to (n, d) features of an `Embedder`, and a name for each.

    Each species is a direction in the space where examples of one species vary least. The textbook's distances would
    hardly ever choose a species of one example beside one of fifty.
    """

    def __init__(self, features: np.ndarray, names: Sequence[str]) -> None:
        if not len(names) or len(names) != len(features):
            raise UodError(
                f"{len(features)} examples and {len(names)} names: each of one or more examples needs a name"
            )
        features, self.names = np.asarray(features, np.float32), sorted(set(names))
        place = {name: index for index, name in enumerate(self.names)}
        species = np.array([place[name] for name in names])
        counts = np.bincount(species)
        if len(counts) == 1:
            self._directions = unit_rows(features.mean(0, keepdims=True)).T
            return
        few = np.linspace(0, len(names) - 1, min(len(names), MOST_IN_SCATTER)).astype(int)
        self._centre, variance = features[few].mean(0), features[few].var(0)
        self._scale = (variance + FEW * np.median(variance) / len(few) + 1e-12) ** -0.5
        standard = self._standardised(features)
        means = sparse.csr_matrix((1 / counts[species], (species, range(len(names)))), dtype=np.float32) @ standard
        residuals = standard[few] - means[species[few]]
        # The inverse scatter by Woodbury's identity, since there are fewer examples than features.
        gram = residuals @ residuals.T + RIDGE * np.eye(len(few), dtype=np.float32)
        directions = means.T - residuals.T @ linalg.cho_solve(linalg.cho_factor(gram), residuals @ means.T)
        self._directions = directions / (means.T * directions).sum(0).clip(1e-6) ** LENGTH_POWER

    def scores(self, features: np.ndarray) -> np.ndarray:
        """(n, species) in the order of `names`. A row sums to 1; but with one species, it is the likeness to that."""
        features = np.asarray(features, np.float32)
        if len(self.names) == 1:
            return (features @ self._directions).clip(0, 1)
        return special.softmax(SHARPNESS * (self._standardised(features) @ self._directions), axis=1)

    def predict(self, features: np.ndarray) -> list[tuple[str, float]]:
        """The best name for each row, and its score."""
        scores = self.scores(features) if len(features) else np.zeros((0, 1))
        return [(self.names[best], score) for best, score in zip(scores.argmax(1), scores.max(1).tolist())]

    def _standardised(self, features: np.ndarray) -> np.ndarray:
        return unit_rows((features - self._centre) * self._scale)
