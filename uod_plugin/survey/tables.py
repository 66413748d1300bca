"""The rows that one recording adds to each table."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, Callable, Iterator, NamedTuple, Sequence

from uod_plugin.survey.counts import NO_SAMPLE, Counts
from uod_plugin.survey.effort import Effort, caveat
from uod_plugin.survey.exposure import BLACK, BLOWN_OUT
from uod_plugin.survey.scan import Scan
from uod_plugin.survey.settings import Settings

UNKNOWN = "Unknown"
Rows = Iterator[Sequence[Any]]


class Table(NamedTuple):
    """With `carries`, each row ends with the recording's other columns in the deployment sheet."""

    header: str
    rows: Callable[[Counts, Settings], Rows]
    separator: str = ","
    carries: bool = False


def _maxn(counts: Counts, _settings: Settings) -> Rows:
    scan = counts.scan
    for tally in counts.tallies:
        mean = "" if tally.mean_count is None else f"{tally.mean_count:.6g}"
        names = scan.recording, tally.species
        yield *names, tally.maxn, *_when(scan, tally.peak), mean, _when(scan, tally.first)[0]


def _videos(counts: Counts, _settings: Settings) -> Rows:
    for file in counts.scan.accounts:
        frames = (file.frames_missing, f"{file.duration_s:.3f}", f"{file.fps:.6g}") if file.fps else [""] * 3
        place = counts.scan.recording, _seconds(counts.scan, file.start_s), file.first_frame
        yield file.video, file.status, file.frames_decoded, *frames, *place, file.gaps


def _recordings(counts: Counts, settings: Settings) -> Rows:
    scan = counts.scan
    ends = [_when(scan, at if len(scan.samples) else None)[0] for at in (0, -1)]
    reviewed = sum(tally.is_reviewed for tally in counts.tallies)
    sampled = _seconds(scan, scan.duration_s), len(scan.samples), *ends
    effort = Effort.of(scan, settings)
    parts = effort.counted_s, *(effort.left_out_s[cause] for cause in ("lost", BLACK, BLOWN_OUT))
    spans = ["" if scan.is_photos else f"{part:.3f}" for part in parts]
    window = f"{settings.start_s:.3f}", "" if settings.minutes is None else f"{settings.minutes:g}"
    yield scan.recording, scan.status, len(scan.accounts), *sampled, reviewed, caveat(scan, settings), *window, *spans


def _left_out(counts: Counts, _settings: Settings) -> Rows:
    scan = counts.scan
    for start_s, end_s, cause in scan.left_out:
        yield scan.recording, _seconds(scan, start_s), _seconds(scan, end_s), cause


def _count(counts: Counts, _settings: Settings) -> Rows:
    """CheckEM fills in the zeros from the metadata."""
    for tally in counts.tallies:
        if tally.maxn:
            yield counts.scan.recording, *_ranks(tally.species), tally.maxn


def _metadata(counts: Counts, _settings: Settings) -> Rows:
    yield counts.scan.recording, "Yes" if counts.tallies else "No"


def _detections(counts: Counts, _settings: Settings) -> Rows:
    recording = counts.scan.recording
    for sample, track, species, (*corners, score) in counts.boxes():
        box = (f"{value:.1f}" for value in corners)
        yield recording, species, *_when(counts.scan, sample), track, *box, f"{score:.3f}"


def _tracks(counts: Counts, _settings: Settings) -> Rows:
    tracks: dict[int, tuple[str, int, int, int, float]] = {}
    for sample, track, species, box in counts.boxes():
        _, first, _, boxes, total = tracks.get(track, (species, sample, sample, 0, 0.0))
        tracks[track] = species, first, sample, boxes + 1, total + box[4]
    for track, (species, first, last, boxes, total) in sorted(tracks.items()):
        span = *_when(counts.scan, first), *_when(counts.scan, last)
        yield counts.scan.recording, species, track, *span, boxes, f"{total / boxes:.3f}"


def _activity(counts: Counts, _settings: Settings) -> Rows:
    recording = counts.scan.recording
    followed = [(tally, tally.series) for tally in counts.tallies if tally.series is not None]
    # A model may know hundreds of species that are not there.
    for tally, series in [pair for pair in followed if pair[0].maxn] or followed[:1]:
        species = tally.species
        for (frame, time_s, *_), number in zip(counts.scan.samples.tolist(), series.tolist()):
            yield recording, species, _seconds(counts.scan, time_s), frame, number


