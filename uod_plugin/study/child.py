"""The process of one run. It reads its job from standard input, and stops if the process that started it dies."""

from __future__ import annotations

import json
import os
import sys
import threading
import time
from contextlib import suppress

import psutil

from uod_plugin.common.errors import UodError
from uod_plugin.common.locking import locked_folder
from uod_plugin.study.store import Job


def kill_with_children(pid: int) -> None:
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
    kill_with_children(os.getpid())


def main() -> None:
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
    main()
