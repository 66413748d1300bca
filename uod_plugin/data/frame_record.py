"""`frames.csv`, which lies beside a dataset's YAML and gives each image's clip, number and time."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path, PurePosixPath
from typing import Iterable, Mapping, NamedTuple

from uod_plugin.common.errors import UodError
from uod_plugin.common.tables import first_rows, read_rows, write_csv
from uod_plugin.common.text import number

RECORD = "frames.csv"
_COLUMNS = ("image", "clip", "frame", "time_s", "source")
_DIGIT_GROUPING = re.compile(r"[.,\s](?=\d{3}(?!\d))")
_LEVELS = 4  # of folders from an image up to its record


class Origin(NamedTuple):
    """Where an image comes from. A lone photo has no number, and a clip of its own."""

    clip: str
    number: int | None = None
    time_s: float | None = None
    is_known: bool = False  # from the video itself or from the user, and not from a name


def write_record(root: Path, origins: Mapping[Path, Origin]) -> None:
    """`origins` are those of images below `root`."""
    lengths = Counter(origin.clip for origin in origins.values())
    rows = [
        (
            "/".join(image.parts[len(root.parts) :]),
            clip if frame is not None or lengths[clip] > 1 else "",
            frame,
            None if time_s is None else f"{time_s:.6f}",
            "video" if is_known else "name",
        )
        for image, (clip, frame, time_s, is_known) in origins.items()
    ]
    write_csv(root / RECORD, [_COLUMNS, *rows])


def recorded(images: Iterable[Path]) -> dict[Path, tuple[Path, Origin]]:
    """For each image that a record lists, that record's folder and what it says."""
    records: dict[Path, dict[str, Origin]] = {}
    nearest: dict[Path, Path | None] = {}
    found = {}
    for image in images:
        folder = image.parent
        if folder not in nearest:
            above = (folder, *folder.absolute().parents)[:_LEVELS]
            records.update({root: _read(root / RECORD) for root in above if root not in records})
            nearest[folder] = next(filter(records.get, above), None)
        root = nearest[folder]
        # The name alone still finds an image that was moved to another split.
        origin = root and (records[root].get(f"{folder.name}/{image.name}") or records[root].get(image.name))
        if root and origin:
            found[image] = root, origin
    return found


def _read(file: Path) -> dict[str, Origin]:
    """By folder and name, and by name where that is unique. Another program's frames.csv gives nothing."""
    head = [
        (line, [cell.lower().replace(" ", "_") for cell in cells])
        for line, cells in (first_rows(file, 2) if file.is_file() else ())
    ]
    start, header = next(((line, cells) for line, cells in head if {"image", "clip"} <= set(cells)), (0, []))
    rows = [(line, dict(zip(header, cells))) for line, cells in (read_rows(file, 2) if header else ()) if line > start]
    paths = [PurePosixPath(row.get("image", "").replace("\\", "/")) for _, row in rows]
    namesakes = Counter(path.name for path in paths)
    origins = {}
    for (line, row), path in zip(rows, paths):
        clip = " ".join(row.get("clip", "").split())
        try:
            frame = int(number(_DIGIT_GROUPING.sub("", row["frame"]))) if clip and row.get("frame") else None
            time_s = number(row["time_s"]) if row.get("time_s") else None
        except ValueError as error:
            raise UodError(f"{file}:{line}: {error}; correct it, or delete the file") from None
        origin = Origin(clip or str(path), frame, time_s, bool(clip) and row.get("source", "").lower() != "name")
        origins[path.name if namesakes[path.name] == 1 else f"{path.parent.name}/{path.name}"] = origin
    return origins
