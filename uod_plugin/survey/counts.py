"""From a scan and its review to the counts of each species."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Iterator, Sequence

import numpy as np

from uod_plugin.survey.review import Review
from uod_plugin.survey.scan import Scan


@dataclass(frozen=True)
class Tally:
    """One species in one recording. `rows` are the places of its boxes in the scan, and `peak` its MaxN sample.

    `series` has the count in each sample. It is None where only the reviewer counted the species, in one frame.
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
        return int((self.series > 0).argmax()) if self.series is not None and self.maxn else None


@dataclass(frozen=True)
class Counts:
    scan: Scan
    tallies: tuple[Tally, ...]

    def boxes(self) -> Iterator[tuple[int, int, str, list[float]]]:
        """The sample, track, species, and corners and score of each box that counts, in the order of time."""
        owner = np.full(len(self.scan.boxes), -1)
        for place, tally in enumerate(self.tallies):
            owner[tally.rows] = place
        sample_of = self.scan.sample_of
        for row in np.flatnonzero(owner >= 0):
            species = self.tallies[owner[row]].species
            yield int(sample_of[row]), int(self.scan.tracks[row]), species, self.scan.boxes[row, :5].tolist()


def count(scan: Scan, species: Sequence[str], review: Review) -> Counts:
    """A tally for each of the model's species, and for each that the reviewer named. None if no frame was sampled."""
    tallies: dict[str, Tally] = {}
    counted = np.flatnonzero(scan.tracks)
    sample_of = scan.sample_of
    for class_id, name in enumerate(species if len(scan.samples) else ()):
        rows = counted[scan.boxes[counted, 5] == class_id]
        found = [_from_series(name, np.bincount(sample_of[rows], minlength=len(scan.samples)), rows)]
        verdict = review.get((scan.recording, class_id))
        if verdict and verdict.counts:
            seen_at = scan.shown.get(class_id)
            found = [_corrected(found[0], *verdict.counts[0], seen_at, scan)]
            found += [Tally(new, n, seen_at if n else None, None, rows[:0], True) for new, n in verdict.counts[1:]]
        for tally in found:
            tallies[tally.species] = _merged(tallies[tally.species], tally) if tally.species in tallies else tally
    return Counts(scan, tuple(tallies.values()))


def _from_series(species: str, series: np.ndarray, rows: np.ndarray, is_reviewed: bool = False) -> Tally:
    return Tally(species, int(series.max()), int(series.argmax()) if series.any() else None, series, rows, is_reviewed)


def _corrected(tally: Tally, name: str, maxn: int, seen_at: int | None, scan: Scan) -> Tally:
    """The reviewed frame has the reviewer's count, and a frame with more loses its weakest boxes."""
    assert tally.series is not None
    if seen_at is None and maxn:
        return Tally(name, maxn, None, None, tally.rows, True)
    samples = scan.sample_of[tally.rows]
    order = np.lexsort((-scan.boxes[tally.rows, 4], samples))
    rank = np.arange(len(order)) - np.searchsorted(samples, samples)
    series = np.minimum(tally.series, maxn)
    if maxn:
        series[seen_at] = maxn
    return Tally(name, maxn, seen_at if maxn else None, series, np.sort(tally.rows[order[rank < maxn]]), True)


def _merged(one: Tally, other: Tally) -> Tally:
    """Two classes that were given one name are one species, so their counts add up frame by frame."""
    rows, is_reviewed = np.sort(np.concatenate((one.rows, other.rows))), one.is_reviewed or other.is_reviewed
    if not one.maxn or not other.maxn:
        return replace(other if other.maxn else one, is_reviewed=is_reviewed)
    if one.series is not None and other.series is not None:
        return _from_series(one.species, one.series + other.series, rows, is_reviewed)
    # A count that the reviewer added is the whole count of that species in its frame.
    whole, added = (other, one) if one.series is None else (one, other)
    if whole.series is None or added.peak is None:
        return replace(max(whole, added, key=lambda tally: tally.maxn), rows=rows, is_reviewed=True)
    series = whole.series.copy()
    series[added.peak] = max(series[added.peak], added.maxn)
    return _from_series(one.species, series, rows, True)
