"""A recording's counts and losses along one axis, as the report and the review page draw them."""

from __future__ import annotations

import numpy as np

from uod_plugin.survey.scan import Scan
from uod_plugin.survey.settings import Settings

BARS = 400


class Timeline:
    """Places run from 0 to 1. Photos lie evenly apart, as a night may part two of them."""

    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self.length = len(scan.accounts) if scan.is_photos else scan.duration_s
        self._starts = scan.samples["frame"] if scan.is_photos else scan.samples["time_s"]
        self._step = 1 if scan.is_photos else 1 / min(scan.fps or 1, scan.accounts[0].fps or np.inf)

    def bars(self, series: np.ndarray) -> list[tuple[float, float, int]]:
        """The start, end and count of each run of one count above zero. Many samples in one bar give their highest."""
        if not series.any():
            return []
        starts, length = self._starts, self.length or 1
        firsts = np.unique((starts / length * BARS).astype(int), return_index=True)[1]
        following = np.append(starts[1:], length)
        ends = np.where(following - starts < 2 * self._step, following, starts + self._step)
        spans = np.column_stack((starts[firsts], np.maximum.reduceat(ends, firsts))) / length
        runs: list[tuple[float, float, int]] = []
        for (start, end), number in zip(spans.round(5).tolist(), np.maximum.reduceat(series, firsts).tolist()):
            if runs and runs[-1][1:] == (start, number):
                start = runs.pop()[0]
            runs.append((start, end, number))
        return [run for run in runs if run[2]]

    def place(self, sample: int) -> float:
        return float(self._starts[sample] + self._scan.is_photos / 2) / (self.length or 1)

    def losses(self, settings: Settings) -> list[tuple[float, float, str]]:
        """The start, end and cause of each stretch that was not counted."""
        scan, length = self._scan, self.length or 1
        if scan.is_photos:
            absent = np.setdiff1d(np.arange(len(scan.accounts)), self._starts).tolist()
            return [
                (at / length, (at + 1) / length, "lost" if scan.accounts[at].is_loss else "not counted")
                for at in absent
            ]
        stretches = [(0, settings.start_s, "not counted"), *scan.left_out, (settings.end_s, length, "not counted")]
        if scan.conf is None and scan.has_loss:  # version 0.1.0 stored no stretches
            gaps = np.flatnonzero(np.diff(self._starts) > 2.5 * self._step)
            stretches += [(self._starts[at] + self._step, self._starts[at + 1], "lost") for at in gaps]
        return [(start / length, min(end / length, 1), cause) for start, end, cause in stretches if start < end]
