"""`uod eval`: accuracy by group and class."""

# ruff: noqa: B008  (Typer takes its options as default values)

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, List, Optional, Sequence

import typer

from uod_plugin.common.console import print_table, say

if TYPE_CHECKING:
    from uod_plugin.evaluate.metrics import Estimate, Row

_MOST_ROWS = 30
_PLAIN = {"precision": "P", "recall": "R", "mean_iou": "IoU", "mdr": "MDR", "tda": "TDA", "count_error": "count error"}


def evaluate(
    models: List[str] = typer.Argument(..., help="Checkpoints, ONNX files, OpenVINO folders or engines."),
    data: str = typer.Option(..., metavar="DATA.yaml", help="The dataset."),
    out: Path = typer.Option(..., help="A new folder for the tables and the gallery."),
    split: str = typer.Option("val", help="train, val or test."),
    by: Optional[str] = typer.Option(None, help="Also score by group: clip, lighting, a pattern or groups.csv."),
    conf: Optional[float] = typer.Option(
        None, help="The score from which a box counts, for every figure but AP.", show_default="the model's"
    ),
    imgsz: Optional[int] = typer.Option(None, min=32, max=4096, help="The input's long side; by default the model's."),
    rect: Optional[bool] = typer.Option(
        None, "--rect/--square", help="Pad each image as prediction does, or to a square; by default as in `yolo val`."
    ),
    single_cls: bool = typer.Option(False, "--single-cls", help="Score boxes alone, whatever their class."),
    device: Optional[str] = typer.Option(None, help="As in `yolo`: cpu, 0, ..."),
    iou: Optional[float] = typer.Option(None, help="The most overlap between boxes; by default as in `yolo val`."),
    look_ahead: Optional[int] = typer.Option(
        None, help="Later frames in a motion model's background; 0 scores live use."
    ),
    no_motion: bool = typer.Option(False, "--no-motion", help="Give a motion model no background."),
    resamples: int = typer.Option(1000, help="Draws of the bootstrap over clips; 0 for no intervals."),
    seed: int = typer.Option(0, help="The bootstrap's seed."),
) -> None:
    """Score models by group and class, with confidence intervals and a gallery of the worst mistakes."""
    from uod_plugin.evaluate import evaluation
    from uod_plugin.evaluate.metrics import ALL

    result = evaluation.evaluate(
        models,
        data,
        out,
        split=split,
        by=by,
        conf=conf,
        imgsz=imgsz,
        rect=rect,
        single_cls=single_cls,
        device=device,
        iou=iou,
        look_ahead=look_ahead,
        motion=not no_motion,
        resamples=resamples,
        seed=seed,
    )
    for model, scores in result.scores.items():
        _print(model, [row for row in scores.rows if (row.class_name if by else row.group) == ALL])
    for model, rows in result.differences.items():
        _print(f"{model} minus {models[0]}", rows)
    for note in result.notes:
        say(f"note: {note}")
    say(f"Wrote {out / 'metrics.csv'}, and the gallery beside it.")


def _print(title: str, rows: Sequence[Row]) -> None:
    say(title)
    cells = (
        [row.group[:40], row.class_name[:40], row.counts.labels, _with_interval(row.metrics["map50"])]
        + [_figure(row.metrics[name].value) for name in ("map50_95", *_PLAIN)]
        for row in rows[:_MOST_ROWS]
    )
    print_table(["group", "class", "labels", "mAP50 (95%)", "mAP50-95", *_PLAIN.values()], cells, left=2)
    if rows[_MOST_ROWS:]:
        say(f"and {len(rows) - _MOST_ROWS:,} more rows")
    say()


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{round(value, 3) + 0:.3f}"  # adding 0 drops the sign of -0.0


def _with_interval(estimate: Estimate) -> str:
    value, low, high = map(_figure, estimate)
    return "absent" if estimate.value is None else value if estimate.low is None else f"{value} ({low} to {high})"
