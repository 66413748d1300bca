"""Detections as JSON lines, and messages beside them."""

import json
import os
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Iterator, Optional, Sequence

from ...common.errors import UodError
from ...common.files import atomic_file
from ...infer import Detections
from ...infer.live.recorder import SYNC_S


def as_line(found: Detections, names: Sequence[str], has_tracks: bool = False, **more: Any) -> str:
    boxes = [
        {"class": class_id, "name": names[class_id], "score": round(score, 4), "xyxy": [round(x, 2) for x in xyxy]}
        for xyxy, score, class_id in zip(found.xyxy.tolist(), found.score.tolist(), found.class_id.tolist())
    ]
    for box, track_id in zip(boxes, found.track_id.tolist() if has_tracks else ()):
        box["track"] = track_id or None
    return json.dumps({"frame": found.frame, "time_s": round(found.time_s, 4), "boxes": boxes, **more}) + "\n"


@contextmanager
def opened(path: Optional[Path], live: bool) -> Iterator[IO[str]]:
    """A recording's file appears when it is whole. A live source's is added to, so a restart loses nothing."""
    if path is None:
        yield sys.stdout
        return
    if path.suffix != ".jsonl":  # so that a slip cannot write over footage
        raise UodError(f"{path}: the output's name must end in .jsonl")
    path.parent.mkdir(parents=True, exist_ok=True)
    if live:
        with path.open("a") as file, _synced(file):
            if _ends_within_a_line(path):  # after a power cut
                file.write("\n")
            yield file
        return
    if path.exists() and (path.is_dir() or path.stat().st_size):  # it may be a camera's log, which cannot be made again
        raise UodError(f"{path}: already exists; choose another name")
    with atomic_file(path) as draft, draft.open("w") as file:
        yield file


@contextmanager
def _synced(file: IO[str]) -> Iterator[None]:
    """Linux would take half a minute to put new lines on the disk. A thread asks, since an SD card can be slow."""
    over = threading.Event()

    def sync() -> None:
        with suppress(OSError):  # a pipe has no disk
            while not over.wait(SYNC_S):
                os.fsync(file.fileno())
            os.fsync(file.fileno())

    thread = threading.Thread(target=sync, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def _ends_within_a_line(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 1, 0))
        return file.read() not in (b"", b"\n")
