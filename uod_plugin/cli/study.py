"""`uod study`: a comparison of models, from one file."""

# ruff: noqa: B008  (Typer takes its options as default values)

from __future__ import annotations

from pathlib import Path
from typing import Any, List, Optional

import typer

from uod_plugin.common.console import print_table, say
from uod_plugin.common.errors import UodError
from uod_plugin.common.text import quoted


def study(
    file: str = typer.Argument(..., metavar="STUDY.yaml", help="A study file, or the name of one in cfg/studies."),
    options: Optional[List[str]] = typer.Argument(None, metavar="[KEY=VALUE]...", help="Options for every run."),
    out: Path = typer.Option(..., help="A new folder, or this study's own to go on with it."),
    data: Optional[str] = typer.Option(None, metavar="DATA.yaml", help="A dataset in place of the study's."),
    scheduler: Optional[str] = typer.Option(None, metavar="ADDRESS", help="Run on this Dask cluster."),
    no_train: bool = typer.Option(False, "--no-train", help="Check the study, and table the runs that are finished."),
) -> None:
    """Train and score models x options x splits x seeds, and write the tables. Run it again to resume."""
    from uod_plugin.study import report, running, tables
    from uod_plugin.study.formats import shown

    given = dict(map(_option, options or ()))
    outcome = running.run_study(file, out, data=data, options=given, scheduler=scheduler, train=not no_train, say=say)
    accuracy = tables.accuracy(outcome)
    header, *rows = shown(accuracy)
    say(accuracy.caption)
    print_table(header, rows, left=2)
    for line in ("", *report.notes(outcome)):
        say(line)
    say(f"Wrote {out / report.REPORT}, and each table in {out / 'tables'}.")
    if outcome.failures:
        raise UodError(f"{len(outcome.failures)} of {len(outcome.runs)} runs failed; the same command tries them again")


def _option(word: str) -> tuple[str, Any]:
    from uod_plugin.data.dataset import parse_yaml
    from uod_plugin.study.document import StudyLoader

    key, _, value = word.partition("=")
    if not key or not value:
        raise UodError(f"{quoted(word)}: an option has the form key=value, such as epochs=10")
    return key, parse_yaml(value, quoted(word), StudyLoader)
