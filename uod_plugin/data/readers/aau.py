"""The CSV of Aalborg University's bounding box annotator: a header, then one box a row."""

from __future__ import annotations

import re
from collections import defaultdict
from pathlib import Path

from uod_plugin.common.errors import UodError
from uod_plugin.common.tables import check_pixels, first_rows, read_rows
from uod_plugin.data.annotations import Annotation, Box, Labels

_COLUMNS = (
    "Filename",
    "Annotation tag",
    "Upper left corner X",
    "Upper left corner Y",
    "Lower right corner X",
    "Lower right corner Y",
)


def read_aau(path: Path) -> Labels:
    _header(path, first_rows(path, len(_COLUMNS)))  # a large table of something else is not read
    rows = read_rows(path, len(_COLUMNS))
    start, columns = _header(path, rows)
    header = rows[start][1]
    # Joined files repeat the header.
    records = [(line, cells) for line, cells in rows[start + 1 :] if cells != header and not cells[0].startswith("#")]
    check_pixels(path, ((line, [cells[i] for i in columns[2:] if i < len(cells)]) for line, cells in records))
    boxes = defaultdict(list)
    for line, cells in records:
        image, name, *corners = (cells[index] if index < len(cells) else "" for index in columns)
        if any(cells[len(header) :]):
            boxes[image].append(Box.faulty(str(line), "has more cells than the header"))
        else:
            # A row with a file name alone marks an empty image.
            boxes[image] += [Box.from_text(name, corners, str(line))] if name or any(corners) else []
    return Labels((), [Annotation(path, (image,), tuple(found)) for image, found in boxes.items()])


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


def _header(path: Path, rows: list[tuple[int, list[str]]]) -> tuple[int, list[int]]:
    """The header's position among the rows, below any title, and the position of each column."""
    for position, (line, cells) in enumerate(rows[:50]):
        headings = [_plain(cell) for cell in cells]
        missing = [column for column in _COLUMNS if _plain(column) not in headings]
        if not missing:
            return position, [headings.index(_plain(column)) for column in _COLUMNS]
        if len(missing) <= len(_COLUMNS) // 2:
            raise UodError(f"{path}:{line}: the AAU header lacks a column: {missing[0]!r}")
    raise UodError(f"{path}: is not an AAU CSV: it has no header with {', '.join(_COLUMNS[:3])}, ...")
