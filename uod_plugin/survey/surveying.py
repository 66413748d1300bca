"""`uod survey`: count what is not yet counted, then write the outputs."""

from __future__ import annotations

import shutil
from functools import partial
from pathlib import Path
from typing import Sequence

from uod_plugin.common.cluster import run_jobs
from uod_plugin.common.errors import UodError
from uod_plugin.common.locking import locked_folder
from uod_plugin.common.text import printable
from uod_plugin.survey.folder import Survey
from uod_plugin.survey.progress import Meter, metered
from uod_plugin.survey.publishing import Extras, Outcome, write_outputs
from uod_plugin.survey.recordings import RECORD, Recording, find_recordings
from uod_plugin.survey.scan import Scan
from uod_plugin.survey.scanning import Scanner
from uod_plugin.survey.settings import MODEL, Settings
from uod_plugin.survey.watching import LOWEST_SCORE, find_model, model_hash

_DRAFT = ".*." + "[0-9a-f]" * 8 + ".partial*"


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
    if not LOWEST_SCORE <= settings.conf <= 1:
        raise UodError(f"--conf must be from {LOWEST_SCORE} to 1, not {settings.conf:g}")
    if extras.corrections and not extras.corrections.is_file():
        raise UodError(f"{extras.corrections}: no such file")
    if out.is_dir() and not (out / RECORD).exists() and any(out.glob("[!.]*")):
        raise UodError(f"{out}: already holds files, and no survey; choose a new or empty folder")
    recordings, others = find_recordings(list(map(Path, paths)))
    file = find_model(model)
    scanner = Scanner(file, model_hash(file), settings, device)
    # With a cluster, this machine may lack the workers' GPU.
    watcher = (Scanner(file, scanner.sha256, settings) if scheduler else scanner).watcher()
    plan = Survey(out, file.name, scanner.sha256, tuple(map(printable, watcher.names)), settings, tuple(recordings))
    notes = [f"{other}: was not taken for a video; if it is one, name it beside its folder" for other in others]
    with locked_folder(out):
        if (out / RECORD).exists():
            earlier = Survey.load(out)
            plan.require_same(earlier)
            notes += plan.changes_since(earlier)
        _remove_drafts(out)
        plan.save()
        waiting = [recording for recording in recordings if not _is_done(plan.scan(recording))]
        if waiting:
            with metered(waiting) as meter:
                # On a cluster the longest go first, so that no worker is left alone with one at the end.
                jobs = sorted(waiting, key=lambda recording: -recording.size) if scheduler else waiting
                work = partial(_scan_here, scanner, meter) if scheduler is None else scanner
                for recording, scan in run_jobs(work, jobs, scheduler):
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
        _remove_drafts(out)
        return write_outputs(Survey.load(out), extras)


def _is_done(scan: Scan | None) -> bool:
    """A recording with a loss is tried again: its disk may only have been away."""
    return scan is not None and scan.status == "ok"


def _scan_here(scanner: Scanner, meter: Meter, recording: Recording) -> Scan:
    return scanner(recording, partial(meter.within, recording))


def _remove_drafts(out: Path) -> None:
    """What a run that was killed was writing."""
    for draft in list(out.rglob(_DRAFT)):
        if draft.is_dir():
            shutil.rmtree(draft)
        else:
            draft.unlink(missing_ok=True)
