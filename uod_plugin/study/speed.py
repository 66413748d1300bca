"""The speed of a study's models, timed side by side when nothing of the study is training."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Sequence

import numpy as np

from uod_plugin.common.cores import usable_cores
from uod_plugin.common.images import read_image
from uod_plugin.infer import Detector
from uod_plugin.integration.safe_loading import load_model
from uod_plugin.models.torch_backend import TorchBackend
from uod_plugin.study import fingerprints, training
from uod_plugin.study.outcome import Outcome, Speeds
from uod_plugin.study.store import Job, read_json, write_json

_ROUNDS = 5


def measure(outcome: Outcome, images: Sequence[Path], device: str | None, out: Path) -> Speeds:
    """Each label's first finished run stands for it. The times are kept until the set of models changes."""
    jobs: dict[str, Job] = {}
    for run in outcome.runs:
        if run.job.training in outcome.results and run.job.weights.exists():
            jobs.setdefault(run.label, run.job)
    if not jobs:
        return Speeds()
    # Points of a grid that differ only in how they were trained are one network.
    first: dict[str, Job] = {}
    for label, job in jobs.items():
        inputs = [job.options.get(name) for name in ("restore", "motion", "look_ahead", "min_imgsz")]
        network = fingerprints.of_values(job.model, outcome.results[job.training].imgsz, inputs)
        jobs[label] = first.setdefault(network, job)
    file, timed = out / "speed.json", [job.training for job in first.values()]
    record = read_json(file) if file.exists() else {}
    if record.get("runs") != timed or record.get("device") != device:
        times, machine = _time_side_by_side([job.weights for job in first.values()], images, device)
        record = {"runs": timed, "device": device, "machine": machine, "image_ms": times}
        write_json(file, record)
    image_ms = dict(zip(timed, record["image_ms"]))
    return Speeds(record["machine"], {label: image_ms[job.training] for label, job in jobs.items()})


def _time_side_by_side(models: Sequence[Path], files: Sequence[Path], device: str | None) -> tuple[list[float], str]:
    """The median milliseconds from a decoded image to its boxes for each model, and the machine's description.

    The models take turns, so that a change in the machine's load or clock falls on all alike.
    """
    images, threads = list(map(read_image, files)), usable_cores()
    backends = [TorchBackend(model, load_model(model).model, device or "", threads) for model in models]
    detectors = [Detector(backend, rect=False) for backend in backends]
    times = np.zeros((1 + _ROUNDS, len(models), len(images)))  # the first round warms up
    for turn, model, image in np.ndindex(times.shape):
        start_s = time.perf_counter()
        detectors[model].detect(images[image])
        times[turn, model, image] = time.perf_counter() - start_s
    return (np.median(times[1:], axis=(0, 2)) * 1000).tolist(), training.machine_name(backends[0].device)
