"""The counts of one recording, as a pure function of its animals' boxes. A review only changes those."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Iterator, Mapping, Sequence

import numpy as np

from uod_plugin.survey.scan import Scan

BOX = np.dtype(
    [("sample", "<i4"), ("track", "<i4"), ("species", "<i4"), ("xyxy", "<f4", 4), ("score", "<f4"), ("number", "<i4")]
)
NO_SAMPLE = -1


@dataclass(frozen=True)
class Animals:
    """All that is counted in a recording. Each of the `names`, which differ, gets a tally, if only of zero.

    `boxes` has the type `BOX`, in any order. `sample` is a place in the scan's samples and `species` one in `names`.
    `number` is 1, or the size of a school. A row of `unboxed` animals has no corners, and may have `NO_SAMPLE`.

    `peaks` says which sample to report for a species, if that one reaches its MaxN; otherwise it is the first that
    does. `glimpsed` species were counted in single frames only, and so have no MeanCount. A species is reviewed if it
    is among `reviewed`, or if its MaxN rests on `decided` tracks, which people have named, rejected or masked, and the
    others could not raise it.
    """

    names: tuple[str, ...]
    boxes: np.ndarray
    reviewed: frozenset[str] = frozenset()
    peaks: Mapping[str, int] = field(default_factory=dict)
    glimpsed: frozenset[str] = frozenset()
    decided: frozenset[int] = frozenset()
    undecided: int = 0


def model_animals(scan: Scan, species: Sequence[str]) -> Animals:
    """The confirmed boxes, in the order of `np.flatnonzero(scan.tracks)`, each named by its track's vote."""
    rows, names = np.flatnonzero(scan.tracks), tuple(dict.fromkeys(species))
    boxes = np.ones(len(rows), BOX)
    boxes["sample"], boxes["track"] = scan.sample_of[rows], scan.tracks[rows]
    boxes["xyxy"], boxes["score"] = scan.boxes[rows, :4], scan.boxes[rows, 4]
    places = {name: place for place, name in enumerate(names)}
    boxes["species"] = np.array([places[name] for name in species], int)[scan.classes[rows]]
    return Animals(names, boxes)


def unboxed(sample: int, species: int, number: int) -> np.ndarray:
    """A row for animals that someone counted without marking them."""
    return np.array([(sample, 0, species, [np.nan] * 4, 0, number)], BOX)


@dataclass(frozen=True)
class Tally:
    """One species in one recording. `rows` are the places of its boxes among the animals, and `peak` its MaxN sample.

    `series` has the count in each sample. It is None for a species that was only glimpsed.
    """

    species: str
    maxn: int
    peak: int | None
    series: np.ndarray | None
    rows: np.ndarray
    is_reviewed: bool = False

    @property
    def mean_count(self) -> float | None:
        return None if self.series is None else float(self.series.mean())

    @property
    def first(self) -> int | None:
        return int((self.series > 0).argmax()) if self.series is not None and self.series.any() else None


@dataclass(frozen=True)
class Counts:
    scan: Scan
    animals: Animals
    tallies: tuple[Tally, ...]

    def boxes(self) -> Iterator[tuple[int, int, str, list[float]]]:
        """The sample, track, species, and corners and score of each box, in the order of time."""
        boxes = self.animals.boxes[~np.isnan(self.animals.boxes["xyxy"][:, 0])]
        boxes = boxes[np.argsort(boxes["sample"], kind="stable")]
        for start in range(0, len(boxes), 4096):
            part = boxes[start : start + 4096]
            rows = np.column_stack((part["xyxy"], part["score"])).tolist()
            for (sample, track, species), row in zip(part[["sample", "track", "species"]].tolist(), rows):
                yield sample, track, self.animals.names[species], row


def count(scan: Scan, animals: Animals) -> Counts:
    """A recording with no usable sample has no tally, since a zero would be a claim."""
    boxes, samples = animals.boxes, len(scan.samples)
    order = np.argsort(boxes["species"], kind="stable")
    groups = np.split(order, np.searchsorted(boxes["species"][order], np.arange(1, len(animals.names))))
    is_open = ~np.isin(boxes["track"], list(animals.decided)) & (boxes["track"] > 0)
    all_open = np.bincount(boxes["sample"][is_open], minlength=samples)
    tallies = []
    for name, rows in zip(animals.names if samples else (), groups):
        sums = np.bincount(boxes["sample"][rows] - NO_SAMPLE, boxes["number"][rows], samples + 1).astype(int)
        series, maxn = sums[1:], int(sums.max())
        peak = animals.peaks.get(name)
        if peak is None or series[peak] < maxn:
            peak = int(series.argmax())
        is_seen = maxn > 0 and series[peak] == maxn
        followed = None if name in animals.glimpsed else series
        named = series - np.bincount(boxes["sample"][rows[is_open[rows]]], minlength=samples)
        is_reviewed = name in animals.reviewed or 0 < maxn == named.max() == (named + all_open).max()
        tallies.append(Tally(name, maxn, peak if is_seen else None, followed, rows, bool(is_reviewed)))
    return Counts(scan, animals, tuple(tallies))
