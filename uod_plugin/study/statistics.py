"""A study's statistics. Friedman's and Nemenyi's tests follow Demšar 2006 (JMLR 7)."""

from __future__ import annotations

import functools
import itertools
import math
from dataclasses import dataclass
from typing import Sequence

import numpy as np
from scipy import stats

LEVEL = 0.05
SHUFFLES = 20_000
FEWEST_EPOCHS = 5
_GAIN = 0.02
_FLOOR = 0.01  # a val mAP50-95 below this is noise


@dataclass(frozen=True)
class Ranking:
    """Rank 1 is the best. `p` is the usual chi-squared approximation, which is poor for a few blocks."""

    blocks: int
    mean_ranks: np.ndarray
    chi_squared: float
    p: float
    shuffled_p: float  # the share of random orders within the blocks that disagree with chance as much
    pairwise_p: np.ndarray  # (models, models)

    @property
    def blocks_needed(self) -> int:
        """With fewer, not even the same order in every block would pass both tests."""
        models = len(self.mean_ranks)
        return next(
            blocks
            for blocks in itertools.count(2)
            if (1 - blocks) * math.lgamma(models + 1) < math.log(LEVEL) and _nemenyi(models - 1, models, blocks) < LEVEL
        )

    @property
    def too_few_blocks(self) -> bool:
        return self.blocks < self.blocks_needed

    def differ(self, one: int, other: int) -> bool:
        return bool(self.shuffled_p < LEVEL and self.pairwise_p[one, other] < LEVEL)


def rank(scores: Sequence[Sequence[float]]) -> Ranking:
    """`scores` has a row for each block and a column for each of two or more models. Higher is better."""
    ranks = stats.rankdata(-np.asarray(scores, float), axis=1)
    blocks, models = ranks.shape
    centred = ranks - (models + 1) / 2
    spread = (centred.sum(axis=0) ** 2).sum()
    if models > 2 and spread:
        chi_squared = stats.friedmanchisquare(*ranks.T).statistic
    else:  # SciPy takes neither two models, for which this is the sign test, nor scores that are all tied
        chi_squared = spread / (centred**2).sum() if spread else 0.0

    generator = np.random.default_rng(0)
    sums = sum(generator.permuted(np.tile(block, (SHUFFLES, 1)), axis=1) for block in centred)
    shuffled_p = (1 + (np.square(sums).sum(axis=1) >= spread).sum()) / (1 + SHUFFLES)

    totals = ranks.sum(axis=0)
    pairwise = [[_nemenyi(abs(one - other) / blocks, models, blocks) for other in totals] for one in totals]
    p = stats.chi2.sf(chi_squared, models - 1)
    return Ranking(blocks, totals / blocks, float(chi_squared), float(p), float(shuffled_p), np.array(pairwise))


@functools.lru_cache(maxsize=2**16)
def _nemenyi(rank_gap: float, models: int, blocks: int) -> float:
    error = math.sqrt(models * (models + 1) / (12 * blocks))
    return float(stats.studentized_range.sf(rank_gap / error, models, np.inf))


def welch_p(one: Sequence[float], other: Sequence[float]) -> float:
    """Welch's two-sided t-test of the means of two models' seeds, of which each needs two."""
    (mean, spread), (other_mean, other_spread) = ((np.mean(seeds), np.std(seeds, ddof=1)) for seeds in (one, other))
    if not spread and not other_spread:
        return float(mean == other_mean)
    return float(stats.ttest_ind_from_stats(mean, spread, len(one), other_mean, other_spread, len(other), False)[1])


def interval(seeds: Sequence[float], less: Sequence[float] | None = None) -> tuple[float, float] | None:
    """Student's interval of the seeds' mean, or Welch's of that mean `less` another model's. Each needs two seeds."""
    samples = [seeds] if less is None else [seeds, less]
    if min(map(len, samples)) < 2:
        return None
    variances = np.array([np.var(one, ddof=1) / len(one) for one in samples])
    middle, reach = float(np.mean(seeds) - np.mean(less or 0)), 0.0
    if variances.any():
        freedom = variances.sum() ** 2 / sum(part**2 / (len(one) - 1) for part, one in zip(variances, samples))
        reach = float(stats.t.isf(LEVEL / 2, freedom) * math.sqrt(variances.sum()))
    return middle - reach, middle + reach


def still_learning(val_curve: Sequence[float], loss_curve: Sequence[float]) -> bool:
    """Whether the last fifth of the epochs beat the fifth before by 2%, on val or else in the training loss.

    A run too short to tell counts as still learning.
    """
    if len(loss_curve) < FEWEST_EPOCHS:
        return True
    on_val = max(val_curve, default=0) >= _FLOOR
    curve = val_curve if on_val else [-loss for loss in loss_curve]
    span = math.ceil(len(curve) / 5)
    before, last = float(np.mean(curve[-2 * span : -span])), float(np.mean(curve[-span:]))
    return not last - before <= _GAIN * abs(before)  # so written, a loss of NaN has not converged
