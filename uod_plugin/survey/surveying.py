"""`uod survey`: count what is not yet counted, then write the outputs."""

from __future__ import annotations

from contextlib import ExitStack, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Callable, Sequence

from uod_plugin.common.cluster import run_jobs
from uod_plugin.common.errors import UodError
from uod_plugin.common.files import is_inside, remove_drafts
from uod_plugin.common.locking import locked_folder
from uod_plugin.common.text import printable
from uod_plugin.integration.lookup import packaged
from uod_plugin.models.loading import find_model, model_digest
from uod_plugin.survey.draft import DRAFT, guess_deployments, write_draft
from uod_plugin.survey.examples import guess_species
from uod_plugin.survey.folder import Survey
from uod_plugin.survey.history import History
from uod_plugin.survey.job import ScanJob
from uod_plugin.survey.progress import Meter, metered
from uod_plugin.survey.recordings import RECORD, Recording, find_recordings
from uod_plugin.survey.review import Review
from uod_plugin.survey.scan import Scan
from uod_plugin.survey.settings import CAMPAIGN, CONF, LOWEST_SCORE, MODEL, Settings
from uod_plugin.survey.sheet import read_sheet
from uod_plugin.survey.snapshots import with_snapshots
from uod_plugin.survey.writers import Extras, Outcome, write_outputs

NO_EXAMPLES = "none"
REVIEW_WAIT_S = 5  # an open review writes the tables now and then


def survey(
    paths: Sequence[str | Path],
    out: str | Path,
    model: str | Path | None = None,
    settings: Settings = Settings(),  # noqa: B008  (it is frozen)
    extras: Extras = Extras(),  # noqa: B008
    *,
    deployments: str | Path | None = None,
    campaign: str | None = None,
    species: str | Path | None = None,
    device: str | None = None,
    scheduler: str | None = None,
    tell: Callable[[str], None] = lambda _line: None,
) -> Outcome:
    """Survey the footage in `paths`, or in the sheet `deployments`, into the folder `out`, or go on with that survey.

    `tell` is given each recording's window in words, before the counting. `species` is a folder of example crops.
    `model` is by default the packaged one that began this survey, or else `MODEL`.
    """
    out = Path(out)
    for file in extras.correction_files:
        if not file.is_file():
            raise UodError(f"{file}: no such file")
    _check_examples(species)
    if paths and deployments:
        raise UodError("name either the videos or --deployments, whose rows name the videos")
    if out.is_dir() and not (out / RECORD).exists() and any(out.glob("[!.]*")):
        raise UodError(f"{out}: already holds files, and no survey; choose a new or empty folder")
    if deployments and Path(deployments).name.endswith("_Metadata.csv") and is_inside(Path(deployments), out):
        raise UodError(f"{deployments}: would be written over; keep the sheet under another name")
    if deployments:
        recordings, notes = read_sheet(Path(deployments), settings)
    else:
        recordings, notes = find_recordings(list(map(Path, paths)))
    file = find_model(model or _default_model(out)).absolute()
    job = ScanJob(file, model_digest(file), settings, device)
    info = (replace(job, device=None) if scheduler else job).backend().info  # this machine may lack the workers' GPU
    info.check_size(settings.imgsz, file)
    conf = max(info.threshold(settings.conf, CONF), LOWEST_SCORE)
    names = tuple(map(printable, info.names))
    plan = Survey(
        out, file.name, job.sha256, names, replace(settings, conf=conf), tuple(recordings), campaign or CAMPAIGN
    )
    with locked_folder(out), ExitStack() as stack:
        remove_drafts(out)
        if (out / RECORD).exists():
            earlier = Survey.load(out)
            stack.enter_context(earlier.tracks_held())
            plan.require_same(earlier)
            notes += plan.changes_since(earlier)
            earlier = _changed(earlier, settings.conf, campaign)
            kept = {name: getattr(earlier, name) for name in ("settings", "campaign", "examples")}
            plan = replace(plan.knowing(earlier), **kept)
        plan.save()
        _tell_windows(plan, tell)
        done = _scan_the_rest(plan, replace(job, settings=plan.settings), scheduler)
        outcome = write_outputs(_with_species(plan, species, notes), extras)
        if not deployments:
            notes += _offer_draft(plan.recordings, out / DRAFT)
    if done:
        notes.insert(0, f"{done} of {len(recordings)} recordings were already done")
    outcome.notes[:0] = notes
    return outcome


def publish(
    out: str | Path,
    extras: Extras = Extras(),  # noqa: B008
    *,
    conf: float | None = None,
    campaign: str | None = None,
    species: str | Path | None = None,
) -> Outcome:
    """Write a finished survey's outputs again. It needs no model, and no videos but for the extras that show them."""
    out = Path(out)
    stored = Survey.load(out)  # before the lock makes a folder
    notes: list[str] = []
    _check_examples(species)
    with locked_folder(out, REVIEW_WAIT_S), stored.tracks_held() if conf or species else nullcontext():
        remove_drafts(out)
        outcome = write_outputs(_with_species(_changed(Survey.load(out), conf, campaign), species, notes), extras)
    outcome.notes[:0] = notes
    return outcome


