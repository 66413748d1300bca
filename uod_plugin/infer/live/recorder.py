"""Keeps a live source's video, with its true times, in files that a power cut leaves playable."""

import errno
import itertools
import os
import queue
import shutil
import threading
import time
from collections import deque
from pathlib import Path
from typing import Any, Callable, Deque, Optional, Tuple

import cv2
import numpy as np

from ...common.errors import UodError
from ...common.files import check_writable
from . import matroska
from .frames import CodedFrame

SYNC_S = 1.0  # at most this much is lost with the power
MOST_WAITING_BYTES = 128 << 20
JPEG_QUALITY = 90
SPARE_BYTES = 64 << 20  # of the disk are left for the log
LONGEST_GAP_S = 3600  # a longer one, or a step back, shows that the computer's clock was set


class _Part:
    """One file, of one codec and size. `key` is its first frame, or None for JPEG images."""

    def __init__(self, path: Path, key: Optional[CodedFrame], start_s: float, kind: object) -> None:
        self.path, self.key, self.start_s, self.kind = path, key, start_s, kind
        self.shape: Optional[Tuple[int, int]] = None
        self.last_s = start_s


class Recorder:
    """Use it in a `with` block. A thread does the writing, so that a slow or full disk does not hold up detection.

    No file is written over: `dive.mkv` is followed by `dive-2.mkv`, on a restart and when the video's format changes.
    If frames could not be kept, the block ends with an error.
    """

    def __init__(self, path: Path, say: Callable[[str], None]) -> None:
        if path.suffix.lower() != ".mkv":
            raise UodError(f"{path}: a recording's name must end in .mkv")
        check_writable(path.parent)
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path, self._say, self._problem = path, say, ""
        self._parts: Deque[_Part] = deque(maxlen=8)
        self._jobs: Any = queue.Queue()
        self._given_bytes = self._written_bytes = 0
        self._needs_key = self._has_failed = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def __enter__(self) -> "Recorder":
        return self

    def __exit__(self, kind: Optional[type], *_: object) -> None:
        self._jobs.put(None)
        self._thread.join()
        if self._problem and not (kind and issubclass(kind, Exception)):
            raise UodError(self._problem)

    def add_coded(self, frame: CodedFrame) -> None:
        """Keep a stream's frame as it came."""
        if frame.is_key or (self._parts and not self._needs_key):
            data = matroska.frame_data(frame)
            self._needs_key = not self._add(frame, frame.format, frame.time_s, data, len(data))

    def add_image(self, image: np.ndarray, time_s: float, wait: bool = False) -> None:
        """Keep a BGR image as a JPEG. With `wait`, a slow disk holds up the caller and loses nothing."""
        if wait:
            self._jobs.join()
        self._add(None, image.shape, time_s, image, image.nbytes)

    def place(self, time_s: float, shape: Tuple[int, int]) -> Optional[Tuple[str, float]]:
        """The file that holds the frame of this time, and its time there. This also tells the file its frames' size."""
        parts = reversed(list(self._parts))
        part = next((part for part in parts if part.start_s - 1e-4 <= time_s < part.last_s + 1), None)
        if part is None or self._has_failed:
            return None
        part.shape = part.shape or shape
        return part.path.name, time_s - part.start_s

    def _add(self, frame: Optional[CodedFrame], kind: object, time_s: float, data: Any, size: int) -> bool:
        if self._given_bytes - self._written_bytes > MOST_WAITING_BYTES:
            self._report(f"{self._path}: frames are missing, because they came faster than they could be written")
            return False
        part = self._parts[-1] if self._parts else None
        is_key = frame is None or frame.is_key
        has_jumped = part is not None and not -1 < time_s - part.last_s < LONGEST_GAP_S
        if part is None or (is_key and (kind != part.kind or has_jumped)):
            part = _Part(self._free_name(), frame, time_s, kind)
            part.shape = None if frame else data.shape[:2]
            self._parts.append(part)
        elif has_jumped:  # no file can begin with this frame, so it follows on from the last
            part.start_s += time_s - part.last_s - 1 / 30
        part.last_s = time_s
        self._given_bytes += size
        self._jobs.put((part, data, time_s - part.start_s, is_key, size))
        return True

    def _free_name(self) -> Path:
        stem, suffix, ours = self._path.stem, self._path.suffix, [part.path for part in self._parts]
        names = (self._path.with_name(f"{stem}-{n}{suffix}") if n > 1 else self._path for n in itertools.count(1))
        return next(name for name in names if name not in ours and not os.path.lexists(name))

    def _report(self, problem: str) -> None:
        if problem != self._problem:
            self._say(problem)
        self._problem = problem

    def _run(self) -> None:
        file: Optional[_File] = None
        job: Any = ()
        while job is not None:
            try:
                job = self._jobs.get(timeout=SYNC_S)
            except queue.Empty:
                job = ()
            try:
                if not self._has_failed:
                    file = self._write(file, job)
            except OSError as error:
                self._has_failed = True
                self._report(f"{self._path}: the recording has stopped: {error.strerror}")
            if job:
                self._written_bytes += job[-1]
                self._jobs.task_done()

    def _write(self, file: Optional["_File"], job: Any) -> Optional["_File"]:
        if file and (job is None or (job and job[0] is not file.part)):
            file.close()
            file = None
        if job:
            file = file or _File(job[0])
            file.add(*job[1:-1])
        if file and time.monotonic() - file.synced_s >= SYNC_S:
            file.sync()
            if shutil.disk_usage(self._path.parent).free < SPARE_BYTES:
                file.close()
                raise OSError(errno.ENOSPC, "the disk is nearly full")
        return file


class _File:
    def __init__(self, part: _Part) -> None:
        self.part, self.synced_s, self._shape = part, 0.0, part.shape
        self._file = part.path.open("xb")
        self._file.write(matroska.header(part.key, part.start_s, self._shape))

    def add(self, data: Any, video_s: float, is_key: bool) -> None:
        if isinstance(data, np.ndarray):
            data = cv2.imencode(".jpg", data, (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY))[1].tobytes()
        self._file.write(matroska.cluster(data, video_s, is_key))
        self._file.flush()

    def sync(self) -> None:
        if self._shape != self.part.shape:
            self._shape = self.part.shape
            self._file.seek(0)
            self._file.write(matroska.header(self.part.key, self.part.start_s, self._shape))
            self._file.seek(0, os.SEEK_END)
        os.fsync(self._file.fileno())
        self.synced_s = time.monotonic()

    def close(self) -> None:
        with self._file:
            self.sync()
