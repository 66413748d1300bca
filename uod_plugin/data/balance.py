"""Assigns whole groups to parts, so that each part has every class and its share of the images."""

from __future__ import annotations

from itertools import combinations
from typing import Sequence

import numpy as np
from scipy.sparse import csr_matrix

_TRIES = 4
_ROUNDS = 150
_PATIENCE = 8
_OFFERED = 24  # groups that a part offers in one exchange, which bounds the work however many it has
_CLOSE_ENOUGH = 0.01
_SHARE_WEIGHT = 50
_MISSING_CLASS = 1e3
_EMPTY_PART = 1e12


def assign(counts: csr_matrix, shares: Sequence[float], seed: int, ranked: bool) -> np.ndarray:
    """The part of each group.

    `counts` has a row a group: its number of images, then how many of them show each class. `shares` sum to 1.
    With `ranked`, a class that cannot be in every part goes to the first parts.
    """
    counts = csr_matrix(counts[:, np.flatnonzero(counts.getnnz(axis=0))], dtype=np.float64)
    rng = np.random.default_rng(seed)
    tries = []
    for _ in range(_TRIES):
        tries.append(_Assignment(counts, np.asarray(shares), ranked, rng))
        tries[-1].improve()
        if tries[-1].is_good():
            break
    return min(tries, key=_Assignment.cost).part


class _Assignment:
    """A stratified random assignment, improved by exchanging groups between parts."""

    def __init__(self, counts: csr_matrix, shares: np.ndarray, ranked: bool, rng: np.random.Generator) -> None:
        self.counts, self.by_class, self.shares, self.rng = counts, counts.tocsc(), shares, rng
        self.whole = np.asarray(counts.sum(axis=0)).ravel()
        self.spread = counts.getnnz(axis=0)  # the number of groups that have each class
        self.urgency = 4.0 ** np.arange(len(shares))[::-1] if ranked else np.ones(len(shares))
        self.part = self._stratified()
        self.held = np.array([np.asarray(counts[self.part == part].sum(axis=0)).ravel() for part in range(len(shares))])

    def _stratified(self) -> np.ndarray:
        """Go through the groups by their rarest class, giving each to the part that is furthest behind."""
        rarity = np.argsort(np.argsort(self.spread, kind="stable"))
        rarest = np.minimum.reduceat(rarity[self.counts.indices], self.counts.indptr[:-1])
        sizes = self.counts[:, 0].toarray().ravel()
        owed = np.zeros(len(self.shares))
        part = np.empty(len(sizes), dtype=int)
        for group in np.lexsort((self.rng.random(len(sizes)), rarest)):
            owed += sizes[group] * self.shares
            part[group] = owed.argmax()
            owed[part[group]] -= sizes[group]
        return part

    def _cost(self, part: int, held: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The cost of a part that holds `held` (..., len(columns)). The first of `columns` is that of the images."""
        share = self.shares[part]
        error = (held / self.whole[columns] - share) ** 2 / share
        classes = error[..., 1:].sum(axis=-1) / len(self.whole)
        missing = (held[..., 1:] == 0).sum(axis=-1) * _MISSING_CLASS * self.urgency[part]
        return _SHARE_WEIGHT * error[..., 0] + classes + missing + _EMPTY_PART * (held[..., 0] == 0)

    def cost(self) -> float:
        return sum(float(self._cost(part, held, np.arange(len(held)))) for part, held in enumerate(self.held))

    def is_good(self) -> bool:
        covered = (self.held > 0).sum(axis=0) == np.minimum(self.spread, len(self.shares))
        return bool(covered.all() and np.abs(self.held[:, 0] / self.whole[0] - self.shares).max() < _CLOSE_ENOUGH)

    def improve(self) -> None:
        pairs = list(combinations(range(len(self.shares)), 2))
        idle = 0
        for _ in range(_ROUNDS + 2 * len(self.whole)):
            idle = 0 if sum(self._exchange(a, b) for a, b in pairs) else idle + 1
            if idle == _PATIENCE:
                return

    def _offer(self, giver: int, taker: int) -> np.ndarray:
        """Some of the giver's groups, among them carriers of classes that the taker lacks."""
        own = np.flatnonzero(self.part == giver)
        offer = [self.rng.choice(own, min(len(own), _OFFERED), replace=False)]
        lacking = np.flatnonzero((self.held[taker] == 0) & (self.held[giver] > 0))
        for column in self.rng.permutation(lacking)[:_OFFERED]:
            carriers = self.by_class.indices[self.by_class.indptr[column] : self.by_class.indptr[column + 1]]
            offer.append(self.rng.choice(carriers[self.part[carriers] == giver], 1))
        return np.unique(np.concatenate(offer))

    def _exchange(self, a: int, b: int) -> bool:
        """Make the best swap or one-way move between two parts, if it gains anything worth having."""
        from_a, from_b = self._offer(a, b), self._offer(b, a)
        rows = self.counts[np.concatenate((from_a, from_b))]
        columns = np.union1d([0], rows.indices)
        dense, nothing = rows[:, columns].toarray(), np.zeros((1, len(columns)))
        to_b = np.vstack((nothing, dense[: len(from_a)]))[:, None] - np.vstack((nothing, dense[len(from_a) :]))[None]
        cost = self._cost(a, self.held[a, columns] - to_b, columns) + self._cost(
            b, self.held[b, columns] + to_b, columns
        )
        i, j = np.unravel_index(cost.argmin(), cost.shape)
        if cost[i, j] > cost[0, 0] - 1e-4:
            return False
        self.held[a, columns] -= to_b[i, j]
        self.held[b, columns] += to_b[i, j]
        if i:
            self.part[from_a[i - 1]] = b
        if j:
            self.part[from_b[j - 1]] = a
        return True
