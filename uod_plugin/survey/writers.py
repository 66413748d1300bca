"""Writes all that a survey's stored scans and its review give."""

from __future__ import annotations

import json
import os
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterable, Iterator

from uod_plugin.common.files import atomic_file, atomic_files, check_replaceable, digest, name_key, with_ending
from uod_plugin.common.progress import watched
from uod_plugin.common.tables import open_csv, write_rows
from uod_plugin.survey.campaign import Campaign
from uod_plugin.survey.corrections import corrected_animals
from uod_plugin.survey.counts import Counts, count
from uod_plugin.survey.effort import caveat
from uod_plugin.survey.folder import STORE, Survey, file_name
from uod_plugin.survey.recordings import ANNOTATED, Recording
from uod_plugin.survey.report import snapshot_name, write_report
from uod_plugin.survey.review import Review, load_review, read_review, save_review
from uod_plugin.survey.settings import Settings
from uod_plugin.survey.tables import header_of, tables_of, with_columns
from uod_plugin.survey.track_files import track_files

TO_LABEL, MATRIX, METHODS = "to_label", "matrix.csv", "methods.md"
_OF_A_CAMPAIGN = ("_Points.txt", "_Count.csv", "_Metadata.csv")


@dataclass(frozen=True)
class Extras:
    """`corrections` is a review to apply. `video` and `to_label` have the videos decoded a second time."""

    corrections: Path | None = None
    video: bool = False
    to_label: int = 0


@dataclass
class Outcome:
    """`maxn` has the species that were seen, for each recording with counts. `problems` are losses of footage."""

    maxn: dict[str, dict[str, int]] = field(default_factory=dict)
    reviewed: int = 0
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def write_outputs(survey: Survey, extras: Extras) -> Outcome:
    tables = tables_of(survey.campaign)
    for name in (*tables, MATRIX, METHODS):  # before the review and the files of single videos move on without them
        check_replaceable(survey.folder / name)
    outcome = Outcome()
    review = _review(survey, extras.corrections, outcome)
    files, campaign = _Files(survey, tables), Campaign(survey)
    with ExitStack() as stack:
        draft = stack.enter_context(atomic_files(survey.folder))  # a spreadsheet may hold one table open
        streams = {table: stack.enter_context(open_csv(draft / name)) for name, table in tables.items()}
        for table, stream in streams.items():
            write_rows(stream, [header_of(table, survey.recordings[0].columns)], table.separator)
        for recording, counts in _counted(survey, review, "Writing tables"):
            settings = recording.within(survey.settings)
            for table, stream in streams.items():
                write_rows(
                    stream, with_columns(table, table.rows(counts, settings), recording.columns), table.separator
                )
            files.write(counts)
            campaign.add(counts, settings)
            _sum_up(counts, settings, outcome)
        write_rows(stack.enter_context(open_csv(draft / MATRIX)), campaign.matrix())
        (draft / METHODS).write_text(campaign.methods(), encoding="utf-8")
    write_report(survey, review)
    files.remove_the_rest()
    if extras.video:
        for recording, counts in _counted(survey, review, "Drawing videos"):
            if counts.tallies:
                files.draw(recording, counts)
    if extras.to_label:
        outcome.notes.append(_write_to_label(survey, extras.to_label))
    return outcome


def _counted(survey: Survey, review: Review, task: str) -> Iterator[tuple[Recording, Counts]]:
    """The one place where a review enters the tables."""
    for recording, scan in watched(zip(survey.recordings, survey.scans()), task, len(survey.recordings)):
        yield recording, count(scan, corrected_animals(scan, survey.species, review))


def _review(survey: Survey, corrections: Path | None, outcome: Outcome) -> Review:
    """The corrections on top of those that were applied before, which are kept in the store."""
    kept = survey.review_file
    if not corrections and not kept.exists():
        return {}
    checks = {scan.recording: scan.check for scan in survey.scans(snapshots=False) if len(scan.samples)}
    verdicts = load_review(kept) if kept.exists() else {}
    if corrections:
        given = read_review(corrections, survey.species, checks)
        for (recording, class_id), verdict in given.items():
            if (earlier := verdicts.get((recording, class_id), verdict)) != verdict:
                counts = ", ".join(f"{maxn} {name}" for name, maxn in earlier.counts)
                outcome.notes.append(f"{recording}: this review replaces an earlier one ({counts})")
        verdicts = {key: verdict for key, verdict in {**verdicts, **given}.items() if verdict.counts}
        save_review(kept, verdicts)
    review = {key: verdict for key, verdict in verdicts.items() if checks.get(key[0]) == verdict.check}
    for recording in dict.fromkeys(key[0] for key in verdicts if key not in review):
        outcome.notes.append(f"{recording}: its review is not applied, as its videos have changed or gone")
    outcome.reviewed = len(review)
    return review


def _sum_up(counts: Counts, settings: Settings, outcome: Outcome) -> None:
    scan = counts.scan
    if counts.tallies:
        outcome.maxn[scan.recording] = {tally.species: tally.maxn for tally in counts.tallies if tally.maxn}
    outcome.problems += [f"{file.video}: {file.gaps}" for file in scan.accounts if file.is_loss]
    if remark := caveat(scan, settings):
        (outcome.notes if counts.tallies else outcome.problems).append(f"{scan.recording}: {remark}")


def _write_to_label(survey: Survey, frames: int) -> str:
    from uod_plugin.survey.label_export import export_for_labelling

    folder = survey.folder / TO_LABEL
    if folder.exists():
        return f"{folder} was left as it is, since it may hold your labels; move it away to get a new one"
    written = export_for_labelling(survey, frames, folder)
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

    def write(self, counts: Counts) -> None:
        scan, shown = counts.scan, counts.scan.check
        for file, viame, mot in track_files(counts):
            stem = self._stem(file.video, scan.recording) if file else file_name(scan.recording)
            shown += self._put(with_ending(f"viame/{stem}", ".csv"), viame.encode(errors="backslashreplace"))
            self._put(with_ending(f"mot/{stem}", ".txt"), mot.encode())
        for sample, snapshot in scan.snapshots.items():
            self._put(snapshot_name(scan, sample), snapshot.full)
        video = _video_name(scan.recording)
        self._drawn[video] = digest(shown.encode())
        if self._earlier.get(video) == self._drawn[video]:
            self._current[video] = self._drawn[video]

    def _stem(self, video: str, recording: str) -> str:
        stem = os.path.splitext(video)[0]
        stem = stem if self._stems[name_key(stem)] == self._uses[video] else video
        return stem if self._uses[video] == 1 else f"{file_name(recording)}/{stem}"  # a sheet may cut it into several

    def remove_the_rest(self) -> None:
        for name in self._earlier.keys() - self._current.keys():
            is_table = name.endswith(_OF_A_CAMPAIGN) and Path(name).name == name
            if (is_table or name.startswith(("viame/", "mot/", "frames/", "annotated/"))) and ".." not in Path(
                name
            ).parts:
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
