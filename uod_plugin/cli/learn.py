"""`uod learn`: a detector that is tuned to one site."""

# ruff: noqa: B008  (Typer takes its options as default values)

from __future__ import annotations

from pathlib import Path
from typing import Optional

import typer

from uod_plugin.common.console import print_table, say
from uod_plugin.common.errors import UodError
from uod_plugin.learn import STEPS
from uod_plugin.survey.settings import MODEL


def learn(
    source: Path = typer.Argument(..., help="A reviewed survey's folder, or a dataset YAML, however small."),
    out: Path = typer.Option(..., metavar="MODEL.pt", help="A new file for the tuned model."),
    model: Optional[str] = typer.Option(
        None, help="The YOLO-UOD2 checkpoint to start from.", show_default=f"the survey's, or {MODEL}"
    ),
    single_cls: Optional[bool] = typer.Option(
        None,
        "--single-cls/--classes",
        help="Learn the boxes alone, or their classes too.",
        show_default="the boxes alone, if a model of one class made the survey",
    ),
    steps: int = typer.Option(STEPS, min=1, help="How long to train."),
    seed: int = typer.Option(0, min=0, max=2**32 - 1, help="The seed of the random crops."),
) -> None:
    """Tune the detector on a few labelled frames. Nothing is written if it gets worse on frames that are held out."""
    from uod_plugin.learn import datasets, learning, surveys
    from uod_plugin.survey.folder import Survey
    from uod_plugin.survey.recordings import RECORD

    if (source / RECORD).is_file():
        survey = Survey.load(source)
        labelled, model = surveys.from_survey(survey), model or str(surveys.model_of(survey))
        single_cls = len(survey.species) == 1 if single_cls is None else single_cls
    elif source.is_dir() and not any(file.suffix.lower() in (".yaml", ".yml") for file in source.iterdir()):
        raise UodError(f"{source}: holds neither a survey nor a dataset YAML; give the folder that `uod survey` wrote")
    else:
        labelled = datasets.from_dataset(source)
    outcome = learning.learn(labelled, out, model or MODEL, steps=steps, single_cls=bool(single_cls), seed=seed)
    before, after = outcome.before, outcome.after
    say(f"Learnt from {outcome.learnt_from} frames, and scored on {outcome.held_out} with {after.animals} animals.")
    rows = [
        ["mAP50, boxes of any class", f"{before.map50:.3f}", f"{after.map50:.3f}"],
        ["mAP50, by class", *("-" if one.by_class is None else f"{one.by_class:.3f}" for one in (before, after))],
        ["animals found", str(before.found), str(after.found)],
        ["false boxes", str(before.false_boxes), str(after.false_boxes)],
    ]
    print_table(["", "before", "after"], (row for row in rows if row[2] != "-"))
    for note in outcome.notes:
        say(f"note: {note}", err=True)
    if not outcome.is_written:
        raise UodError(f"{out}: was not written, since the model got worse. Check the labels, or label more frames.")
    say(f"Wrote {out}. Count with it by `uod survey --model {out}`.")
