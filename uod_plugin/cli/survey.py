"""`uod survey`: from videos to counts."""

# ruff: noqa: B008  (Typer takes its options as default values)

from __future__ import annotations

import re
from pathlib import Path
from typing import List, Optional

import typer

from uod_plugin.common.console import say
from uod_plugin.common.errors import UodError
from uod_plugin.common.text import number, quoted
from uod_plugin.survey.settings import FPS, MODEL, Settings

_MOST_LINES = 20
_CLOCK = re.compile(r"(\d{1,9}:){0,2}\d{1,9}([.,]\d+)?")


def survey(
    paths: Optional[List[Path]] = typer.Argument(
        None, metavar="[PATH]...", help="Videos, or folders of them. With none, the outputs are written again."
    ),
    out: Path = typer.Option(..., help="A new folder for the results, or that of a survey to go on with."),
    model: str = typer.Option(MODEL, help="Any Ultralytics detector or export."),
    fps: Optional[float] = typer.Option(
        None, help="Frames to count in each second.", show_default=f"{FPS:g}, or more in a short clip"
    ),
    start: str = typer.Option("0", help="Where counting starts in each recording: seconds, M:SS or H:MM:SS."),
    minutes: Optional[float] = typer.Option(None, help="How long to count from there.", show_default="to the end"),
    conf: Optional[float] = typer.Option(None, help="The score from which a box counts.", show_default="the model's"),
    imgsz: Optional[int] = typer.Option(None, min=32, max=4096, help="The input's long side; by default the model's."),
    device: Optional[str] = typer.Option(None, help="As in `yolo`: cpu, 0, ...", show_default="cpu"),
    corrections: Optional[Path] = typer.Option(None, help="A review saved from report.html, to apply to the tables."),
    video: bool = typer.Option(False, "--video", help="Also write each recording with its boxes drawn in."),
    to_label: int = typer.Option(0, min=0, metavar="N", help="Also write the N most uncertain frames as a dataset."),
    scheduler: Optional[str] = typer.Option(None, help="A Dask scheduler's address, to spread recordings over it."),
) -> None:
    """Count the animals in videos: MaxN for each recording, a report to check it, and an account of every frame."""
    from uod_plugin.survey import surveying
    from uod_plugin.survey.writers import Extras

    settings, extras = Settings(fps, conf, _seconds(start), minutes, imgsz), Extras(corrections, video, to_label)
    if paths:
        outcome = surveying.survey(paths, out, model, settings, extras, device=device, scheduler=scheduler)
    elif (model, settings, device, scheduler) == (MODEL, Settings(), None, None):
        outcome = surveying.publish(out, extras)
    else:
        raise UodError("name the videos to count; without them, only --corrections, --video and --to-label apply")
    counts = [
        f"{recording}: MaxN " + (", ".join(f"{maxn} {species}" for species, maxn in seen.items()) or "0")
        for recording, seen in outcome.maxn.items()
    ]
    _print("", counts, f"are in {out / 'maxn.csv'}")
    if outcome.reviewed:
        say(f"Reviewed counts applied: {outcome.reviewed}.")
    say(f"Wrote {out / 'maxn.csv'}. Check the counts in {out / 'report.html'}.")
    for note in outcome.notes:  # all of them, since no table names a file that was passed over
        say(f"note: {note}", err=True)
    _print("error: ", outcome.problems, "are in videos.csv and recordings.csv")
    if outcome.problems:
        raise typer.Exit(1)


def _seconds(text: str) -> float:
    if not _CLOCK.fullmatch(text.strip()):
        raise UodError(f"--start {quoted(text)} must look like 90, 1:30 or 0:01:30")
    return sum(number(part) * 60**place for place, part in enumerate(reversed(text.split(":"))))


def _print(prefix: str, lines: list[str], where: str) -> None:
    more = [f"{len(lines) - _MOST_LINES} more {where}"] if lines[_MOST_LINES:] else []
    for line in lines[:_MOST_LINES] + more:
        say(prefix + line, err=bool(prefix))
