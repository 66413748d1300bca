"""One writer for a folder."""

from __future__ import annotations

from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from filelock import FileLock, Timeout

from uod_plugin.common.errors import UodError
from uod_plugin.common.files import check_writable

LOCK = ".lock"


@contextmanager
def locked_folder(folder: Path, wait_s: float = 0) -> Iterator[None]:
    """Make `folder`, and be its only writer for the block. The system frees the lock of a process that is killed.

    The empty file `LOCK` may stay in the folder.
    """
    check_writable(folder)
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK)
    try:
        lock.acquire(timeout=wait_s)
    except Timeout:
        raise UodError(f"{folder}: another run is writing to it; wait for that, or choose another folder") from None
    try:
        yield
    finally:
        lock.release()
