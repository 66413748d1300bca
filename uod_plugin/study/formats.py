"""A table as Markdown, LaTeX or CSV. Whatever a label holds, it stays text."""

from __future__ import annotations

import io
import re
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Iterable, Sequence, Union

from uod_plugin.common.tables import write_rows
from uod_plugin.common.text import printable

_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # after `\\` they would be its arguments
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
}


@dataclass(frozen=True)
class Figure:
    """A number, perhaps with its standard deviation over the seeds."""

    value: float
    style: str = ".3f"
    spread: float | None = None

    def __str__(self) -> str:
        return " ± ".join(format(number, self.style) for number in (self.value, self.spread) if number is not None)


Cell = Union[str, int, Figure, None]


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]


def over_seeds(values: Iterable[float | None], style: str = ".3f") -> Figure | None:
    known = [value for value in values if value is not None]
    return Figure(fmean(known), style, stdev(known) if known[1:] else None) if known else None


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def as_markdown(table: Table) -> str:
    header, *rows = ([markdown_text(cell) for cell in row] for row in shown(table))
    lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)]
    return "\n".join([markdown_text(table.caption), "", *lines]) + "\n"


def as_latex(table: Table) -> str:
    """It needs graphicx, to shrink to the width of the page."""
    header, *rows = (" & ".join(map(_latex_text, row)) + r" \\" for row in shown(table))
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_latex_text(table.caption)}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{'l' * len(table.header)}}}",
        *(r"\hline", header, r"\hline", *rows, r"\hline"),
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def as_csv(table: Table) -> str:
    """Figures are not rounded for show, and a spread has a column of its own."""
    columns = []
    for index, title in enumerate(table.header):
        cells = [row[index] for row in table.rows]
        columns.append([title, *(round(cell.value, 6) if isinstance(cell, Figure) else cell for cell in cells)])
        spreads = [cell.spread if isinstance(cell, Figure) else None for cell in cells]
        if any(spread is not None for spread in spreads):
            columns.append([f"{title} sd", *(spread and round(spread, 6) for spread in spreads)])
    text = io.StringIO()
    write_rows(text, zip(*columns))
    return text.getvalue()


def shown(table: Table) -> list[list[str]]:
    """The header and the rows, as text."""
    return [["" if cell is None else str(cell) for cell in row] for row in (table.header, *table.rows)]


def _latex_text(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in printable(text))
