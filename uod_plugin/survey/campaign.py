"""The files about a whole campaign: the matrix of samples by species, and a paragraph of methods."""

from __future__ import annotations

import re
from collections import Counter
from statistics import median
from typing import Iterator, Sequence

from uod_plugin import __version__
from uod_plugin.survey.counts import Counts
from uod_plugin.survey.effort import Effort
from uod_plugin.survey.folder import Survey
from uod_plugin.survey.recordings import Recording
from uod_plugin.survey.settings import in_words


class Campaign:
    """Is given each recording's counts in turn, and keeps only their sums."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._maxn: dict[str, dict[str, int]] = {}
        self._species: dict[str, None] = {}
        self._totals: Counter[str] = Counter()
        self._efforts: list[Effort] = []
        self._rates: list[float] = []
        self._windows: set[tuple[float, float | None]] = set()

    def add(self, counts: Counts, recording: Recording) -> None:
        """A deployment that the sheet calls unsuccessful is no sample."""
        scan, tallies, settings = counts.scan, counts.tallies, recording.within(self._survey.settings)
        is_failed = ("successful_count", "no") in ((key.casefold(), cell.casefold()) for key, cell in recording.columns)
        self._totals["failed"] += is_failed and bool(tallies)
        if not tallies or is_failed:
            return
        self._maxn[scan.recording] = {tally.species: tally.maxn for tally in tallies if tally.maxn}
        self._species.update(dict.fromkeys(tally.species for tally in tallies))
        self._windows.add((settings.start_s, settings.minutes))
        if not scan.is_photos:
            self._efforts.append(Effort.of(scan, settings))
            self._rates.append(min(scan.fps, scan.account_of(0).fps))
        seen = [tally for tally in tallies if tally.maxn]
        self._totals.update(
            photos=len(scan.samples) * scan.is_photos,
            frames=len(scan.samples) * (not scan.is_photos),
            unusable=scan.unusable,
            seen=len(seen),
            reviewed=sum(tally.is_reviewed for tally in seen),
            opened=any(tally.is_reviewed for tally in tallies) or bool(counts.animals.decided),
            decided=len(counts.animals.decided),
            undecided=counts.animals.undecided,
        )

    def matrix(self) -> Iterator[Sequence[object]]:
        """A recording with no count has no row."""
        yield "sample", *self._species
        for sample, maxn in self._maxn.items():
            yield sample, *(maxn.get(species, 0) for species in self._species)

    def methods(self) -> str:
        return " ".join((*self._detection(), *self._effort(), self._review())) + "\n"

    def _detection(self) -> Iterator[str]:
        survey, settings = self._survey, self._survey.settings
        size = f"an input size of {settings.imgsz} px" if settings.imgsz else "the model's default input size"
        model = re.sub(r"[`\s]", " ", survey.model)
        yield (
            f"Animals were detected with uod_plugin {__version__} and the model `{model}` (SHA-256 "
            f"{survey.sha256[:12]}), at {size} and a confidence threshold of {settings.threshold:g}."
        )
        if self._rates:
            rates = _range(self._rates)
            yield (
                f"Video was sampled at {rates} frame{'s' * (rates != '1')} a second. A detection counted only if a "
                "nearby sample confirmed it, unless samples lay seconds apart, and each track took the class that its "
                "detections voted for."
            )
        if self._totals["photos"]:
            yield "In photos, every detection counted."
        if survey.examples:
            yield "Tracks that no person named took the species of the example crops that they most resembled."
        yield (
            "MaxN is the largest number of a species in one sampled frame, and MeanCount is the mean over all usable "
            "sampled frames."
        )

    def _effort(self) -> Iterator[str]:
        totals, recordings = self._totals, len(self._survey.recordings)
        yield f"Of {recordings} recording{'s' * (recordings != 1)}, {len(self._maxn)} gave counts."
        if totals["failed"]:
            yield f"That leaves out {totals['failed']} that the deployment sheet marks as unsuccessful."
        if self._windows:
            starts, lengths = (set(values) for values in zip(*self._windows))
            start = in_words(min(starts)) + (f" to {in_words(max(starts))}" if len(starts) > 1 else "")
            minutes = [length for length in lengths if length]
            length = [f"for {_range(minutes)} minutes"] if minutes else []
            length += ["to its end"] * (None in lengths)
            begin = f"{start} into each" if max(starts) else "at the start of each"
            yield f"Counting began {begin}, and ran {' or '.join(length)}."
        if self._efforts:
            counted = [effort.counted_s for effort in self._efforts]
            yield (
                f"The effort was {in_words(sum(counted))} of video in {totals['frames']:,} frames, with a median of "
                f"{in_words(median(counted))} a recording."
            )
            for cause in ("lost", "black", "blown out"):
                if seconds := sum(effort.left_out_s[cause] for effort in self._efforts):
                    yield f"Footage that was {cause} ({in_words(seconds)}) was left out."
        if totals["photos"]:
            yield f"In all, {totals['photos']:,} usable photos were counted."

    def _review(self) -> str:
        totals = self._totals
        if not totals["opened"]:
            return "No count was reviewed by a person."
        tracks = f"{totals['decided']:,} of the {totals['decided'] + totals['undecided']:,} tracks"
        return f"A person named or rejected {tracks}. " * bool(totals["decided"]) + (
            f"A person reviewed counts in {totals['opened']} of the {len(self._maxn)} recordings, including "
            f"{totals['reviewed']} of the {totals['seen']} MaxN values above zero."
        )


def _range(values: Sequence[float]) -> str:
    low, high = f"{min(values):.4g}", f"{max(values):.4g}"
    return low if low == high else f"{low} to {high}"
