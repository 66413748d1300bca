"""`uod survey`: count what is not yet counted, then write the outputs."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Sequence

from uod_plugin.common.cluster import run_jobs
from uod_plugin.common.errors import UodError
from uod_plugin.common.files import remove_drafts
from uod_plugin.common.locking import locked_folder
from uod_plugin.common.text import printable
from uod_plugin.models.loading import find_model, model_digest
from uod_plugin.survey.folder import Survey
from uod_plugin.survey.job import ScanJob
from uod_plugin.survey.progress import Meter, metered
from uod_plugin.survey.recordings import RECORD, Recording, find_recordings
from uod_plugin.survey.scan import Scan
from uod_plugin.survey.settings import CONF, LOWEST_SCORE, MODEL, Settings
from uod_plugin.survey.writers import Extras, Outcome, write_outputs


def survey(
    paths: Sequence[str | Path],
    out: str | Path,
    model: str | Path = MODEL,
    settings: Settings = Settings(),  # noqa: B008  (it is frozen)
    extras: Extras = Extras(),  # noqa: B008
    *,
    device: str | None = None,
    scheduler: str | None = None,
) -> Outcome:
    """Survey the videos in `paths` into the folder `out`, or go on with the survey that was begun there."""
    out = Path(out)
    if extras.corrections and not extras.corrections.is_file():
        raise UodError(f"{extras.corrections}: no such file")
    if out.is_dir() and not (out / RECORD).exists() and any(out.glob("[!.]*")):
        raise UodError(f"{out}: already holds files, and no survey; choose a new or empty folder")
    recordings, others = find_recordings(list(map(Path, paths)))
    file = find_model(model).absolute()
    job = ScanJob(file, model_digest(file), settings, device)
    info = (replace(job, device=None) if scheduler else job).backend().info  # this machine may lack the workers' GPU
    info.check_size(settings.imgsz, file)
    if settings.conf is None:
        job = replace(job, settings=replace(settings, conf=max(info.threshold(otherwise=CONF), LOWEST_SCORE)))
    plan = Survey(out, file.name, job.sha256, tuple(map(printable, info.names)), job.settings, tuple(recordings))
    notes = [f"{other}: was not taken for a video; if it is one, name it beside its folder" for other in others]
    with locked_folder(out):
        if (out / RECORD).exists():
            earlier = Survey.load(out)
            plan.require_same(earlier)
            notes += plan.changes_since(earlier)
        remove_drafts(out)
        plan.save()
        waiting = [recording for recording in recordings if not _is_done(plan.scan(recording))]
        if waiting:
            with metered(waiting) as meter:
                # On a cluster the longest go first, so that no worker is left alone with one at the end.
                order = sorted(waiting, key=lambda recording: -recording.size) if scheduler else waiting
                work = partial(_scan_here, job, meter) if scheduler is None else job
                for recording, scan in run_jobs(work, order, scheduler):
                    scan.save(plan.scan_file(recording))
                    meter.finished(recording)
        outcome = write_outputs(plan, extras)
    if len(waiting) < len(recordings):
        notes.insert(0, f"{len(recordings) - len(waiting)} of {len(recordings)} recordings were already done")
    outcome.notes[:0] = notes
    return outcome


def publish(out: str | Path, extras: Extras = Extras()) -> Outcome:  # noqa: B008
    """Write a finished survey's outputs again. It needs no model, and no videos but for the extras that show them."""
    out = Path(out)
    Survey.load(out)  # before the lock makes a folder
    with locked_folder(out):
        remove_drafts(out)
        return write_outputs(Survey.load(out), extras)


def _is_done(scan: Scan | None) -> bool:
    """A recording with a loss is tried again: its disk may only have been away."""
    return scan is not None and scan.status == "ok"


def _scan_here(job: ScanJob, meter: Meter, recording: Recording) -> Scan:
    return job(recording, partial(meter.within, recording))
