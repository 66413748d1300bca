"""The deployment sheet: a row for each recording, with its footage, its window and whatever else the user keeps."""

from __future__ import annotations

import glob
import os
import re
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import compress
from pathlib import Path
from typing import Iterator, Mapping, Sequence

from uod_plugin.common.errors import UodError
from uod_plugin.common.tables import read_records
from uod_plugin.common.text import printable, quoted
from uod_plugin.data.folders import is_image
from uod_plugin.survey.cameras import are_right, chapter_of, counter_of, is_preview
from uod_plugin.survey.footage import stated_duration_s
from uod_plugin.survey.recordings import (
    Recording,
    Video,
    chapters_of,
    files_below,
    name_below,
    natural,
    photos_in_order,
    video_at,
)
from uod_plugin.survey.settings import Settings, in_words, minutes_in, seconds_in
from uod_plugin.video import is_video

NAMES, OWN = ("sample", "opcode"), ("sample", "opcode", "path", "start", "minutes")
MOST_ROWS, MOST_FAULTS, MOST_NAMES = 20_000, 10, 5
_CAMERA = re.compile(r"(?<![a-z])(?:cam(?:era)?[-_ ]?\w|port|starboard|stbd)(?![a-z])", re.IGNORECASE)
_MISSPELT = re.compile(r"start\W*(?:_?(?:s|secs?|seconds)\)?)|mins?|minute")
_UNTIMED = (".ts", ".m2t", ".m2ts", ".mts", ".mpg", ".mpeg", ".vob", ".mod")  # joined, they state too short a length


def read_sheet(path: Path, settings: Settings) -> tuple[list[Recording], list[str]]:
    """The recordings in the sheet's order, and notes. Its faults are one error, which names their rows."""
    folder = Path(os.path.abspath(path)).parent
    rows = read_records(path, [NAMES, ("path",)], "a deployment sheet", limit_mib=16)
    if not 0 < len(rows) <= MOST_ROWS:
        raise UodError(f"{path}: has {len(rows)} rows under its header, and must have from 1 to {MOST_ROWS}")
    for heading in rows[0][1]:
        if _MISSPELT.fullmatch(heading.casefold()):
            raise UodError(f"{path}: the column {quoted(heading)} would be ignored; call it start or minutes")
    recordings, faults = [], []
    notes: list[str] = []
    lines: dict[object, int] = {}
    taken: set[Path] = set()
    for line, row in rows:
        try:
            recording, passed_over = _recording(row, folder)
            _check_window(recording, recording.within(settings))
            footage = tuple(os.path.realpath(video.path) for video in recording.videos), recording.within(settings)
            for key, what in ((recording.name.casefold(), "name"), (footage, "footage and window")):
                if lines.setdefault(key, line) != line:
                    raise ValueError(f"{quoted(recording.name)} has the same {what} as row {lines[key]}")
        except ValueError as error:
            faults.append(f"{path}:{line}: {error}")
            if len(faults) >= MOST_FAULTS:
                break
            continue
        recordings.append(recording)
        taken.update(passed_over, (video.path for video in recording.videos))
        notes += _remarks(recording, passed_over)
    if faults:
        raise UodError("; ".join(faults))
    return recordings, notes + list(_unnamed(taken, folder))


def _recording(row: Mapping[str, str], folder: Path) -> tuple[Recording, list[Path]]:
    """With the files of its right camera, which are not counted."""
    own = {heading.casefold(): cell for heading, cell in row.items()}
    names = {" ".join(own[heading].split()) for heading in NAMES if own.get(heading)}
    if len(names) != 1:
        raise ValueError("its sample and its opcode differ; keep one of the columns" if names else "has no sample")
    start_s = seconds_in(own["start"], "start") if own.get("start") else None
    minutes = minutes_in(own["minutes"]) if own.get("minutes") else None
    columns = tuple((heading, cell) for heading, cell in row.items() if heading.casefold() not in OWN)
    videos, passed_over = _footage(own["path"], folder)
    return Recording(printable(names.pop()), videos, start_s, minutes, columns), passed_over


