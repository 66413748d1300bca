"""The figures of each group and class, and their mean over the groups."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Iterator, Mapping, NamedTuple, Sequence

import numpy as np

from uod_plugin.evaluate.average_precision import average_precision
from uod_plugin.evaluate.bootstrap import draw_clips, interval
from uod_plugin.evaluate.matching import Matches
from uod_plugin.evaluate.truth import LIGHTING, Truth

ALL, MEAN = "all", "mean"
METRICS = ("map50", "map50_95", "precision", "recall", "mean_iou", "mdr", "tda", "count_error", "count_bias")
_OF_ANY_IMAGE = ("count_error", "count_bias")  # the others need labels


class Estimate(NamedTuple):
    """`value` is None where it is not defined, as for a class with no labels; the 95% interval, with too few clips."""

    value: float | None
    low: float | None = None
    high: float | None = None


class Counts(NamedTuple):
    images: int
    clips: int
    labelled_clips: int
    labels: int
    found: int
    false_boxes: int


@dataclass(frozen=True)
class Row:
    group: str
    class_name: str
    metrics: Mapping[str, Estimate]
    counts: Counts


class Figures(NamedTuple):
    """(1 + resamples, metrics) values, of which the first row is the data's own."""

    values: np.ndarray
    counts: Counts

    def row(self, group: str, class_name: str) -> Row:
        metrics = {}
        for name, values in zip(METRICS, self.values.T):
            clips = self.counts.clips if name in _OF_ANY_IMAGE else self.counts.labelled_clips
            absent = np.isnan(values[0])
            metrics[name] = Estimate(None) if absent else Estimate(float(values[0]), *interval(values, clips) or ())
        return Row(group, class_name, metrics, self.counts)


@dataclass(frozen=True)
class Scores:
    """One model's figures. `totals` keeps the resamples of the groups `all` and `mean`, to compare models by."""

    rows: Sequence[Row]
    totals: Mapping[str, Figures]

    def row(self, group: str = ALL, class_name: str = ALL) -> Row:
        return {(row.group, row.class_name): row for row in self.rows}[group, class_name]

    def minus(self, other: Scores) -> list[Row]:
        """The gain over a model that was scored on the same truth with the same seed, and so on the same draws."""
        pairs = ((group, one, other.totals[group]) for group, one in self.totals.items())
        return [Figures(ours.values - theirs.values, ours.counts).row(group, ALL) for group, ours, theirs in pairs]


def score(truth: Truth, matches: Sequence[Matches], conf: float = 0.25, resamples: int = 1000, seed: int = 0) -> Scores:
    """Rows for `all` images, then for the `mean` over the groups and for each group, if there are groups."""
    names = [ALL, *_distinct(truth.classes, "class", (ALL,))]
    clips = np.unique(truth.clips, return_inverse=True)[1]
    draws = draw_clips(int(clips.max()) + 1, resamples, seed)

    def measured(images: Sequence[int]) -> tuple[list[Figures], np.ndarray]:
        own, places = np.unique(clips[images], return_inverse=True)
        weights = draws[:, own] if len(own) > 1 else draws[:1, own]  # one clip scores the same however often drawn
        pool = _Pool([truth.labels[i] for i in images], [matches[i] for i in images], places, weights, conf)
        return pool.figures(len(truth.classes)), draws[:, own].mean(axis=1)

    pooled, _ = measured(list(range(len(matches))))
    rows = [one.row(ALL, name) for one, name in zip(pooled, names)]
    if not truth.groups:
        return Scores(rows, {ALL: pooled[0]})

    members = defaultdict(list)
    for image, group in enumerate(truth.groups):
        members[group].append(image)
    groups = sorted(members, key=LIGHTING.index if set(members) <= set(LIGHTING) else str)
    sums, shares = np.zeros((2, len(names), len(draws), len(METRICS)))
    group_rows = []
    for group, shown in zip(groups, _distinct(groups, "group", (ALL, MEAN))):
        figures, drawn = measured(members[group])
        group_rows += [one.row(shown, name) for one, name in zip(figures, names)]
        # In a resample, a group counts as often as its clips were drawn; in the data, once.
        for index, one in enumerate(figures):
            sums[index] += np.nan_to_num(one.values) * drawn[:, None]
            shares[index] += ~np.isnan(one.values) * drawn[:, None]
    means = [Figures(values, whole.counts) for values, whole in zip(_ratio(sums, shares), pooled)]
    rows += [one.row(MEAN, name) for one, name in zip(means, names)]
    return Scores(rows + group_rows, {ALL: pooled[0], MEAN: means[0]})


