"""The entry point of `uod`."""

import signal
import sys

import typer

from uod_plugin.cli import bench, data, evaluate, jetson, learn, restore, review, study, survey
from uod_plugin.common.console import tolerate_any_encoding
from uod_plugin.common.errors import UodError
from uod_plugin.common.startup import exit_quickly

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.add_typer(data.app, name="data")
app.command()(restore.restore)
app.command()(jetson.jetson)
app.command()(bench.bench)
app.command("eval")(evaluate.evaluate)
app.command()(study.study)
app.command()(survey.survey)
app.command()(review.review)
app.command()(learn.learn)


@app.callback()
def uod() -> None:
    """Underwater object detection: the jobs that `yolo` does not do."""


def main() -> None:
    # Unwind on a polite kill as on Ctrl-C, so that drafts are removed.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    tolerate_any_encoding()
    exit_quickly()
    try:
        app()
    except (UodError, OSError) as error:
        sys.exit(f"error: {error}")
