"""`uod study`: from a study file to its tables."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Callable, Mapping, Sequence

from uod_plugin.common.cluster import run_jobs
from uod_plugin.common.errors import UodError
from uod_plugin.common.locking import locked_folder
from uod_plugin.common.text import quoted
from uod_plugin.study import datasets, first_release, plan, speed, store, training
from uod_plugin.study.launch import launch
from uod_plugin.study.outcome import Outcome
from uod_plugin.study.report import write_report
from uod_plugin.study.spec import read_study
from uod_plugin.study.tables import headline_name


def run_study(
    study: str | Path,
    out: str | Path,
    *,
    data: str | Path | None = None,
    options: Mapping[str, Any] | None = None,
    scheduler: str | None = None,
    train: bool = True,
    say: Callable[[str], None] = print,
) -> Outcome:
    """Do the runs that `out` lacks, and write the tables after each. A run that fails is in the outcome's `failures`.

    Without `train`, the study is checked, and the tables are written from the runs that are finished.
    """
    spec, folder = read_study(study, data, options), Path(out).resolve()
    store.check_folder(folder)
    is_old = store.is_of_first_release(folder)
    setups = plan.check_models(spec, trains_here=train and scheduler is None, is_old=is_old)
    sources = []
    for split in spec.splits:
        with plan.blamed_on(spec, f"the split {quoted(split.name)}"):
            sources.append(datasets.open_source(split, folder))

    with locked_folder(folder):
        store.mark(folder)
        splits = []
        for split, source in zip(spec.splits, sources):
            with plan.blamed_on(spec, f"the split {quoted(split.name)}"):
                splits += datasets.prepare(split, source, spec.by, folder)
        if len({one.name for one in splits}) < len(splits):
            raise UodError(f"{spec.file}: a split has the name of another's fold; rename it")
        runs = plan.runs_of(spec, setups, splits, folder)
        stored = {run.job.training: store.read_result(run.job) for run in runs}
        notes = [f"Split {one.name}: {note}" for one in splits for note in one.notes]
        if any(setup.has_old_defaults for setup in setups):
            notes.append(first_release.NOTE)
        outcome = Outcome(spec, runs, {key: result for key, result in stored.items() if result}, notes)
        write_report(outcome, folder)
        if train and outcome.missing:
            say(f"{len(outcome.missing)} of {len(runs)} runs to do. Each has its log in {folder / 'runs'}.")
            _do(outcome, outcome.missing, scheduler, folder, say)
        device = training.device_here(setups[0].options)
        outcome.speeds = speed.measure(outcome, splits[0].samples, device, folder)
        write_report(outcome, folder)
    return outcome


def _do(
    outcome: Outcome, runs: Sequence[plan.Run], scheduler: str | None, out: Path, say: Callable[[str], None]
) -> None:
    named = {run.job.training: run for run in runs}
    for number, (job, failure) in enumerate(run_jobs(launch, [run.job for run in runs], scheduler), 1):
        result = store.read_result(job)
        if result:
            outcome.results[job.training] = result
            state = f"val {headline_name(outcome)} {outcome.headline(result, 'val'):.3f}, {result.wall_s / 60:.1f} min"
        else:
            outcome.failures[job.training] = failure or f"the worker's {job.result_file} cannot be seen from here"
            state = f"failed: {outcome.failures[job.training]}"
        write_report(outcome, out)
        say(f"[{number}/{len(runs)}] {named[job.training]}: {state}")
