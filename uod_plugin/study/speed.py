"""The speed of a study's models, timed side by side when nothing of the study is training."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

from uod_plugin.study import fingerprints, training
from uod_plugin.study.outcome import Outcome, Speeds
from uod_plugin.study.store import Job, read_json, write_json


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
        inputs = [job.options.get(name) for name in ("restore", "motion", "look_ahead")]
        network = fingerprints.of_values(job.model, outcome.results[job.training].imgsz, inputs)
        jobs[label] = first.setdefault(network, job)
    file, timed = out / "speed.json", [job.training for job in first.values()]
    record = read_json(file) if file.exists() else {}
    if record.get("runs") != timed or record.get("device") != device:
        times, machine = training.time_side_by_side([job.weights for job in first.values()], images, device)
        record = {"runs": timed, "device": device, "machine": machine, "image_ms": times}
        write_json(file, record)
    image_ms = dict(zip(timed, record["image_ms"]))
    return Speeds(record["machine"], {label: image_ms[job.training] for label, job in jobs.items()})
