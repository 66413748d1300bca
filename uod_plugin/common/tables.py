"""CSV files: read as spreadsheets save them, and written so that a spreadsheet runs no cell."""

from __future__ import annotations

import csv
import io
import itertools
import re
from pathlib import Path
from typing import IO, Iterable, Iterator, Sequence

from uod_plugin.common.errors import UodError
from uod_plugin.common.files import atomic_file
from uod_plugin.common.text import quoted, read_text

_HEAD = 100_000  # characters
_GROUPED = re.compile(r"[1-9][.,]\d{3}")
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")
_TITLE_ROWS, MOST_COLUMNS = 50, 1000
_NEGATIVE = re.compile(r"-\d+(\.\d+)?(e[-+]?\d+)?")


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running the cell as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) and not _NEGATIVE.fullmatch(cell) else cell


def open_csv(path: Path, encoding: str = "utf-8") -> IO[str]:
    """For `write_rows`. A file name that is not valid Unicode is written with escapes."""
    return path.open("w", encoding=encoding, errors="backslashreplace", newline="")


def write_rows(stream: IO[str], rows: Iterable[Iterable[object]], separator: str = ",") -> None:
    """Every string goes through `as_text`, and None is an empty cell."""
    cells = ([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(stream, delimiter=separator, lineterminator="\n").writerows(cells)


def write_csv(path: Path, rows: Iterable[Iterable[object]], encoding: str = "utf-8") -> None:
    """A whole table, header first, written atomically."""
    with atomic_file(path) as draft, open_csv(draft, encoding) as stream:
        write_rows(stream, rows)


def read_rows(path: Path, least_columns: int) -> list[tuple[int, list[str]]]:
    """The rows that are not blank, with their line numbers and trimmed cells.

    The separator is the one that gives the most rows of `least_columns` cells or more.
    """
    return _table(path, read_text(path, limit_mib=1024), least_columns)


def first_rows(path: Path, least_columns: int) -> list[tuple[int, list[str]]]:
    """The start of `read_rows`, to recognise a table by without reading all of it."""
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        return _table(path, stream.read(_HEAD), least_columns)


def read_records(
    path: Path, required: Sequence[Sequence[str]], kind: str, limit_mib: int
) -> list[tuple[int, dict[str, str]]]:
    """The rows of a table that a person keeps, by heading, each with its line. A cell may hold line breaks.

    The header is the first row with one of each group of `required` headings, in any letter case. Where commas do
    not part the cells, a decimal comma becomes a point.
    """
    text = read_text(path, limit_mib)
    for separator in sorted(",;\t|", key=text[:_HEAD].count, reverse=True):
        rows = _records(path, text, separator)
        for line, header in itertools.islice(rows, _TITLE_ROWS):
            keys = [heading.casefold() for heading in header if heading]
            if all(not set(group).isdisjoint(keys) for group in required):
                if len(set(keys)) < len(keys) or len(keys) > MOST_COLUMNS:
                    raise UodError(
                        f"{path}:{line}: two columns have the same heading, or there are over {MOST_COLUMNS}"
                    )
                return [(line, _record(f"{path}:{line}", header, cells, separator)) for line, cells in rows]
    columns = ", ".join(" or ".join(group) for group in required)
    raise UodError(f"{path}: is not {kind}: it lacks the columns {columns}")


def _records(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader, line = csv.reader(io.StringIO(f"{text}\n\n"), delimiter=separator, skipinitialspace=True), 1
    try:
        for cells in reader:
            if cells and cells[-1].endswith("\n\n") and reader.line_num > text.count("\n") + 1:
                raise csv.Error("a quote is not closed")
            if any(cell.strip() for cell in cells):
                yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise UodError(f"{path}:{line}: is not valid CSV: {error}") from None


def _record(place: str, header: list[str], cells: list[str], separator: str) -> dict[str, str]:
    if any(cells[len(header) :]):
        raise UodError(f"{place}: has {len(cells)} cells under a header of {len(header)}")
    if separator != ",":
        cells = [
            cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) and not _GROUPED.fullmatch(cell) else cell
            for cell in cells
        ]
    return {heading: cell for heading, cell in itertools.zip_longest(header, cells, fillvalue="") if heading}


def _table(path: Path, text: str, least_columns: int) -> list[tuple[int, list[str]]]:
    head = [line for line in itertools.islice(io.StringIO(text[:_HEAD]), 200) if not line.startswith("#")]
    try:
        separator = max("\t;,|", key=lambda mark: sum(len(row) >= least_columns for _, row in _rows(head, mark)))
        return list(_rows(io.StringIO(text), separator))
    except csv.Error as error:
        raise UodError(f"{path}: is not valid CSV: {error}") from None


def _rows(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    # No cell of these formats holds a line break, so an unclosed quote spoils one row and not the rest of the file.
    for line, text in enumerate(lines, start=1):
        cells = [cell.strip() for cell in next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])]
        if any(cells):
            yield line, cells


def check_pixels(path: Path, rows: Iterable[tuple[int, list[str]]]) -> None:
    """Refuse coordinates whose only fractions look like 1,234, which a spreadsheet may have made of 1234."""
    fractions = [(line, cell) for line, cells in rows for cell in cells if "," in cell or "." in cell]
    grouped = [(line, cell) for line, cell in fractions if _GROUPED.fullmatch(cell)]
    marks = {cell[1] for _, cell in grouped}
    for mark in marks:
        if all(_GROUPED.fullmatch(cell) for _, cell in fractions if mark in cell):
            line, cell = next((line, cell) for line, cell in grouped if mark in cell)
            raise UodError(
                f"{path}:{line}: a number may be thousands or a fraction: {quoted(cell)}; "
                "save the file without digit grouping"
            )
