"""CSV files as spreadsheets save them."""

from __future__ import annotations

import csv
import io
import itertools
import re
from pathlib import Path
from typing import Iterable, Iterator

from uod_plugin.common.errors import UodError
from uod_plugin.common.text import quoted, read_text

_GROUPED = re.compile(r"[1-9][.,]\d{3}")


def read_rows(path: Path, least_columns: int) -> list[tuple[int, list[str]]]:
    """The rows that are not blank, with their line numbers and trimmed cells.

    The separator is the one that gives the most rows of `least_columns` cells or more.
    """
    text = read_text(path, limit_mib=1024)
    head = [line for line in itertools.islice(io.StringIO(text[:200_000]), 200) if not line.startswith("#")]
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
