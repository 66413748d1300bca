"""Outputs that appear whole or not at all and have one writer, and the digests that tell files apart."""

from __future__ import annotations

import hashlib
import os
import shutil
import uuid
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from filelock import FileLock, Timeout

from uod_plugin.common.errors import UodError

LOCK = ".lock"


def sha256_of(*files: Path) -> str:
    """Of their bytes, one file after another."""
    digest = hashlib.sha256()
    for file in files:
        with file.open("rb") as stream:
            while block := stream.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()


def _draft_of(path: Path) -> Path:
    """A hidden name beside `path`, so that the final rename stays on one file system. It keeps the suffix."""
    return path.with_name(f".{path.stem[:100]}.{uuid.uuid4().hex[:8]}.partial{path.suffix}")


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a draft path to write, which replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = _draft_of(path)
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a draft folder to fill, which becomes `path` if the block succeeds. `path` must be new or empty."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise UodError(f"{path}: already exists and is not an empty folder; choose another")
    path = path.resolve()
    draft = _draft_of(path)
    draft.mkdir(parents=True)
    try:
        yield draft
        if path.exists():
            path.rmdir()
        draft.rename(path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def locked_folder(folder: Path, wait_s: float = 0) -> Iterator[None]:
    """Make `folder`, and be its only writer for the block. The system frees the lock of a process that is killed.

    The empty file `LOCK` may stay in the folder.
    """
    if folder.exists() and not folder.is_dir():
        raise UodError(f"{folder}: already exists and is not a folder; choose another")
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
