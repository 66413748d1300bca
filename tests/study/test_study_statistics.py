import itertools

import numpy as np
import pytest
from scipy import stats

from uod_plugin.study.statistics import interval, rank, still_learning, welch_p


@pytest.mark.parametrize("middle", [(2, 3), (3, 2)])
def test_the_papers_ranks_give_its_p(middle):
    """YOLOv4-tiny is last on three splits and YOLO-UOD first, however the two YOLOv5s fall."""
    ranking = rank([[1, 2, 3, 4], [1, *middle, 4], [1, 2, 3, 4]])
    assert round(ranking.pairwise_p[0, 3], 5) == 0.02296
    assert [pair for pair in itertools.combinations(range(4), 2) if ranking.differ(*pair)] == [(0, 3)]
    assert ranking.mean_ranks[[0, 3]].tolist() == [4, 1] and ranking.blocks_needed == 3


def test_friedman_allows_for_ties():
    """By hand: rank sums of 3, 6.5 and 8.5 give 31/6, and the one tie divides that by 11/12."""
    ranking = rank([[1, 2, 3], [1, 2, 3], [1, 2, 2]])
    assert (ranking.chi_squared, ranking.p) == pytest.approx((62 / 11, np.exp(-31 / 11)))
    assert rank([[0, 1]] * 4 + [[1, 0], [1, 1]]).chi_squared == pytest.approx((4 - 1) ** 2 / (4 + 1))


def test_four_wins_of_four_are_not_enough_though_the_approximation_says_so():
    ranking = rank([[0, 1]] * 4)
    assert ranking.p < 0.05 and not ranking.differ(0, 1)
    assert ranking.shuffled_p == pytest.approx(stats.binomtest(4, 4).pvalue, abs=0.01)
    assert ranking.blocks_needed == 6 and rank([[0, 1]] * 6).differ(0, 1)


def test_models_that_all_score_zero_do_not_differ():
    ranking = rank(np.zeros((8, 3)))
    assert (ranking.p, ranking.shuffled_p, ranking.pairwise_p.min()) == (1, 1, 1)


def test_welch_is_scipys():
    one, other = [0.3, 0.34], [0.2, 0.21, 0.25]
    assert welch_p(one, other) == pytest.approx(stats.ttest_ind(one, other, equal_var=False).pvalue)


RISING, FLAT, FALLING = [0.1, 0.2, 0.3, 0.4, 0.5], [0.1, 0.4, 0.5, 0.5, 0.5], [5, 4, 3, 2, 1]


@pytest.mark.parametrize(
    ("val", "loss", "expected"),
    [
        (RISING, FALLING, True),
        (FLAT, FALLING, False),
        ([0] * 5, FALLING, True),  # a val score of nothing is flat, and says nothing
        ([], [5, 2, 1, 1, 1], False),
        ([], [5, 2, 1, 1, float("nan")], True),
        ([0.5] * 2, [1] * 2, True),
    ],
)
def test_a_run_that_was_still_learning_is_told_from_one_that_was_not(val, loss, expected):
    assert still_learning(val, loss) is expected


def test_intervals_are_scipys_and_agree_with_the_test():
    generator = np.random.default_rng(0)
    for _ in range(20):
        one, other = (generator.normal(0.5, generator.random(), generator.integers(2, 6)).tolist() for _ in "ab")
        low, high = interval(one, other)
        assert (low, high) == pytest.approx(stats.ttest_ind(one, other, equal_var=False).confidence_interval())
        assert (low < 0 < high) == (welch_p(one, other) > 0.05)
        assert interval(one) == pytest.approx(stats.ttest_1samp(one, 0).confidence_interval())
    assert interval([0.5, 0.5], [0.25, 0.25]) == (0.25, 0.25)
    assert interval([0.5]) is interval([0.5, 0.6], [0.5]) is None
