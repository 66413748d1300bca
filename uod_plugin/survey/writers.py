"""Writes all that a survey's stored scans and its review give."""

from __future__ import annotations

import json
import os
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, Collection, Iterable, Iterator, Sequence

from uod_plugin.common.files import atomic_file, atomic_files, check_replaceable, digest, name_key, with_ending
from uod_plugin.common.progress import watched
from uod_plugin.common.tables import open_csv, write_rows
from uod_plugin.survey.campaign import Campaign
from uod_plugin.survey.corrections import apply_corrections
from uod_plugin.survey.counts import Counts
from uod_plugin.survey.effort import caveat
from uod_plugin.survey.examples import Examples
from uod_plugin.survey.folder import STORE, Survey, file_name
from uod_plugin.survey.history import History
from uod_plugin.survey.recordings import ANNOTATED, Recording
from uod_plugin.survey.report import Report
from uod_plugin.survey.review import Review
from uod_plugin.survey.settings import Settings
from uod_plugin.survey.snapshots import clearest, taken
from uod_plugin.survey.tables import Table, header_of, tables_of, with_columns
from uod_plugin.survey.track_files import track_files

TO_LABEL, MATRIX, METHODS = "to_label", "matrix.csv", "methods.md"
_OF_A_CAMPAIGN = ("_Points.txt", "_Count.csv", "_Metadata.csv")
_LONG_TABLES = ("detections.csv", "tracks.csv", "activity.csv")
_PREVIEWS = f"{STORE}/previews/"


@dataclass(frozen=True)
class Extras:
    """`corrections` are files of typed counts. `video` and `to_label` have the videos decoded a second time."""

    corrections: Path | Sequence[Path] | None = None
    video: bool = False
    to_label: int = 0

    @property
    def correction_files(self) -> list[Path]:
        return [Path(self.corrections)] if isinstance(self.corrections, (str, Path)) else list(self.corrections or ())


@dataclass
class Outcome:
    """`maxn` has the species that were seen, for each recording with counts. `problems` are losses of footage."""

    maxn: dict[str, dict[str, int]] = field(default_factory=dict)
    reviewed: int = 0
    conflicts: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def write_outputs(survey: Survey, extras: Extras, between: Callable[[], None] = lambda: None) -> Outcome:
    """`between` is called before each recording. If it raises, the tables stay as they were."""
    tables, history = tables_of(survey.campaign), History(survey)
    for name in (*tables, MATRIX, METHODS):  # before the review and the files of single videos move on without them
        check_replaceable(survey.folder / name)
    notes = apply_corrections(survey, extras.correction_files, history) if extras.correction_files else []
    files, report, examples = _Files(survey, tables), Report(survey), Examples(survey)

    def write_the_rest(review: Review) -> None:
        between()
        counts = review.counts
        shown = {tally.species: clearest(counts, tally, review.confirmed) for tally in counts.tallies}
        samples = {*shown.values(), *(tally.peak for tally in counts.tallies)}
        images = files.write(review, {one for one in samples if one is not None} or set(review.scan.shown.values()))
        report.add(counts, review.recording.within(survey.settings), shown, images)
        examples.add(review)

    try:
        outcome, methods = _write_tables(survey, history, tables, write_the_rest)
    except BaseException:
        files.keep_all()
        raise
    report.write(methods)
    files.remove_the_rest()
    examples.remove_the_rest()
    outcome.notes[:0] = notes
    if extras.video:
        for review in reviews(survey, history, "Drawing videos"):
            if review.counts.tallies:
                files.draw(review.recording, review.counts)
    if extras.to_label:
        outcome.notes.append(_write_to_label(survey, history, extras.to_label))
    return outcome


def write_short_tables(survey: Survey) -> None:
    """All but those with a row for each box, track or frame, which take a season many times as long."""
    tables = {name: table for name, table in tables_of(survey.campaign).items() if name not in _LONG_TABLES}
    _write_tables(survey, History(survey), tables, lambda _review: None)


def reviews(survey: Survey, history: History, task: str) -> Iterator[Review]:
    for recording, scan in watched(zip(survey.recordings, survey.scans()), task, len(survey.recordings)):
        yield Review(survey, recording, scan, history)


def _write_tables(
    survey: Survey, history: History, tables: dict[str, Table], also: Callable[[Review], None]
) -> tuple[Outcome, str]:
    outcome, campaign = Outcome(), Campaign(survey)
    unused = {id(edit): edit.recording for steps in history.steps.values() for edit, _ in steps}
    with ExitStack() as stack:
        draft = stack.enter_context(atomic_files(survey.folder))  # a spreadsheet may hold one table open
        streams = {table: stack.enter_context(open_csv(draft / name)) for name, table in tables.items()}
        for table, stream in streams.items():
            write_rows(stream, [header_of(table, survey.recordings[0].columns)], table.separator)
        for review in reviews(survey, history, "Writing tables"):
            also(review)
            recording, counts = review.recording, review.counts
            settings = recording.within(survey.settings)
            for table, stream in streams.items():
                rows = with_columns(table, table.rows(counts, settings), recording.columns)
                write_rows(stream, rows, table.separator)
            campaign.add(counts, recording)
            _sum_up(counts, settings, outcome)
            outcome.conflicts += review.conflicts_in_words()
            for edit, _ in review.steps:
                unused.pop(id(edit), None)
        write_rows(stack.enter_context(open_csv(draft / MATRIX)), campaign.matrix())
        methods = campaign.methods()
        (draft / METHODS).write_text(methods, encoding="utf-8")
    cause = "as it was counted anew or has left the survey"
    outcome.notes += [f"{name}: its review is not applied, {cause}" for name in dict.fromkeys(unused.values())]
    return outcome, methods


