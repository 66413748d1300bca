"""The tables of the Friedman and Nemenyi tests: over the splits, as in the YOLO-UOD paper, and over the seeds."""

from __future__ import annotations

import itertools
from statistics import fmean
from typing import Iterator, Mapping, NamedTuple, Sequence

from uod_plugin.study.formats import Cell, Figure, Table
from uod_plugin.study.outcome import Outcome
from uod_plugin.study.statistics import LEVEL, Ranking, rank
from uod_plugin.study.store import Result
from uod_plugin.study.tables import headline_name


class _Comparison(NamedTuple):
    over: str
    labels: Sequence[str]
    blocks: Sequence[Sequence[Sequence[Result]]]  # for each block and label, the runs to average


def tests(outcome: Outcome) -> list[Table]:
    friedman: list[list[Cell]] = []
    nemenyi: list[list[Cell]] = []
    for over, labels, blocks in _comparisons(outcome):
        if not blocks:
            friedman.append([over, None, len(labels), 0, None, None, None, "no block has all its runs"])
            continue
        part = "test" if all("test" in block[0][0].scores for block in blocks) else "val"
        ranking = rank([[fmean(outcome.headline(one, part) for one in runs) for runs in block] for block in blocks])
        too_few = ranking.too_few_blocks
        figures = [Figure(ranking.chi_squared, ".2f"), Figure(ranking.p, ".5f"), Figure(ranking.shuffled_p, ".3f")]
        friedman.append([over, part, len(labels), len(blocks), *figures, _verdict(ranking)])
        for pair in itertools.combinations(ranking.mean_ranks.argsort(kind="stable"), 2):
            ranked = [cell for one in pair for cell in (labels[one], Figure(ranking.mean_ranks[one], ".2f"))]
            verdict = "too few blocks" if too_few else "they differ" if ranking.differ(*pair) else "not shown"
            nemenyi.append([over, *ranked, Figure(ranking.pairwise_p[pair], ".5f"), verdict])
    return [
        Table(
            "friedman",
            f"Friedman's test of the {headline_name(outcome)}. A shuffled p below {LEVEL} is a difference.",
            ["blocks are", "part", "models", "blocks", "chi-squared", "p", "shuffled p", "verdict"],
            friedman,
        ),
        Table(
            "nemenyi",
            "Nemenyi's test of each pair. Rank 1 is the best. A pair differs only if Friedman's test agrees.",
            ["blocks are", "model", "mean rank", "against", "its mean rank", "p", "verdict"],
            nemenyi,
        ),
    ]


def _verdict(ranking: Ranking) -> str:
    differ, needed = ranking.shuffled_p < LEVEL, ranking.blocks_needed
    if not ranking.too_few_blocks:
        return "the models differ" if differ else "no difference is shown"
    if differ:
        return f"the models differ, but {needed} blocks are needed to tell which"
    return f"too few blocks to tell: {needed} are needed"


def _comparisons(outcome: Outcome) -> Iterator[_Comparison]:
    """Seeds of one split share its images, so they are never pooled with other splits' as if they were new data."""
    splits = {split: labels for split, labels in outcome.by_split().items() if len(labels) > 1}
    widest: Sequence[str] = max(map(list, splits.values()), key=len, default=[])
    whole = [labels for labels in splits.values() if list(labels) == widest]
    if len(whole) > 1:
        blocks = [[[runs[seed] for seed in _shared(labels)] for runs in labels.values()] for labels in whole]
        yield _Comparison("splits", widest, [block for block in blocks if block[0]])
    if len(outcome.study.seeds) > 1 or len(whole) == 1:
        for split, labels in splits.items():
            blocks = [[[runs[seed]] for runs in labels.values()] for seed in _shared(labels)]
            yield _Comparison(f"seeds of {split}", list(labels), blocks)


def _shared(labels: Mapping[str, Mapping[int, Result]]) -> list[int]:
    """The seeds that every model has finished."""
    return sorted(set.intersection(*map(set, labels.values())))
