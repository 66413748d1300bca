"""What `--by` means: the group of each image."""

from __future__ import annotations

import re
import unicodedata
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Sequence

from uod_plugin.common.errors import UodError
from uod_plugin.common.tables import read_rows
from uod_plugin.common.text import quoted
from uod_plugin.data.annotations import class_name
from uod_plugin.data.clips import frames_of
from uod_plugin.data.folders import common_root
from uod_plugin.data.image_index import stem_of

TABLE = re.compile(r"(?P<file>.*\.[ct]sv)(?::(?P<column>[^/\\]+))?", re.IGNORECASE)
_IMAGE_HEADINGS = ("image", "image name", "file", "filename", "file name", "path", "name", "frame", "clip", "video")
_GROUP_HEADINGS = ("site", "dive", "clip", "video", "recording", "deployment", "station", "location", "transect")
_MOMENT = re.compile(r"(date ?)?time|frame")


class _Table(NamedTuple):
    file: Path
    heading: str  # of the groups' column, or its number
    rows: Sequence[tuple[int, str, str]]  # the line, the image or clip, and its group


def groups_of(images: Sequence[Path], by: str) -> list[str]:
    """Name each image's group. `by` is `clip`, `frame`, a CSV of images or clips and their groups, or a pattern."""
    if by == "clip":
        return [frame.clip for frame in frames_of(images)]
    if by == "frame":
        return [str(image) for image in images]
    return _by_table(images, _read_table(by)) if TABLE.fullmatch(by) else _by_pattern(images, by)


def column_of(by: str) -> str | None:
    """In words, the column that gives the groups, if `by` is a table."""
    table = _read_table(by) if TABLE.fullmatch(by) else None
    return table and f"the column {table.heading} of {table.file}"


def _relative(images: Sequence[Path]) -> list[tuple[str, ...]]:
    depth = len(common_root({image.parent for image in images}).parts)
    return [image.parts[depth:] for image in images]


def _by_pattern(images: Sequence[Path], pattern: str) -> list[str]:
    """The pattern's first group, or else all that it matches, in the file name or else in the path."""
    try:
        compiled = re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise UodError(f"--by {quoted(pattern)} is not a regular expression: {error}") from None
    groups = []
    for image, parts in zip(images, _relative(images)):
        match = compiled.search(image.name) or compiled.search("/".join(parts))
        group = match and match[1 if compiled.groups else 0]
        if not group:
            raise UodError(f"{image}: --by {quoted(pattern)} does not match it; use clip, frame, a pattern or a CSV")
        groups.append(group)
    return groups


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", class_name(text)).lower()


def _key(written: str) -> str:
    folder, slash, _ = written.replace("\\", "/").rpartition("/")
    return _plain(folder + slash + stem_of(written))


def _read_table(by: str) -> _Table:
    """`by` is `groups.csv` or `groups.csv:COLUMN`. A table with a choice of columns is never guessed at."""
    match = TABLE.fullmatch(by)
    assert match
    file, wanted = Path(match["file"]), _heading(match["column"] or "group")
    rows = [(line, cells) for line, cells in read_rows(file, 2) if sum(map(bool, cells)) >= 2]
    known = {wanted, *_IMAGE_HEADINGS, *_GROUP_HEADINGS}
    start = next((at for at, (_, cells) in enumerate(rows[:10]) if known & set(map(_heading, cells))), None)
    header = [] if start is None else list(map(_heading, rows[start][1]))
    rows = rows if start is None else rows[start + 1 :]
    used = sorted({column for _, cells in [(0, header), *rows] for column, cell in enumerate(cells) if cell})
    keys = [header.index(name) for name in _IMAGE_HEADINGS if name in header and name != wanted]
    key = next(chain(keys, (column for column in used if header[column : column + 1] != [wanted])), 0)
    others = [(column, "".join(header[column : column + 1])) for column in used if column != key]
    choices = [column for column, name in others if name == wanted]
    if not choices and not match["column"]:
        choices = [column for column, name in others if name in _GROUP_HEADINGS]
        choices = choices or [column for column, name in others if len(others) > 1 or not _MOMENT.match(name)]
    if len(choices) != 1:
        headings = ", ".join(quoted(name) for name in header if name) or "not headed"
        raise UodError(f"{file}: which column holds the groups? Its columns are {headings}; use --by {file}:COLUMN")
    [column] = choices
    cells = [(line, row[key], row[column]) for line, row in rows if max(key, column) < len(row) and row[column]]
    return _Table(file, quoted(header[column]) if header[column:] else str(column + 1), cells)


def _heading(cell: str) -> str:
    return _plain(cell.replace("_", " "))


def _by_table(images: Sequence[Path], table: _Table) -> list[str]:
    named: dict[str, str] = {}
    spelling: dict[str, str] = {}  # "Reef A" and "reef a" are one site
    for line, written, group in table.rows:
        key, group = _key(written), spelling.setdefault(_plain(group).rstrip("."), group)
        if named.setdefault(key, group) != group:
            raise UodError(
                f"{table.file}:{line}: {quoted(key)} is in two groups, {quoted(named[key])} and {quoted(group)}"
            )
    groups = []
    for image, frame in zip(images, frames_of(images)):
        tails = (_key("/".join(image.parts[start:])) for start in range(1, len(image.parts)))
        key = next((key for key in chain([_key(str(image))], tails, [_plain(frame.clip)]) if key in named), "")
        if not key:
            raise UodError(
                f"{table.file}: has no group for the image {quoted(image.name)} or its clip {quoted(frame.clip)}"
            )
        groups.append(named[key])
    return groups
