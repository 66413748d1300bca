"""The tables that `uod eval` writes."""

from __future__ import annotations

from pathlib import Path
from typing import Mapping, Sequence

from uod_plugin.common.tables import write_csv
from uod_plugin.evaluate.metrics import METRICS, Counts, Row


def write_scores(path: Path, rows_of: Mapping[str, Sequence[Row]], *, counts: bool = True) -> None:
    """Each model's rows. A figure that is not defined is an empty cell."""
    bounds = [f"{name}_{end}" for name in METRICS for end in ("low", "high")]
    table: list[list[object]] = [["group", "class", *METRICS, "model", *(Counts._fields if counts else ()), *bounds]]
    for model, rows in rows_of.items():
        for row in rows:
            estimates = [row.metrics[name] for name in METRICS]
            values = (_cell(estimate.value) for estimate in estimates)
            ends = (_cell(end) for estimate in estimates for end in (estimate.low, estimate.high))
            table.append([row.group, row.class_name, *values, model, *(row.counts if counts else ()), *ends])
    write_csv(path, table)


def _cell(value: float | None) -> str:
    return "" if value is None else f"{value:.5f}"
