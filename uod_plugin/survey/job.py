"""One pass over one recording: the job that a cluster's worker is given."""

from __future__ import annotations

import threading
from collections import deque
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Callable, Iterable, Iterator

import cv2
import numpy as np

from uod_plugin.common.errors import UodError
from uod_plugin.infer import Backend, Detections, Detector, MaxN, TimedImage, Tracker
from uod_plugin.models.loading import load_backend, model_digest
from uod_plugin.motion.background import LOOK_AHEAD, STEP
from uod_plugin.survey.footage import Footage, Sampler
from uod_plugin.survey.recordings import Recording
from uod_plugin.survey.scan import SAMPLE, Scan, Snapshot
from uod_plugin.survey.settings import LOWEST_SCORE, Settings
from uod_plugin.video import Frame

PREVIEW_SIDE = 1024
USUAL_FPS = 28  # of cameras, which the background's window is reckoned in

_loading = threading.Lock()  # a Dask worker does several recordings at once


@dataclass(frozen=True)
class ScanJob:
    model: Path
    sha256: str
    settings: Settings
    device: str | None = None

    def backend(self) -> Backend:
        """The model with this digest, loaded once in each process."""
        with _loading:
            return _load(self.model, self.sha256, self.device)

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
            for sample, (frame, found) in enumerate(self._tracked(filter(wanted, frames), fps)):
                samples += np.array((found.frame, found.time_s, *found.shape[::-1], len(found)), SAMPLE).tobytes()
                boxes += found.rows.tobytes()
                tracks += found.track_id.tobytes()
                peaks.push(sample, frame, found)
        best = peaks.best()
        return Scan(
            recording.name,
            tuple(footage.accounts),
            fps,
            np.frombuffer(samples, SAMPLE),
            np.frombuffer(boxes, np.float32).reshape(-1, 6),
            np.frombuffer(tracks, np.int32),
            {class_id: sample for class_id, (sample, _) in best.items()},
            {sample: _snapshot(frame) for sample, frame in dict(best.values()).items()},
        )

    def _tracked(self, frames: Iterable[Frame], fps: float) -> Iterator[tuple[Frame, Detections]]:
        # The background comes from the sampled frames alone, and looks ahead by as many samples as at the full rate.
        stride = max(round(USUAL_FPS / fps), 1)
        look_ahead = LOOK_AHEAD * max(stride, STEP) // STEP
        detector = Detector(
            self.backend(), conf=LOWEST_SCORE, imgsz=self.settings.imgsz, look_ahead=look_ahead, stride=stride
        )
        waiting: deque[Frame] = deque()

        def converted() -> Iterator[TimedImage]:
            for frame in frames:
                waiting.append(frame)
                yield TimedImage(frame.to_image(), frame.index, frame.time_s)

        for found in Tracker(self.settings.threshold).run(detector.run(converted())):
            yield waiting.popleft(), found


@lru_cache(maxsize=1)
def _load(path: Path, sha256: str, device: str | None) -> Backend:
    if not path.exists() or model_digest(path) != sha256:
        raise UodError(f"{path}: is missing, or is not the model that this run began with")
    return load_backend(path, device)


class _Peaks:
    """Holds on to the frames that a reviewer will want, so that nothing is decoded twice."""

    def __init__(self) -> None:
        self._maxn = MaxN()
        self._frames: dict[int, tuple[int, Frame]] = {}
        self._nearest: dict[int, tuple[int, Frame]] = {}
        self._nearest_score = -1.0

    def push(self, sample: int, frame: Frame, found: Detections) -> None:
        self._frames.update(dict.fromkeys(self._maxn.push(found), (sample, frame)))
        score, class_id = max(found.rows[:, 4:].tolist(), default=(0.0, 0))
        if score > self._nearest_score:
            self._nearest_score, self._nearest = score, {int(class_id): (sample, frame)}

    def best(self) -> dict[int, tuple[int, Frame]]:
        return dict(sorted(self._frames.items())) or self._nearest


def _snapshot(frame: Frame) -> Snapshot:
    preview = frame.scaled(min(PREVIEW_SIDE, max(frame.shape)))
    return Snapshot(jpeg(frame.to_image(), 90), jpeg(preview, 75))


def jpeg(image: np.ndarray, quality: int) -> bytes:
    return cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, quality))[1].tobytes()
