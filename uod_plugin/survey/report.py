"""`report.html`: one offline page on which a person checks each count. Its parts are in `page/`."""

from __future__ import annotations

import base64
from pathlib import Path
from typing import Any, Iterator

import jinja2
import numpy as np

from uod_plugin.common.files import atomic_file, with_ending
from uod_plugin.survey.counts import count, model_animals
from uod_plugin.survey.effort import caveat
from uod_plugin.survey.folder import Survey, file_name
from uod_plugin.survey.recordings import Recording
from uod_plugin.survey.review import MOST, Review
from uod_plugin.survey.scan import Scan

BARS = 300
FAINT_BOXES = 10


def snapshot_name(scan: Scan, sample: int) -> str:
    return with_ending(f"frames/{file_name(scan.recording)}", f"_f{scan.samples['frame'][sample]:06d}.jpg")


def write_report(survey: Survey, review: Review) -> None:
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("page"))
    template = jinja2.Environment(loader=loader, autoescape=True).get_template("report.html")
    items = (item for pair in zip(survey.recordings, survey.scans()) for item in _items(*pair, survey, review))
    with atomic_file(survey.folder / "report.html") as draft:
        page = template.stream(survey=survey, title=survey.folder.resolve().name, items=items, most=MOST)
        page.dump(str(draft), "utf-8", "backslashreplace")


def _items(recording: Recording, scan: Scan, survey: Survey, review: Review) -> Iterator[tuple[dict[str, Any], str]]:
    """Each count to check, with its image in base 64. A recording without counts is listed for its problems."""
    remarks = [f"{file.video}: {file.gaps}" for file in scan.accounts if file.is_loss]
    remarks += filter(None, [caveat(scan, recording.within(survey.settings))])
    common = {"recording": scan.recording, "status": scan.status, "remarks": remarks}
    if not scan.shown:
        yield common, ""
    tallies = {tally.species: tally for tally in count(scan, model_animals(scan, survey.species)).tallies}
    sample_of, times = scan.sample_of, scan.samples["time_s"]
    for class_id, sample in scan.shown.items():
        tally, verdict = tallies[survey.species[class_id]], review.get((scan.recording, class_id))
        assert tally.series is not None
        frame, time_s, width, height, _ = scan.samples[sample].tolist()
        file = scan.account_of(sample)
        faint = (sample_of == sample) & (scan.tracks == 0) & (scan.boxes[:, 4] >= survey.settings.threshold / 2)
        item = {
            **common,
            "species": tally.species,
            "maxn": tally.maxn,
            "mean": tally.mean_count,
            "firstSeen": None if tally.first is None else times[tally.first],
            "time": time_s,
            "frame": frame,
            "video": file.video,
            "videoTime": time_s - file.start_s,
            "size": [width, height],
            "file": snapshot_name(scan, sample),
            "boxes": _rounded(scan.boxes[(sample_of == sample) & (scan.tracks > 0) & (scan.classes == class_id)]),
            "faint": _rounded(scan.boxes[faint][:FAINT_BOXES]),
            "span": [times[0], times[-1]],
            "bars": _bars(times, tally.series),
            "check": scan.check,
            "applied": verdict.counts if verdict else None,
        }
        yield item, base64.b64encode(scan.snapshots[sample].preview).decode() if sample in scan.snapshots else ""


def _rounded(boxes: np.ndarray) -> list[list[float]]:
    return [[*map(round, corners), round(score, 2)] for *corners, score, _ in boxes.tolist()]


def _bars(times: np.ndarray, series: np.ndarray) -> list[int]:
    """The highest count in each of equal spans of time, or -1 where no frame was sampled."""
    steps = min(len(times), BARS) - 1
    bars = np.full(steps + 1, -1)
    np.maximum.at(bars, np.rint((times - times[0]) / (times[-1] - times[0] or 1) * steps).astype(int), series)
    return bars.tolist()
