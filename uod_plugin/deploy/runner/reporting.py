"""Gives each frame's result to the log and the view."""

import time
from collections import deque
from typing import IO, Any, Deque, Dict, Iterable, Iterator, Optional, Sequence, Tuple

import numpy as np

from ...common.text import to_stderr
from ...infer import Counts, Detections
from ...infer.live import LiveFrame, Recorder
from .drawing import preview
from .output import as_line
from .view import NamedCounts, View


class Reporter:
    """Frames pass through `note` on their way to the detector, and their results come to `report` in the same order."""

    def __init__(
        self,
        out: IO[str],
        names: Sequence[str],
        counts: Optional[Counts],
        view: Optional[View],
        recorder: Optional[Recorder],
    ) -> None:
        self._out, self._names, self._counts, self._view, self._recorder = out, names, counts, view, recorder
        self._waiting: Deque[Tuple[Optional[np.ndarray], bool]] = deque()
        self._frames = self._damaged = 0
        self._first_s = self._last_s = 0.0

    def note(self, frames: Iterable[Any]) -> Iterator[Any]:
        for frame in frames:
            self._first_s = self._first_s or time.monotonic()
            if isinstance(frame, LiveFrame):
                self._waiting.append((frame.image, frame.is_damaged))
            else:  # many may wait for their background
                self._waiting.append((preview(frame.image) if self._view else None, False))
            yield frame

    def report(self, found: Detections) -> None:
        (image, is_damaged), counts = self._waiting.popleft(), self._named_counts()
        more: Dict[str, Any] = {"counts": counts} if self._counts else {}
        if is_damaged:
            more["damaged"] = True
        place = self._recorder.place(found.time_s, found.shape) if self._recorder else None
        if place:
            more.update(video=place[0], video_s=round(place[1], 3))
        self._out.write(as_line(found, self._names, self._counts is not None, **more))
        self._out.flush()
        if self._view and image is not None:
            self._view.show(image, found, counts, is_damaged)
        self._frames, self._damaged, self._last_s = self._frames + 1, self._damaged + is_damaged, time.monotonic()

    def sum_up(self) -> None:
        if self._frames:
            rate = self._frames / max(self._last_s - self._first_s, 1e-3)
            to_stderr(
                f"{self._frames} frames, {rate:.1f} a second" + (f"; {self._damaged} damaged" if self._damaged else "")
            )
        for name, counts in self._named_counts().items():
            to_stderr(f"{name}: " + ", ".join(f"{key} {count}" for key, count in counts.items() if key != "now"))

    def _named_counts(self) -> NamedCounts:
        by_class = self._counts.by_class() if self._counts else {}
        return {self._names[class_id]: counts for class_id, counts in by_class.items()}
