"""The rows that one recording adds to each table."""

from __future__ import annotations

from typing import Any, Callable, Iterator, NamedTuple, Sequence

from uod_plugin.survey.counts import Counts
from uod_plugin.survey.scan import Scan
from uod_plugin.survey.settings import Settings

Rows = Iterator[Sequence[Any]]


class Table(NamedTuple):
    header: str
    rows: Callable[[Counts, Settings], Rows]
    separator: str = ","


def caveat(scan: Scan, settings: Settings) -> str:
    """Why a recording has no counts, or why they are not like the others', apart from damage."""
    if not len(scan.samples):
        return "" if scan.status == "unreadable" else "has no frame in the stretch to count, and so no counts"
    if len(scan.samples) == 1:
        return "only one frame was sampled, so no other could confirm its boxes"
    if settings.minutes and scan.duration_s < settings.end_s - 1 / scan.fps:
        return f"ends after {(scan.duration_s - settings.start_s) / 60:.2f} of the {settings.minutes:g} minutes"
    return ""


def _maxn(counts: Counts, _settings: Settings) -> Rows:
    scan = counts.scan
    for tally in counts.tallies:
        mean = "" if tally.mean_count is None else f"{tally.mean_count:.6g}"
        names = scan.recording, tally.species
        yield *names, tally.maxn, *_when(scan, tally.peak), mean, _when(scan, tally.first)[0]


def _videos(counts: Counts, _settings: Settings) -> Rows:
    for file in counts.scan.accounts:
        frames = (file.frames_missing, f"{file.duration_s:.3f}", f"{file.fps:.6g}") if file.frames_decoded else [""] * 3
        place = counts.scan.recording, f"{file.start_s:.3f}", file.first_frame
        yield file.video, file.status, file.frames_decoded, *frames, *place, file.gaps


def _recordings(counts: Counts, settings: Settings) -> Rows:
    scan = counts.scan
    ends = [_when(scan, at if len(scan.samples) else None)[0] for at in (0, -1)]
    reviewed = sum(tally.is_reviewed for tally in counts.tallies)
    effort = f"{scan.duration_s:.3f}", len(scan.samples), *ends
    yield scan.recording, scan.status, len(scan.accounts), *effort, reviewed, caveat(scan, settings)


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
            yield recording, species, f"{time_s:.3f}", frame, number


def _points(counts: Counts, settings: Settings) -> Rows:
    """As an analyst marks them: a point on each animal in its species' MaxN frame."""
    scan, index = counts.scan, 0
    sample_of = scan.sample_of
    for tally in counts.tallies:
        boxes = scan.boxes[tally.rows[sample_of[tally.rows] == tally.peak]].tolist()
        points = [(f"{(x1 + x2) / 2:.1f}", f"{(y1 + y2) / 2:.1f}", 1, "") for x1, y1, x2, y2, *_ in boxes]
        if tally.maxn > len(points):
            points.append(("", "", tally.maxn - len(points), "added in review"))
        where: Sequence[Any] = ("", "", "", 1, "")
        if tally.peak is not None:
            file, (frame, time_s, *_) = scan.account_of(tally.peak), scan.samples[tally.peak].tolist()
            name, since_s = file.video.rpartition("/")[2], max(time_s - settings.start_s, 0)
            where = name, frame - file.first_frame, f"{time_s / 60:.5f}", 1, f"{since_s / 60:.5f}"
        for column, row, number, comment in points:
            taxon = _taxon(tally.species)
            yield scan.recording, index, *where, column, row, *taxon, "", number, "", "", comment, "", ""
            index += 1


def _taxon(name: str) -> tuple[str, str, str]:
    """Family, genus and species, as far as the name is written like them."""
    words = name.replace("_", " ").split()
    family = words.pop(0) if words and words[0].istitle() and words[0].endswith("idae") else ""
    if len(words) == 2 and words[0].istitle() and words[1].islower():
        return family, words[0], words[1]
    return (family, "", " ".join(words)) if family else ("", "", name)


def _when(scan: Scan, sample: int | None) -> tuple[str, Any]:
    if sample is None:
        return "", ""
    frame, time_s, *_ = scan.samples[sample].tolist()
    return f"{time_s:.3f}", frame


TABLES = {
    "maxn.csv": Table("recording species maxn time_s frame mean_count first_seen_s", _maxn),
    "videos.csv": Table(
        "video status frames_decoded frames_missing duration_s fps recording start_s first_frame gaps", _videos
    ),
    "recordings.csv": Table(
        "recording status videos duration_s frames_sampled first_sample_s last_sample_s counts_reviewed note",
        _recordings,
    ),
    "detections.csv": Table("recording species time_s frame track x1 y1 x2 y2 score", _detections),
    "tracks.csv": Table("recording species track first_s first_frame last_s last_frame boxes mean_score", _tracks),
    "activity.csv": Table("recording species time_s frame count", _activity),
    "eventmeasure_Points.txt": Table(
        "OpCode PointIndex Filename Frame Time Period PeriodTime ImageCol ImageRow Family Genus Species Code Number "
        "Stage Activity Comment Attribute9 Attribute10",
        _points,
        "\t",
    ),
}
