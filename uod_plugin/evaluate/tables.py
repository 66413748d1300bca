"""The tables that `uod eval` writes."""

from __future__ import annotations

import csv
from pathlib import Path
from typing import Mapping, Sequence

from uod_plugin.common.tables import as_text
from uod_plugin.evaluate.metrics import METRICS, Counts, Row


def write_rows(path: Path, rows_of: Mapping[str, Sequence[Row]], *, counts: bool = True) -> None:
    """Each model's rows. A figure that is not defined is an empty cell."""
    bounds = [f"{name}_{end}" for name in METRICS for end in ("low", "high")]
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["group", "class", *METRICS, "model", *(Counts._fields if counts else ()), *bounds])
        for model, rows in rows_of.items():
            for row in rows:
                estimates = [row.metrics[name] for name in METRICS]
                writer.writerow(
                    [
                        as_text(row.group),
                        as_text(row.class_name),
                        *(_cell(estimate.value) for estimate in estimates),
                        as_text(model),
                        *(row.counts if counts else ()),
                        *(_cell(end) for estimate in estimates for end in (estimate.low, estimate.high)),
                    ]
                )


def _cell(value: float | None) -> str:
    return "" if value is None else f"{value:.5f}"