class _Pool:
    """The boxes and labels of some images. `clips` gives each image's column of `weights`."""

    def __init__(
        self, labels: list[np.ndarray], matches: list[Matches], clips: np.ndarray, weights: np.ndarray, conf: float
    ) -> None:
        self.clips, self.weights, self.conf = clips, weights, conf
        images = np.arange(len(matches), dtype=np.int32)
        self.label_image = np.repeat(images, [len(rows) for rows in labels])
        self.label_class = np.concatenate([rows[:, 4] for rows in labels])
        self.label_score = np.concatenate([one.label_scores for one in matches])
        self.missed = np.concatenate([one.missed(conf) for one in matches])
        self.image = np.repeat(images, [len(one.boxes) for one in matches])
        self.score, self.box_class = np.concatenate([one.boxes[:, 4:] for one in matches]).T
        self.kept = np.concatenate([one.kept(conf) for one in matches])
        self.hits = np.concatenate([one.hits for one in matches])
        self.iou = np.concatenate([one.iou for one in matches])

    def figures(self, classes: int) -> list[Figures]:
        """For all classes together, then for each."""
        each = [
            self._figures(labels, boxes, self._ap(labels, boxes))
            for labels, boxes in zip(_by_class(self.label_class, classes), _by_class(self.box_class, classes))
        ]
        aps = np.stack([one.values[:, :2] for one in each])
        mean_ap = _ratio(np.nansum(aps, axis=0), (~np.isnan(aps)).sum(axis=0))
        return [self._figures(np.arange(len(self.missed)), np.arange(len(self.kept)), mean_ap), *each]

    def _ap(self, labels: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        if not len(labels):
            return np.full((len(self.weights), 2), np.nan)
        boxes = boxes[np.argsort(-self.score[boxes], kind="stable")]
        wanted = np.bincount(self.clips[self.label_image[labels]], minlength=self.weights.shape[1])
        aps = average_precision(self.hits[boxes], self.clips[self.image[boxes]], wanted, self.weights)
        return np.column_stack([aps[:, 0], aps.mean(axis=1)])

    def _figures(self, labels: np.ndarray, boxes: np.ndarray, aps: np.ndarray) -> Figures:
        def per_image(images: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
            return np.bincount(images, values, len(self.clips))

        boxes = boxes[self.kept[boxes]]
        taken = labels[~self.missed[labels]]
        wanted, found = per_image(self.label_image[labels]), per_image(self.label_image[taken])
        claimed = per_image(self.image[boxes])
        fractions = (
            (found, claimed),  # precision
            (found, wanted),  # recall
            (per_image(self.image[boxes], self.iou[boxes]), found),  # mean IoU
            (found < wanted, wanted > 0),  # MDR
            (per_image(self.label_image[taken], self.label_score[taken]), wanted),  # TDA
            (abs(claimed - wanted), np.ones(len(wanted))),  # count error
            (claimed - wanted, np.ones(len(wanted))),  # count bias
        )
        by_clip = np.column_stack([np.bincount(self.clips, part) for fraction in fractions for part in fraction])
        sums = np.concatenate([self.weights[at : at + 128] @ by_clip for at in range(0, len(self.weights), 128)])
        values = np.column_stack([aps, _ratio(sums[:, ::2], sums[:, 1::2])])
        values[np.isnan(aps[:, 0]), : -len(_OF_ANY_IMAGE)] = np.nan
        labelled = len(np.unique(self.clips[wanted > 0]))
        counts = Counts(len(wanted), len(by_clip), labelled, len(labels), len(taken), len(boxes) - len(taken))
        return Figures(values, counts)


def _by_class(classes: np.ndarray, count: int) -> list[np.ndarray]:
    order = np.argsort(classes, kind="stable")
    return np.split(order, np.searchsorted(classes[order], np.arange(1, count)))


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.full(above.shape, np.nan), where=below > 0)


def _distinct(names: Sequence[str], kind: str, reserved: Sequence[str]) -> Iterator[str]:
    """A user's class or group that is called `all`, or like another, must not pass for it."""
    uses = Counter([*names, *reserved])
    return (name if uses[name] == 1 else f"{name} ({kind} {index})" for index, name in enumerate(names))