def _points(ranks: Callable[[str], tuple[str, str, str]], counts: Counts, settings: Settings) -> Rows:
    """As an analyst marks them: a point on each animal in its species' MaxN frame."""
    scan, index = counts.scan, 0
    for tally in counts.tallies:
        boxes = counts.animals.boxes[tally.rows]
        boxes = boxes[boxes["sample"] == (NO_SAMPLE if tally.peak is None else tally.peak)]
        where: Sequence[Any] = ("", "", "", 1, "")
        if tally.peak is not None:
            file, (frame, time_s, *_) = scan.account_of(tally.peak), scan.samples[tally.peak].tolist()
            times = [
                f"{at_s / 60:.5f}" if scan.is_timed else "" for at_s in (time_s, max(time_s - settings.start_s, 0))
            ]
            where = file.video.rpartition("/")[2], frame - file.first_frame, times[0], 1, times[1]
        for (x1, y1, x2, y2), number in zip(boxes["xyxy"].tolist(), boxes["number"].tolist()):
            point = ("", "") if math.isnan(x1) else (f"{(x1 + x2) / 2:.1f}", f"{(y1 + y2) / 2:.1f}")
            comment = "added in review" if math.isnan(x1) else ""
            yield scan.recording, index, *where, *point, *ranks(tally.species), "", number, "", "", comment, "", ""
            index += 1


def _taxon(name: str) -> tuple[str, str, str]:
    """Family, genus and species, as far as the name is written like them."""
    words = name.replace("_", " ").split()
    family = words.pop(0) if words and words[0].istitle() and words[0].endswith("idae") else ""
    if len(words) == 3 and words[0] == UNKNOWN and not family:
        words.pop(0)
    is_binomial = len(words) >= 2 and words[1].islower() and (len(words) == 2 or family)
    if (is_binomial or (family and len(words) == 1)) and words[0].istitle():
        return family, words[0], " ".join(words[1:])
    return (family, "", " ".join(words)) if family else ("", "", name)


def _ranks(name: str) -> tuple[str, str, str]:
    """CheckEM drops a row with a blank rank."""
    family, genus, species = _taxon(name)
    return family or UNKNOWN, genus or UNKNOWN, species or UNKNOWN


def _when(scan: Scan, sample: int | None) -> tuple[str, Any]:
    if sample is None:
        return "", ""
    frame, time_s, *_ = scan.samples[sample].tolist()
    return _seconds(scan, time_s), frame


def _seconds(scan: Scan, time_s: float) -> str:
    return f"{time_s:.3f}" if scan.is_timed else ""


_POINTS = (
    "OpCode PointIndex Filename Frame Time Period PeriodTime ImageCol ImageRow Family Genus Species Code Number "
    "Stage Activity Comment Attribute9 Attribute10"
)


def tables_of(campaign: str) -> dict[str, Table]:
    """By the name of its file."""
    return {
        "maxn.csv": Table("recording species maxn time_s frame mean_count first_seen_s", _maxn, carries=True),
        "videos.csv": Table(
            "video status frames_decoded frames_missing duration_s fps recording start_s first_frame gaps", _videos
        ),
        "recordings.csv": Table(
            "recording status videos duration_s frames_sampled first_sample_s last_sample_s counts_reviewed note "
            "start_s minutes counted_s lost_s black_s blown_out_s",
            _recordings,
            carries=True,
        ),
        "left_out.csv": Table("recording start_s end_s cause", _left_out),
        "detections.csv": Table("recording species time_s frame track x1 y1 x2 y2 score", _detections),
        "tracks.csv": Table("recording species track first_s first_frame last_s last_frame boxes mean_score", _tracks),
        "activity.csv": Table("recording species time_s frame count", _activity),
        "eventmeasure_Points.txt": Table(_POINTS, partial(_points, _taxon), "\t"),
        f"{campaign}_Points.txt": Table(_POINTS, partial(_points, _ranks), "\t"),
        f"{campaign}_Count.csv": Table("sample family genus species count", _count),
        f"{campaign}_Metadata.csv": Table("sample successful_count", _metadata, carries=True),
    }


def with_columns(table: Table, rows: Rows, columns: Sequence[tuple[str, str]]) -> Rows:
    """The user's own `successful_count` stands, unless there is no count."""
    carried = dict(columns if table.carries else ())
    judged = next((heading for heading in carried if _is_judgement(table, heading)), None)
    verdict = carried.pop(judged) if judged else ""
    for row in rows:
        yield (*row[:-1], verdict if verdict and row[-1] == "Yes" else row[-1], *carried.values())


def header_of(table: Table, columns: Sequence[tuple[str, str]]) -> list[str]:
    """A column of the sheet that has the name of one of ours gets `sheet_` in front."""
    own = table.header.split()
    carried = [heading for heading, _ in columns if table.carries and not _is_judgement(table, heading)]
    return own + [f"sheet_{heading}" if heading.casefold() in own else heading for heading in carried]


def _is_judgement(table: Table, heading: str) -> bool:
    return table.rows is _metadata and heading.casefold() == "successful_count"
