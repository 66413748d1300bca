"""The process of one run. It reads its job from standard input, and stops when that closes."""

from __future__ import annotations

import json
import os
import sys
import threading
from contextlib import suppress

import psutil

from uod_plugin.common.errors import UodError
from uod_plugin.common.locking import locked_folder
from uod_plugin.study.store import Job


def _stop_with_the_parent() -> None:
    os.read(0, 1)
    for helper in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            helper.kill()
    os._exit(1)


def main() -> None:
    job = Job(**json.loads(sys.stdin.readline()))
    threading.Thread(target=_stop_with_the_parent, daemon=True).start()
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
