"""One run: train, or go on training, then score."""

from __future__ import annotations

import csv
import dataclasses
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
import ultralytics

from uod_plugin import __version__
from uod_plugin.common.errors import UodError
from uod_plugin.common.text import read_text
from uod_plugin.evaluate.evaluation import evaluate
from uod_plugin.evaluate.metrics import ALL
from uod_plugin.evaluate.truth import open_dataset
from uod_plugin.study import fingerprints, training
from uod_plugin.study.datasets import thinned
from uod_plugin.study.store import Job, Result, TimeSpent, read_json, write_json


def complete(job: Job) -> None:
    folder = job.folder / "train"
    _require_same_data(job)
    yolo = training.open_model(job.model)
    if fingerprints.of_request(training.contents_of(yolo), job.options) != job.request:
        raise UodError(f"{job.model}: it or its weights have changed since the study began; run the study again")
    write_json(job.folder / "job.json", dataclasses.asdict(job))
    try:
        _train(job, yolo, folder)
        scores, notes = _score(job)
    finally:
        _require_same_data(job, spoilt=folder)
    val_curve, loss_curve = _curves(folder / "results.csv", job.options.get("val", True))
    result = Result(
        scores,
        notes,
        val_curve,
        loss_curve,
        **dataclasses.asdict(_time_spent(folder)),
        **training.size_of(job.weights)._asdict(),
        versions=f"uod_plugin {__version__}, ultralytics {ultralytics.__version__}",
    )
    write_json(job.result_file, dataclasses.asdict(result))


def _curves(file: Path, validated: bool) -> tuple[list[float], list[float]]:
    """For each epoch, the val mAP50-95 and the sum of the training losses."""
    try:
        epochs = list(csv.DictReader(read_text(file, limit_mib=64).splitlines()))
        losses = [sum(float(epoch[key]) for key in epoch if key.startswith("train/")) for epoch in epochs]
        return [float(epoch["metrics/mAP50-95(B)"]) for epoch in epochs if validated], losses
    except (KeyError, TypeError, ValueError, AttributeError, csv.Error):
        raise UodError(f"{file}: is damaged; delete its folder, and the run is trained again") from None


def _time_spent(folder: Path) -> TimeSpent:
    file, advice = folder / "time.json", "delete it, and the time so far counts as 0"
    return read_json(file, TimeSpent, advice) if file.exists() else TimeSpent(0, 0, "unknown")


def _require_same_data(job: Job, spoilt: Path | None = None) -> None:
    """`spoilt` is a training that has been going on, and so has learnt from a mixture if its data have changed."""
    parts = fingerprints.of_dataset(open_dataset(job.data, "val"))
    if spoilt and any(parts.get(part) != job.parts[part] for part in ("train", "val")):
        shutil.rmtree(spoilt, ignore_errors=True)
    if parts != job.parts:
        raise UodError(f"{job.data}: has changed since the study began; run the study again")


def _train(job: Job, yolo: Any, folder: Path) -> None:
    options, data = dict(job.options), Path(job.data)
    if "fraction" in options:
        data = thinned(open_dataset(data, "val"), options.pop("fraction"), job.folder)
    if not (folder / "weights" / "last.pt").exists():
        shutil.rmtree(folder, ignore_errors=True)
    before = _time_spent(folder)
    wall_s, cpu_s = before.wall_s - time.perf_counter(), before.cpu_s - _cpu_s()

    def note_time(machine: str) -> None:
        write_json(folder / "time.json", vars(TimeSpent(wall_s + time.perf_counter(), cpu_s + _cpu_s(), machine)))

    training.train(yolo, data, folder, {**options, "seed": job.seed}, note_time)


def _cpu_s() -> float:
    """With the data loaders' processes, alive or ended."""
    process, total = psutil.Process(), 0.0
    for one in (process, *process.children(recursive=True)):
        with suppress(psutil.Error):
            total += sum(one.cpu_times()[:4])
    return total


def _score(job: Job) -> tuple[dict[str, Any], list[str]]:
    folder = job.result_file.parent
    shutil.rmtree(folder, ignore_errors=True)  # left by a kill
    single_cls, device = job.options.get("single_cls", False), training.first_device(job.options)
    scores: dict[str, Any] = {part: {} for part in ("val", "test") if part in job.parts}
    notes: list[str] = []
    for part, groups in scores.items():
        settings = {"by": job.by, "conf": job.conf, "single_cls": single_cls, "device": device}
        evaluation = evaluate([job.weights], job.data, folder / part, split=part, **settings)
        for row in evaluation.scores[str(job.weights)].rows:
            if ALL in (row.group, row.class_name):
                figures = {name: estimate.value for name, estimate in row.metrics.items()}
                groups.setdefault(row.group, {})[row.class_name] = {**figures, "labels": row.counts.labels}
        notes += [f"{part}: {note}" for note in evaluation.notes if "interval" not in note]  # the tables have their own
    return scores, notes
