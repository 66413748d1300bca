"""`uod restore`: restored copies of images, videos and datasets."""

# ruff: noqa: B008  (Typer takes its options as default values)

from __future__ import annotations

from pathlib import Path

import typer

from uod_plugin.common.console import print_table, say

_MOST_LINES = 20


def restore(
    source: Path = typer.Argument(..., help="An image, a video, a folder of them, or a dataset YAML."),
    out: Path = typer.Option(..., help="A new folder for the results."),
    method: str = typer.Option(
        "wiener",
        "--restore",
        "--method",
        help="wiener, auto, stretch, clahe, grey-world, or parameters such as k=4,r=0.05,gamma=0.9.",
    ),
    imgsz: int = typer.Option(640, help="The long side, in pixels, that the parameters belong to."),
    optimiser: str = typer.Option("nelder-mead", help="For auto: nelder-mead or fish-school."),
    seed: int = typer.Option(0, min=0, help="For the fish school."),
) -> None:
    """Write restored copies at full size, with a before-and-after sheet and quality scores."""
    from uod_plugin.restore.batch import Scores, restore_files
    from uod_plugin.restore.plan import RECORD, SHEET

    report = restore_files(source, out, method, imgsz, optimiser, seed)
    count = len(report.files)
    say(f"Restored {count} file{'s' * (count != 1)} with {report.restoration}.")
    means = {side: Scores.mean([getattr(file, side) for file in report.files]) for side in ("before", "after")}
    rows = ([side, f"{mean.q:.2f}", f"{mean.uiqm:.3f}", f"{mean.uciqe:.3f}"] for side, mean in means.items())
    print_table(["", "Q", "UIQM", "UCIQE"], rows)
    say(f"See {out / SHEET}; each file's scores are in {out / RECORD}.")
    for kind, lines in (("note", report.notes), ("error", report.problems)):
        for line in lines[:_MOST_LINES]:
            say(f"{kind}: {line}", err=True)
        if len(lines) > _MOST_LINES:
            say(f"{kind}: {len(lines) - _MOST_LINES} more are listed in {RECORD}", err=True)
    if report.problems:
        raise typer.Exit(1)