def _sum_up(counts: Counts, settings: Settings, outcome: Outcome) -> None:
    scan = counts.scan
    outcome.reviewed += sum(tally.is_reviewed for tally in counts.tallies)
    if counts.tallies:
        outcome.maxn[scan.recording] = {tally.species: tally.maxn for tally in counts.tallies if tally.maxn}
    outcome.problems += [f"{file.video}: {file.gaps}" for file in scan.accounts if file.is_loss]
    if remark := caveat(scan, settings):
        (outcome.notes if counts.tallies else outcome.problems).append(f"{scan.recording}: {remark}")


def _write_to_label(survey: Survey, history: History, frames: int) -> str:
    from uod_plugin.survey.label_export import export_for_labelling

    folder = survey.folder / TO_LABEL
    if folder.exists():
        return f"{folder} was left as it is, since it may hold your labels; move it away to get a new one"
    written = export_for_labelling(survey, history, frames, folder)
    return f"{written} frames to label are in {folder}" if written else "the model had no box to be unsure of"


class _Files:
    """The files of single videos. A list of them is kept, so that only our own are removed once out of date."""

    def __init__(self, survey: Survey, tables: Iterable[str]) -> None:
        self._survey = survey
        self._list = survey.folder / STORE / "files.json"
        self._earlier: dict[str, str] = {}
        with suppress(OSError, ValueError, TypeError):
            self._earlier = dict(json.loads(self._list.read_text()))
        self._current = dict.fromkeys(tables, "")
        self._stems = Counter(
            name_key(os.path.splitext(video.name)[0]) for one in survey.recordings for video in one.videos
        )
        self._uses = Counter(video.name for one in survey.recordings for video in one.videos)
        self._drawn: dict[str, str] = {}  # what each recording's annotated video would show

    def write(self, review: Review, samples: Collection[int]) -> dict[int, tuple[str, bytes]]:
        """Returns the file and the smaller copy of each of the samples, as far as they can be had."""
        counts, scan, shown = review.counts, review.scan, review.scan.check
        for file, viame, mot in track_files(counts):
            stem = self._stem(file.video, scan.recording) if file else file_name(scan.recording)
            shown += self._put(with_ending(f"viame/{stem}", ".csv"), viame.encode(errors="backslashreplace"))
            self._put(with_ending(f"mot/{stem}", ".txt"), mot.encode())
        video = _video_name(scan.recording)
        self._drawn[video] = digest(shown.encode())
        if self._earlier.get(video) == self._drawn[video]:
            self._current[video] = self._drawn[video]
        return self._frames(review, samples)

    def _frames(self, review: Review, samples: Collection[int]) -> dict[int, tuple[str, bytes]]:
        scan, folder, found = review.scan, self._survey.folder, {}
        frames = {at: f"_f{scan.samples['frame'][at]:06d}.jpg" for at in samples}
        full = {at: with_ending(f"frames/{file_name(scan.recording)}", ending) for at, ending in frames.items()}
        small = {at: f"{_PREVIEWS}{scan.check}{ending}" for at, ending in frames.items()}
        for at in set(samples) - set(scan.snapshots):
            if (folder / full[at]).is_file() and (folder / small[at]).is_file():
                found[at] = full[at], (folder / small[at]).read_bytes()
                self._current.update({full[at]: "", small[at]: ""})
        for at, snapshot in taken(scan, review.recording, set(samples) - set(scan.snapshots) - set(found)):
            self._put(full[at], snapshot.full)
            self._put(small[at], snapshot.preview)
            found[at] = full[at], snapshot.preview
        for at in set(samples) & set(scan.snapshots):
            self._put(full[at], scan.snapshots[at].full)
            found[at] = full[at], scan.snapshots[at].preview
        return found

    def keep_all(self) -> None:
        """For a run that is broken off, so that the next one knows which files are ours."""
        self._current = {**self._current, **self._earlier}
        with suppress(OSError):
            self._save()

    def _stem(self, video: str, recording: str) -> str:
        stem = os.path.splitext(video)[0]
        stem = stem if self._stems[name_key(stem)] == self._uses[video] else video
        return stem if self._uses[video] == 1 else f"{file_name(recording)}/{stem}"  # a sheet may cut it into several

    def remove_the_rest(self) -> None:
        for name in self._earlier.keys() - self._current.keys():
            is_table = name.endswith(_OF_A_CAMPAIGN) and Path(name).name == name
            is_ours = is_table or name.startswith(("viame/", "mot/", "frames/", "annotated/", _PREVIEWS))
            if is_ours and ".." not in Path(name).parts:
                (self._survey.folder / name).unlink(missing_ok=True)
        self._save()

    def draw(self, recording: Recording, counts: Counts) -> None:
        from uod_plugin.survey.annotating import annotate

        name = _video_name(recording.name)
        if name in self._current and (self._survey.folder / name).exists():
            return
        recording.require_unchanged()
        annotate(recording, counts, recording.within(self._survey.settings), self._survey.folder / name)
        self._current[name] = self._drawn[name]
        self._save()

    def _put(self, name: str, content: bytes) -> str:
        path = self._survey.folder / name
        if not (path.is_file() and path.read_bytes() == content):
            with atomic_file(path) as draft:
                draft.write_bytes(content)
        self._current[name] = ""
        return digest(content)

    def _save(self) -> None:
        with atomic_file(self._list) as draft:
            draft.write_text(json.dumps(self._current))


def _video_name(recording: str) -> str:
    return with_ending(f"{ANNOTATED}/{file_name(recording)}", ".mp4")
