"""`report.html`: the tables' figures and the frames behind them, on one page to share. Its parts are in `page/`."""

from __future__ import annotations

import base64
from pathlib import Path
from typing import Any, Mapping

import jinja2
import numpy as np

from uod_plugin.common.files import atomic_file
from uod_plugin.survey.counts import Counts, Tally
from uod_plugin.survey.effort import remarks_on
from uod_plugin.survey.folder import Survey
from uod_plugin.survey.settings import Settings
from uod_plugin.survey.timeline import Timeline

MOST_IMAGE_BYTES = 64 << 20  # beyond it, the page refers to the files in frames/


def clock(time_s: float) -> str:
    minutes, tenths = divmod(round(time_s * 10), 600)
    return (f"{minutes // 60}:{minutes % 60:02d}" if minutes >= 60 else f"{minutes}") + f":{tenths / 10:04.1f}"


class Report:
    """Is given each recording's counts in turn."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._recordings: list[dict[str, Any]] = []
        self._bytes = 0

    def add(
        self,
        counts: Counts,
        settings: Settings,
        shown: Mapping[str, int | None],
        images: Mapping[int, tuple[str, bytes]],
    ) -> None:
        """`shown` has the sample to show for each species, and `images` a sample's file and its smaller copy."""
        scan, timeline, sources = counts.scan, Timeline(counts.scan), {}
        for sample in set(images).intersection(shown.values()):
            file, preview = images[sample]
            self._bytes += len(preview) * list(shown.values()).count(sample)
            sources[sample] = file, base64.b64encode(preview).decode() if self._bytes < MOST_IMAGE_BYTES else ""
        seen = [tally for tally in counts.tallies if tally.maxn]
        self._recordings.append(
            {
                "name": scan.recording,
                "has_counts": bool(counts.tallies),
                "remarks": remarks_on(scan, settings),
                "losses": timeline.losses(settings),
                "length": f"{timeline.length} photos" if scan.is_photos else clock(timeline.length),
                "species": {one.species: _figure(counts, one, shown[one.species], timeline, sources) for one in seen},
            }
        )

    def write(self, methods: str) -> None:
        loader = jinja2.FileSystemLoader(Path(__file__).with_name("page"))
        template = jinja2.Environment(loader=loader, autoescape=True).get_template("report.html")
        species = sorted({name for recording in self._recordings for name in recording["species"]}, key=str.casefold)
        title = self._survey.folder.resolve().name
        with atomic_file(self._survey.folder / "report.html") as draft:
            page = template.stream(title=title, recordings=self._recordings, species=species, methods=methods)
            page.dump(str(draft), "utf-8", "backslashreplace")


def _figure(
    counts: Counts, tally: Tally, sample: int | None, timeline: Timeline, sources: Mapping[int, tuple[str, str]]
) -> dict[str, Any]:
    scan = counts.scan

    def when(at: int) -> str:
        frame, time_s, *_ = scan.samples[at].tolist()
        return f"photo {frame + 1}" if scan.is_photos else clock(time_s)

    figure = {
        "maxn": tally.maxn,
        "mean": tally.mean_count,
        "is_reviewed": tally.is_reviewed,
        "bars": [] if tally.series is None else timeline.bars(tally.series),
        "peak": None if tally.peak is None else when(tally.peak),
    }
    if sample not in sources:
        return figure
    assert sample is not None
    boxes = counts.animals.boxes[tally.rows]
    xyxy = boxes["xyxy"][(boxes["sample"] == sample) & ~np.isnan(boxes["xyxy"][:, 0])]
    size, (file, preview) = scan.samples[["width", "height"]][sample].tolist(), sources[sample]
    shown = {"shown": when(sample), "place": timeline.place(sample), "file": file, "preview": preview}
    return {**figure, **shown, "size": size, "boxes": xyxy.round().astype(int).tolist()}
