"""`uod survey`: from videos to counts."""

# ruff: noqa: B008  (Typer takes its options as default values)

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, List, Optional

import typer

from uod_plugin.common.console import say
from uod_plugin.common.errors import UodError
from uod_plugin.survey.settings import CAMPAIGN, FPS, MODEL, Settings, seconds_in

if TYPE_CHECKING:
    from uod_plugin.survey.writers import Outcome

_MOST_LINES = 20


def survey(
    paths: Optional[List[Path]] = typer.Argument(
        None,
        metavar="[PATH]...",
        help="Videos, or folders of videos or photos. With none, the outputs are written again.",
    ),
    out: Optional[Path] = typer.Option(
        None, help="A new folder for the results, or a survey to go on with. Without it, only a draft sheet is written."
    ),
    deployments: Optional[Path] = typer.Option(
        None, help="A CSV sheet with a row for each: sample, path, start, minutes."
    ),
    campaign: Optional[str] = typer.Option(None, help="Begins the names of CheckEM's tables.", show_default=CAMPAIGN),
    model: Optional[str] = typer.Option(
        None, help="Any Ultralytics detector or export. uod-fish.pt is the fast one.", show_default=MODEL
    ),
    fps: Optional[float] = typer.Option(
        None, help="Frames to count in each second.", show_default=f"{FPS:g}, or more in a short clip"
    ),
    start: str = typer.Option("0", help="Where counting starts in each recording: seconds, M:SS or H:MM:SS."),
    minutes: Optional[float] = typer.Option(None, help="How long to count from there.", show_default="to the end"),
    conf: Optional[float] = typer.Option(None, help="The score from which a box counts.", show_default="the model's"),
    imgsz: Optional[int] = typer.Option(None, min=32, max=4096, help="The input's long side; by default the model's."),
    device: Optional[str] = typer.Option(None, help="As in `yolo`: cpu, 0, ...", show_default="cpu"),
    species: Optional[Path] = typer.Option(
        None, metavar="DIR", help="Name the tracks from a folder of crops for each species, or `none` to stop."
    ),
    corrections: Optional[List[Path]] = typer.Option(None, help="A CSV of typed counts to apply. It can be repeated."),
    video: bool = typer.Option(False, "--video", help="Also write each recording with its boxes drawn in."),
    to_label: int = typer.Option(0, min=0, metavar="N", help="Also write the N most uncertain frames as a dataset."),
    scheduler: Optional[str] = typer.Option(None, help="A Dask scheduler's address, to spread recordings over it."),
) -> None:
    """Count the animals in videos: MaxN for each recording, a report to share, and an account of every frame."""
    from uod_plugin.survey import surveying
    from uod_plugin.survey.writers import Extras

    try:
        settings = Settings(fps, conf, seconds_in(start, "--start"), minutes, imgsz)
    except ValueError as error:
        raise UodError(str(error)) from None
    extras = Extras(corrections or None, video, to_label)
    needs_footage = (model, settings, device, scheduler) != (None, Settings(conf=conf), None, None)
    if out is None:
        _draft(paths, needs_footage or extras != Extras() or any((deployments, campaign, conf, species)))
        return
    if paths or deployments:
        where = {"deployments": deployments, "campaign": campaign, "device": device, "scheduler": scheduler}
        outcome = surveying.survey(paths or [], out, model, settings, extras, species=species, tell=say, **where)  # type: ignore[arg-type]
    elif not needs_footage:
        outcome = surveying.publish(out, extras, conf=conf, campaign=campaign, species=species)
    else:
        raise UodError("name the videos to count; without them, the model, its input and the stretch cannot be set")
    print_outcome(outcome, out)
    if outcome.problems:
        raise typer.Exit(1)


def print_outcome(outcome: Outcome, out: Path) -> None:
    counts = [
        f"{recording}: MaxN " + (", ".join(f"{maxn} {species}" for species, maxn in seen.items()) or "0")
        for recording, seen in outcome.maxn.items()
    ]
    _print("", counts, f"are in {out / 'maxn.csv'}")
    if outcome.reviewed:
        say(f"Reviewed counts applied: {outcome.reviewed}.")
    say(f"Wrote {out / 'maxn.csv'} and {out / 'report.html'}. Name and check the animals with: uod review {out}")
    _print("conflict: ", outcome.conflicts, "are shown by `uod review`")
    for note in outcome.notes:  # all of them, since no table names a file that was passed over
        say(f"note: {note}", err=True)
    _print("error: ", outcome.problems, "are in videos.csv and recordings.csv")


def _draft(paths: list[Path] | None, has_options: bool) -> None:
    from uod_plugin.survey.draft import DRAFT
    from uod_plugin.survey.surveying import draft_sheet

    if not paths or has_options:
        raise UodError("give --out, a folder for the results; with only videos named, a draft sheet is written")
    for note in draft_sheet(paths):
        say(f"note: {note}", err=True)
    say(f"Wrote the draft {DRAFT}. Check it, and then count with: uod survey --deployments {DRAFT} --out results")


def _print(prefix: str, lines: list[str], where: str) -> None:
    more = [f"{len(lines) - _MOST_LINES} more {where}"] if lines[_MOST_LINES:] else []
    for line in lines[:_MOST_LINES] + more:
        say(prefix + line, err=bool(prefix))
