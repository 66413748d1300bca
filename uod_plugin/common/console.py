"""Lines and tables for a terminal or a log. Whatever a user's text holds, it is shown as text."""

from __future__ import annotations

import io
import sys
from typing import Iterable, Sequence

from uod_plugin.common.text import printable


def tolerate_any_encoding() -> None:
    """Have characters that the output's encoding lacks written as escapes, as Python does for standard error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def say(line: str = "", err: bool = False) -> None:
    print(printable(line), file=sys.stderr if err else sys.stdout, flush=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> None:
    """The first `left` columns are aligned to the left. No cell is wrapped or cut, so a log keeps one line a row."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for index, title in enumerate(header):
        table.add_column(Text(printable(title)), justify="left" if index < left else "right", no_wrap=True)
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    Console(width=10_000).print(table)
