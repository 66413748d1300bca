"""Starts a run in a process of its own, so that a crash or a leak ends with it. Dask workers call this."""

from __future__ import annotations

import dataclasses
import json
import os
import subprocess
import sys
from pathlib import Path

from uod_plugin.integration import activation
from uod_plugin.study.store import MARKER, Job

LOG = "log.txt"


def launch(job: Job) -> str | None:
    """Do whatever the run still lacks. Gives None, or why it failed."""
    if not Path(job.out, MARKER).is_file():
        return f"the worker cannot see {job.out}; all machines need it and the data at the same paths"
    if job.result_file.exists():
        return None
    job.folder.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-u", "-m", "uod_plugin.study.child"]
    with (job.folder / LOG).open("ab") as log:
        start = log.tell()
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=log, stderr=log, cwd=job.folder, env=_environment(), bufsize=0
        ) as child:
            # The pipe stays open: the child stops when it closes, however this process ends.
            child.stdin.write(json.dumps(dataclasses.asdict(job)).encode() + b"\n")  # type: ignore[union-attr]
            status = child.wait()
    if job.result_file.exists():
        return None
    lines = (job.folder / LOG).read_bytes()[start:].decode(errors="replace").strip().splitlines()
    cause = lines[-1][:500] if status > 0 and lines else f"was killed by signal {-status}"
    return f"{cause} (see {job.folder / LOG})"


def _environment() -> dict[str, str]:
    environment = {**os.environ, "ULTRALYTICS_SAFE_LOAD": "1", "YOLO_OFFLINE": "1"}
    if "ultralytics" in sys.modules and activation.requested_threads is None:
        environment.pop("OMP_NUM_THREADS", None)  # importing Ultralytics has set it, and not the user
    return environment
