"""Detections as JSON lines."""

import json
import os
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Iterator, Optional, Sequence

from .errors import RunnerError
from .pipeline import Detections


def as_line(found: Detections, names: Sequence[str]) -> str:
    boxes = [
        {"class": int(kind), "name": names[int(kind)], "score": round(score, 4), "xyxy": [round(x, 2) for x in xyxy]}
        for *xyxy, score, kind in found.boxes.tolist()
    ]
    return json.dumps({"frame": found.number, "time_s": round(found.time_s, 4), "boxes": boxes}) + "\n"


@contextmanager
def opened(path: Optional[Path], live: bool) -> Iterator[IO[str]]:
    """A recording's file appears when it is whole. A live source's is added to, so a restart loses nothing."""
    if path is None:
        yield sys.stdout
        return
    if path.suffix != ".jsonl":  # so that a slip cannot write over footage
        raise RunnerError(f"{path}: the output's name must end in .jsonl")
    path.parent.mkdir(parents=True, exist_ok=True)
    if live:
        with path.open("a") as file:
            if _ends_within_a_line(path):  # after a power cut
                file.write("\n")
            yield file
        return
    if path.exists() and (path.is_dir() or path.stat().st_size):  # it may be a camera's log, which cannot be made again
        raise RunnerError(f"{path}: already exists; choose another name")
    draft = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with draft.open("w") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        if draft.exists():
            draft.unlink()


def _ends_within_a_line(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 1, 0))
        return file.read() not in (b"", b"\n")
