"""Restoring files: an image, a folder, a video or a dataset. This is `uod restore`."""

from __future__ import annotations

import json
import warnings
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Iterator, NamedTuple, Sequence

import cv2
import numpy as np
import yaml

from uod_plugin.common.errors import UodError
from uod_plugin.common.files import atomic_folder
from uod_plugin.common.progress import in_threads, watched
from uod_plugin.common.text import printable
from uod_plugin.restore import Restoration, is_usable, parse_restoration, quality_index, search, uciqe, uiqm
from uod_plugin.restore.arrays import shrunk
from uod_plugin.restore.image_files import read_image_file
from uod_plugin.restore.plan import RECORD, SHEET, Task, plan_for
from uod_plugin.restore.sheet import before_and_after
from uod_plugin.restore.tuning import MAX_FRAMES, optimiser_named
from uod_plugin.video import VideoReader, VideoWriter, is_video

SCORE_EVERY_S = 2.0
SIZES = (32, 8192)


class Scores(NamedTuple):
    q: float
    uiqm: float
    uciqe: float

    @classmethod
    def mean(cls, several: Sequence[Scores]) -> Scores:
        return cls(*np.mean(several, axis=0).tolist())


@dataclass(frozen=True)
class Restored:
    """One file that was written. `target` is relative to the output folder."""

    source: Path
    target: Path
    before: Scores
    after: Scores


@dataclass(frozen=True)
class RestoreReport:
    """`problems` name the files that were unreadable or damaged; `notes` cost nothing."""

    restoration: Restoration
    files: list[Restored]
    problems: list[str]
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        files = [
            {
                "source": str(file.source),
                "result": file.target.as_posix(),
                "before": file.before._asdict(),
                "after": file.after._asdict(),
            }
            for file in self.files
        ]
        return {"restore": self.restoration.to_dict(), "problems": self.problems, "notes": self.notes, "files": files}


def restore_files(
    source: Path, out: Path, restore: Any = "wiener", size: int = 640, optimiser: str = "nelder-mead", seed: int = 0
) -> RestoreReport:
    """Write restored copies at full size, a sheet and a record into the new folder `out`.

    `restore` is "auto" or what `parse_restoration` takes; its parameters belong to a long side of `size` pixels.
    A file that cannot be read is left out and reported. If that is all of them, nothing is written.
    """
    if not SIZES[0] <= size <= SIZES[1]:
        raise UodError(f"imgsz must be from {SIZES[0]} to {SIZES[1]}, not {size}")
    optimiser_named(optimiser)
    is_auto = str(restore).strip().lower() == "auto"
    restoration = parse_restoration("wiener" if is_auto else restore, size)
    if restoration is None:
        raise UodError("restoration is off, so there is nothing to do; choose a method")
    plan = plan_for(source, out)

    with atomic_folder(out) as draft, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL")  # its remarks on odd metadata and on large images
        samples = list(islice(_samples(plan.tasks, size), MAX_FRAMES))
        report = RestoreReport(
            search(samples, size, optimiser, seed) if is_auto and samples else restoration, [], [], []
        )
        for finding in plan.ledger.findings:
            (report.notes if finding.outcome == "noted" else report.problems).append(str(finding))
        if is_auto and not samples:
            report.notes.append(f"{source}: has no usable image to search on, so the defaults were used")

        images = [task for task in plan.tasks if not is_video(task.source)]
        results = in_threads(lambda task: _attempt(task, draft, report), images, "Restoring images")
        results += [_attempt(task, draft, report) for task in plan.tasks if is_video(task.source)]
        report.files.extend(filter(None, results))
        report.problems.sort()
        report.notes.sort()
        if not report.files:
            raise UodError("\n".join(map(printable, report.problems[:10])))

        samples = samples or [_sample(report.files[0].source, size)]
        pairs = [(sample, report.restoration.full_size(sample)) for sample in samples]
        cv2.imencode(".png", before_and_after(pairs, str(report.restoration)))[1].tofile(draft / SHEET)
        (draft / RECORD).write_text(json.dumps(report.to_dict(), indent=1))
        if plan.data_yaml:
            (draft / "data.yaml").write_text(yaml.safe_dump(plan.data_yaml, sort_keys=False))
    return report


def _samples(tasks: Sequence[Task], size: int) -> Iterator[np.ndarray]:
    """Usable images, from files that are spread over the whole list however few are taken."""
    stride = max(1, len(tasks) // MAX_FRAMES)
    for task in (task for start in range(stride) for task in tasks[start::stride]):
        try:
            sample = _sample(task.source, size)
        except UodError:
            continue  # reported when its turn comes
        if is_usable(sample):
            yield sample


def _sample(path: Path, size: int) -> np.ndarray:
    """An image, or a video's first usable frame (failing that, its last), at no more than `size`."""
    if not is_video(path):
        return shrunk(read_image_file(path).image, size)
    with VideoReader(path) as video:
        for frame in video:
            if is_usable(frame.scaled(min(size, max(frame.shape)))):
                break
        return shrunk(frame.image, size)


def _scores(image: np.ndarray, size: int) -> Scores:
    small = shrunk(image, size)
    return Scores(quality_index(small), uiqm(small), uciqe(small))


def _attempt(task: Task, folder: Path, report: RestoreReport) -> Restored | None:
    (folder / task.target).parent.mkdir(parents=True, exist_ok=True)
    try:
        before, after = (_restore_video if is_video(task.source) else _restore_image)(task, folder, report)
    except UodError as error:
        report.problems.append(str(error))
        return None
    return Restored(task.source, task.target, before, after)


def _restore_image(task: Task, folder: Path, report: RestoreReport) -> tuple[Scores, Scores]:
    file = read_image_file(task.source)
    if task.label:
        try:
            rows = task.label.read_bytes()
        except OSError as error:  # without its labels, the image would train as background
            raise UodError(f"{task.label}: {error.strerror}") from None
        (folder / task.label_target).parent.mkdir(parents=True, exist_ok=True)
        (folder / task.label_target).write_bytes(rows)
    restored = report.restoration.full_size(file.image)
    file.save_with(restored, folder / task.target)
    if file.remark:
        report.notes.append(f"{task.source}: {file.remark}")
    return _scores(file.image, report.restoration.size), _scores(restored, report.restoration.size)


def _restore_video(task: Task, folder: Path, report: RestoreReport) -> tuple[Scores, Scores]:
    before, after, next_score_s = [], [], 0.0
    with VideoReader(task.source) as video, VideoWriter(folder / task.target, video.fps) as writer:
        total = round((video.duration_s or 0) * video.fps)
        for frame in watched(video, task.source.name, total):
            restored = report.restoration.full_size(frame.image)
            writer.pixel_aspect = video.pixel_aspect
            writer.write(restored, frame.time_s)
            if frame.time_s >= next_score_s:
                next_score_s = frame.time_s + SCORE_EVERY_S
                before.append(_scores(frame.image, report.restoration.size))
                after.append(_scores(restored, report.restoration.size))
    report.problems.extend(f"{task.source}: {loss}" for loss in video.losses)
    return Scores.mean(before), Scores.mean(after)