def draft_sheet(paths: Sequence[str | Path], path: str | Path = DRAFT) -> list[str]:
    """Write a draft deployment sheet without counting, and return notes on what it leaves out."""
    if Path(path).exists():
        raise UodError(f"{path}: already exists, and may hold your work; move it away, or count with --out")
    recordings, notes = find_recordings(list(map(Path, paths)))
    write_draft(guess_deployments(recordings), Path(path))
    return notes


def _default_model(out: Path) -> str:
    began_with = Survey.load(out).model if (out / RECORD).exists() else MODEL
    return began_with if packaged(Path(began_with)) else MODEL


def _changed(survey: Survey, conf: float | None, campaign: str | None) -> Survey:
    """With another threshold or campaign, if given. The record goes last, so a change that was killed is undone."""
    settings = survey.settings if conf is None else replace(survey.settings, conf=conf)
    changed = replace(survey, settings=settings, campaign=campaign or survey.campaign)
    if settings != survey.settings:
        _require_reviews_survive(survey, settings.threshold)
    for recording in survey.recordings:
        scan = survey.scan(recording, snapshots=False)
        if scan and (scan.conf or survey.settings.threshold) != settings.threshold:
            scan = Scan.load(survey.scan_file(recording)).recounted(settings.threshold)
            with_snapshots(scan, recording).save(survey.scan_file(recording))
    if changed != survey:
        changed.save()
    return changed


def _require_reviews_survive(survey: Survey, conf: float) -> None:
    """A decision is about the tracks and the frame that its reviewer saw."""
    history = History(survey)
    for recording in survey.recordings:
        scan = survey.scan(recording, snapshots=False) if history.steps else None
        if scan and Review(survey, recording, scan, history).has_decisions:
            new = scan.recounted(conf)
            if (history.about(new), new.shown) != (history.about(scan), scan.shown):
                raise UodError(
                    f"{survey.folder}: --conf {conf:g} would change the boxes of {recording.name}, which was reviewed "
                    f"at {survey.settings.threshold:g}; keep that, or take the review back first"
                )


def _check_examples(species: str | Path | None) -> None:
    if species and str(species) != NO_EXAMPLES:
        from uod_plugin.species.examples import read_examples

        read_examples(Path(species))


def _with_species(survey: Survey, species: str | Path | None, notes: list[str]) -> Survey:
    """With its tracks named from the examples that are given, or else from those that it was given before."""
    if species:
        survey = replace(survey, examples=None if str(species) == NO_EXAMPLES else str(Path(species).absolute()))
    if survey.examples:
        notes += guess_species(survey, anew=bool(species))
    if species:
        survey.save()
    return survey


def _tell_windows(plan: Survey, tell: Callable[[str], None]) -> None:
    if any(one.start_s is not None or one.minutes for one in plan.recordings):
        for recording in plan.recordings:
            tell(f"{recording.name}: counting {recording.within(plan.settings).window}")
    elif plan.settings.start_s or plan.settings.minutes:
        tell(f"Counting each recording {plan.settings.window}")


def _scan_the_rest(plan: Survey, job: ScanJob, scheduler: str | None) -> int:
    """Returns how many recordings were done already. One with a loss is tried again: its disk may have been away."""
    waiting = []
    for recording in plan.recordings:
        scan = plan.scan(recording)
        if scan is None or scan.has_loss or (scan.conf or plan.settings.threshold) != plan.settings.threshold:
            waiting.append(recording)
    if waiting:
        with metered(waiting) as meter:
            # On a cluster the longest go first, so that no worker is left alone with one at the end.
            order = sorted(waiting, key=lambda recording: -recording.size) if scheduler else waiting
            work = partial(_scan_here, job, meter) if scheduler is None else job
            for recording, (scan, crops) in run_jobs(work, order, scheduler):
                earlier = plan.scan(recording)
                # Another machine's boxes differ by a rounding, which would part the same footage from its review.
                if not earlier or (earlier.accounts, earlier.conf) != (scan.accounts, scan.conf):
                    plan.store(recording, scan, crops)
                meter.finished(recording)
    return len(plan.recordings) - len(waiting)


def _scan_here(job: ScanJob, meter: Meter, recording: Recording) -> tuple[Scan, dict[int, bytes]]:
    return job(recording, partial(meter.within, recording))


def _offer_draft(recordings: Sequence[Recording], path: Path) -> list[str]:
    """An earlier draft stays, since it may have been edited."""
    guesses = guess_deployments(recordings)
    if not path.exists():
        write_draft(guesses, path)
    advice = f"but were counted apart; check the draft {path}, and give it as --deployments"
    return [f"{mark}, {advice}" for guess in guesses for mark in guess.looks_like]