def _footage(written: str, folder: Path) -> tuple[tuple[Video, ...], list[Path]]:
    if not written:
        raise ValueError("has no path")
    files = _files(written, folder)
    videos = [file for file in files if is_video(file) and not is_preview(file)]
    if len(files) == 1 and not is_image(files[0]) and not is_preview(files[0]) and (folder / written).is_file():
        videos = files  # named outright, whatever its suffix
    found = videos or list(filter(is_image, files))
    if not found:
        raise ValueError(f"the path {quoted(written)} holds no videos or photos")
    root = Path(os.path.commonpath([file.parent for file in found]))
    right = list(compress(found, are_right([name_below(file, root) for file in found])))
    found = sorted(set(found) - set(right))
    cameras = {tuple(_CAMERA.findall(name_below(file, root).casefold())) for file in found}
    if len(cameras) > 1 or (videos and len({file.name for file in found}) < len(found)):
        raise ValueError(f"the path {quoted(written)} seems to hold several cameras' footage; name one camera's")
    if not videos:
        return photos_in_order(found, folder), right
    recordings = sorted(chapters_of(found)[0], key=lambda chapters: natural(str(chapters[0])))
    return tuple(video_at(file, folder) for chapters in recordings for file in chapters), right


def _files(written: str, folder: Path) -> list[Path]:
    """A name that exists is taken as it stands, though it may hold [ or *."""
    pattern = written.replace("\\", "/")  # a sheet from Windows
    paths = [folder / text for text in (written, pattern) if os.path.exists(folder / text)][:1]
    paths = paths or list(map(Path, glob.glob(os.path.join(glob.escape(str(folder)), pattern), recursive=True)))
    if not paths:
        raise ValueError(f"the path {quoted(written)} matches nothing in {folder}")
    paths = [Path(os.path.abspath(path)) for path in paths]
    return sorted({file for path in paths for file in (files_below(path) if path.is_dir() else [path])})


def _check_window(recording: Recording, window: Settings) -> None:
    if not window.start_s and not window.minutes:
        return
    if recording.is_photos and recording.videos[0].taken_s is None:
        raise ValueError("neither EXIF nor their names time its photos, so it can have no start or minutes")
    if not window.start_s or any(video.path.suffix.lower() in _UNTIMED for video in recording.videos):
        return
    duration_s = stated_duration_s(recording, enough_s=window.start_s)
    if duration_s is not None and duration_s < window.start_s + (0 if recording.is_photos else 1e-6):
        cause = f"it starts at {in_words(window.start_s)}, but its footage lasts {in_words(duration_s)}"
        raise ValueError(f"{cause}; note that 1:30 is 90 s, and that a spreadsheet may save that as 1:30:00")


def _remarks(recording: Recording, right: Sequence[Path]) -> Iterator[str]:
    if right:
        yield f"{recording.name}: is counted on its left camera, without {_listed(right)} in {right[0].parent}"
    clips = {chapter_of(video.path).key for video in recording.videos} - {video.path for video in recording.videos}
    if len(clips) > 1:
        yield f"{recording.name}: joins {len(clips)} recordings end to end; check that one camera made them"
    counters = [counter_of(video.path) for video in recording.videos]
    for video, before, after in zip(recording.videos[1:], counters, counters[1:]):
        if before and after and before[0] == after[0] and after[1] > before[1] + 1 and not recording.is_photos:
            yield f"{recording.name}: the numbers jump before {video.name}; if a chapter is lost, later times are early"


def _unnamed(taken: set[Path], folder: Path) -> Iterator[str]:
    """Looks below the sheet, and beside the footage that lies elsewhere."""
    known = set(map(os.path.realpath, taken))
    roots = {file.parent for file in taken if folder not in file.parents}
    roots |= {above for above, count in Counter(root.parent for root in roots).items() if count > 1 and above.name}
    roots |= {folder for file in taken if folder in file.parents}
    roots = {root for root in roots if roots.isdisjoint(root.parents)}
    left = defaultdict(list)
    for root in sorted(roots):
        with suppress(PermissionError):  # a folder that no row names is no reason to stop
            for file in filter(is_video, files_below(root)):
                if not is_preview(file) and os.path.realpath(file) not in known:
                    left[file.parent].append(file)
    for place, files in left.items():
        yield f"{place}: no row of the sheet names {_listed(files)}"


def _listed(files: Sequence[Path]) -> str:
    more = f" and {len(files) - MOST_NAMES} more" if files[MOST_NAMES:] else ""
    return ", ".join(file.name for file in files[:MOST_NAMES]) + more
