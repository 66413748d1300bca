"""Starts a run in a process of its own, so that a crash or a leak ends with it. Dask workers call this."""

from __future__ import annotations

import dataclasses
import json
import os
import subprocess
import sys
from pathlib import Path

from uod_plugin.integration import activation
from uod_plugin.study.child import kill_with_children
from uod_plugin.study.store import MARKER, Job

LOG = "log.txt"


def launch(job: Job) -> str | None:
    """Do whatever the run still lacks. Gives None, or why it failed."""
    if not Path(job.out, MARKER).is_file():
        return f"the worker cannot see {job.out}; all machines need it and the data at the same paths"
    if job.result_file.exists():
        return None
    job.folder.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-u", "-m", "uod_plugin.study.child", str(os.getpid())]
    with (job.folder / LOG).open("ab") as log:
        start = log.tell()
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=log, stderr=log, cwd=job.folder, env=_environment()
        ) as child:
            try:
                child.communicate(json.dumps(dataclasses.asdict(job)).encode())
            except BaseException:
                kill_with_children(child.pid)
                raise
    if job.result_file.exists():
        return None
    lines = (job.folder / LOG).read_bytes()[start:].decode(errors="replace").strip().splitlines()
    cause = lines[-1][:500] if child.returncode > 0 and lines else f"was killed by signal {-child.returncode}"
    return f"{cause} (see {job.folder / LOG})"


def _environment() -> dict[str, str]:
    environment = {**os.environ, "ULTRALYTICS_SAFE_LOAD": "1", "YOLO_OFFLINE": "1", "PYTHONIOENCODING": "utf-8"}
    if "ultralytics" in sys.modules and activation.requested_threads is None:
        environment.pop("OMP_NUM_THREADS", None)  # importing Ultralytics has set it, and not the user
    return environment
