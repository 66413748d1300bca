"""One pass over one recording: the job that a cluster's worker is given."""

from __future__ import annotations

from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

import cv2
import numpy as np

from uod_plugin.survey.footage import Footage, Sampler
from uod_plugin.survey.recordings import Recording
from uod_plugin.survey.scan import SAMPLE, Picture, Scan
from uod_plugin.survey.settings import Settings
from uod_plugin.survey.tracking import tracked
from uod_plugin.survey.watching import Watcher, open_watcher
from uod_plugin.video import Frame

PREVIEW_SIDE = 1024


@dataclass(frozen=True)
class Scanner:
    model: Path
    sha256: str
    settings: Settings
    device: str | None = None

    def watcher(self) -> Watcher:
        return open_watcher(self.model, self.sha256, self.settings.imgsz, self.device)

    def __call__(self, recording: Recording, tell: Callable[[float], None] = lambda _share: None) -> Scan:
        """`tell` hears how much of the recording is done, from 0 to 1."""
        footage, peaks = Footage(recording), _Peaks()
        fps = self.settings.rate(footage.stated_duration_s())
        sampler = Sampler(self.settings, fps)

        def wanted(frame: Frame) -> bool:
            tell(footage.share_done)
            return sampler(frame)

        samples, boxes, tracks = bytearray(), bytearray(), bytearray()  # a tenth the size of lists of small arrays
        with closing(footage.frames()) as frames:
            watched = self.watcher().watch(filter(wanted, frames), fps)
            seen = ((frame, frame.time_s, max(frame.shape), rows) for frame, rows in watched)
            for sample, (frame, rows, numbers) in enumerate(tracked(seen, self.settings.conf)):
                samples += np.array((frame.index, frame.time_s, *frame.shape[::-1], len(rows)), SAMPLE).tobytes()
                boxes += rows.tobytes()
                tracks += numbers.tobytes()
                peaks.note(sample, frame, rows, numbers)
        best = peaks.best()
        return Scan(
            recording.name,
            tuple(footage.accounts),
            fps,
            np.frombuffer(samples, SAMPLE),
            np.frombuffer(boxes, np.float32).reshape(-1, 6),
            np.frombuffer(tracks, np.int32),
            {kind: sample for kind, (sample, _) in best.items()},
            {sample: _picture(frame) for sample, frame in dict(best.values()).items()},
        )


class _Peaks:
    """Holds on to the frames that a reviewer will want, so that nothing is decoded twice."""

    def __init__(self) -> None:
        self._most: Counter[int] = Counter()
        self._frames: dict[int, tuple[int, Frame]] = {}
        self._nearest: dict[int, tuple[int, Frame]] = {}
        self._nearest_score = -1.0

    def note(self, sample: int, frame: Frame, boxes: np.ndarray, tracks: np.ndarray) -> None:
        for kind, count in Counter(boxes[tracks > 0, 5].astype(int).tolist()).items():
            if count > self._most[kind]:
                self._most[kind], self._frames[kind] = count, (sample, frame)
        score, kind = max(boxes[:, 4:].tolist(), default=(0.0, 0))
        if score > self._nearest_score:
            self._nearest_score, self._nearest = score, {int(kind): (sample, frame)}

    def best(self) -> dict[int, tuple[int, Frame]]:
        return dict(sorted(self._frames.items())) or self._nearest


def _picture(frame: Frame) -> Picture:
    preview = frame.scaled(min(PREVIEW_SIDE, max(frame.shape)))
    return Picture(jpeg(frame.image, 90), jpeg(preview, 75))


def jpeg(image: np.ndarray, quality: int) -> bytes:
    return cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, quality))[1].tobytes()
