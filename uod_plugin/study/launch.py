"""Starts a run in a process of its own, so that a crash or a leak ends with it. Dask workers call this."""

from __future__ import annotations

import dataclasses
import json
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from uod_plugin.common.errors import UodError
from uod_plugin.common.locking import locked_folder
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
    command = [sys.executable, "-u", "-m", "uod_plugin.study.launch", str(os.getpid())]
    with (job.folder / LOG).open("ab") as log:
        start = log.tell()
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=log, stderr=log, cwd=job.folder, env=_environment()
        ) as child:
            try:
                child.communicate(json.dumps(dataclasses.asdict(job)).encode())
            except BaseException:
                _kill_with_children(child.pid)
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


def _kill_with_children(pid: int) -> None:
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        for one in (*process.children(recursive=True), process):
            with suppress(psutil.Error):
                one.kill()


def _stop_with(parent_pid: int) -> None:
    # Polled, because on Windows a thread that waits on standard input hangs the loading of NumPy's libraries.
    with suppress(psutil.Error):
        parent = psutil.Process(parent_pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    _kill_with_children(os.getpid())


def _main() -> None:
    """The run's own process, which reads its job from standard input."""
    job = Job(**json.load(sys.stdin))
    threading.Thread(target=_stop_with, args=[int(sys.argv[1])], daemon=True).start()
    with suppress(OSError):  # a worker may lack it, and needs it only for names that it would then not find
        os.chdir(job.cwd)
    try:
        # A worker that a killed study has left behind may be at this very run.
        with locked_folder(job.folder, wait_s=-1):
            if not job.result_file.exists():
                from uod_plugin.study.work import complete

                complete(job)
    except UodError as error:
        sys.exit(" ".join(str(error).split()))


if __name__ == "__main__":
    _main()
