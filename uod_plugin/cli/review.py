"""`uod review`: naming and checking a survey's animals in a browser."""

# ruff: noqa: B008  (Typer takes its options as default values)

from __future__ import annotations

import threading
import webbrowser
from functools import partial
from pathlib import Path
from typing import List, Optional

import typer

from uod_plugin.cli.survey import print_outcome
from uod_plugin.common.console import say


def review(
    folder: Path = typer.Argument(..., metavar="SURVEY", help="The folder that `uod survey` wrote."),
    species_list: Optional[Path] = typer.Option(
        None, metavar="CSV", help="The names to choose from.", show_default="SURVEY/species.csv, if there is one"
    ),
    who: Optional[str] = typer.Option(None, help="The reviewer's name, for the log.", show_default="your login"),
    merge: Optional[List[Path]] = typer.Option(
        None, metavar="COPY", help="Add the review of a copy of the folder, and open no page. It can be repeated."
    ),
    port: Optional[int] = typer.Option(None, min=0, max=65535, help="The port.", show_default="8765, or a free one"),
    browser: bool = typer.Option(True, help="Open the page in a browser."),
    suggest: bool = typer.Option(True, help="Group lookalikes and suggest species. The first use downloads 180 MB."),
) -> None:
    """Name, reject and add a survey's animals in a browser. Each decision is saved, and the tables follow."""
    from uod_plugin.review import reviewing

    if merge:
        from uod_plugin.survey.surveying import publish

        say(f"Decisions that were new: {reviewing.merge(folder, merge)}.")
        print_outcome(publish(folder), folder)
        return

    def announce(address: str) -> None:
        say(f"Reviewing {folder} at {address}")
        say("Each decision is saved as you make it. Press Ctrl-C here when you are done.")
        if browser:
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()

    finishing = partial(say, "Finishing the tables.")
    reviewing.serve(folder, announce, finishing, port=port, who=who, listed=species_list, suggest=suggest)
    say(f"The tables in {folder} hold all decisions.")
