"""One pass over one recording: the job that a cluster's worker is given."""

from __future__ import annotations

import math
import threading
from collections import deque
from contextlib import closing
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Callable, Iterable, Iterator

import cv2
import numpy as np

from uod_plugin.common.errors import UodError
from uod_plugin.common.images import fitted
from uod_plugin.common.memory import release_freed
from uod_plugin.infer import Backend, Detector, TimedImage
from uod_plugin.models.loading import load_backend, model_digest
from uod_plugin.motion.background import LOOK_AHEAD, STEP
from uod_plugin.survey.crops import Cropper, decoded, jpeg
from uod_plugin.survey.exposure import fault_of
from uod_plugin.survey.footage import Footage, Picture, Stretch, in_step, stated_duration_s
from uod_plugin.survey.recordings import Recording
from uod_plugin.survey.scan import SAMPLE, Scan, tracked
from uod_plugin.survey.settings import LOWEST_SCORE, Settings
from uod_plugin.survey.snapshots import with_snapshots
from uod_plugin.video import Frame, Sampling

USUAL_FPS = 28  # of cameras, which the background's window is reckoned in
HELD_BYTES = 7 << 20  # of each frame that waits for its boxes, to be cropped: 1080p in any form
HELD_SIDE = 2560  # a larger frame waits as a JPEG of at most this size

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

    def __call__(
        self, recording: Recording, tell: Callable[[float], None] = lambda _share: None
    ) -> tuple[Scan, dict[int, bytes]]:
        """The scan, and its crops by row. `tell` hears how much of the recording is done, from 0 to 1."""
        settings = recording.within(self.settings)
        duration_s = stated_duration_s(recording, settings.end_s)
        fps = settings.fps if recording.is_photos else in_step(settings.rate(duration_s), recording)
        span_s = max(min(duration_s or math.inf, settings.end_s) - settings.start_s, 1e-6)
        footage, usable, cropper = (
            Footage(recording, Sampling(fps, settings.start_s, settings.end_s)),
            _Usable(),
            Cropper(),
        )
        samples, boxes, tracks = bytearray(), bytearray(), bytearray()  # a tenth the size of lists of small arrays
        rows = 0
        with closing(footage.frames()) as frames:
            detections = self._detector(None if recording.is_photos else fps).run(usable(frames))
            for found in tracked(detections, settings.threshold, recording.is_photos):
                image, pixel_aspect = usable.waiting.popleft()
                if wanted := cropper.wanted(found):
                    cropper.cut(found, wanted, rows, image(), pixel_aspect)
                samples += np.array((found.frame, found.time_s, *found.shape[::-1], len(found)), SAMPLE).tobytes()
                boxes += found.rows.tobytes()
                tracks += found.track_id.tobytes()
                rows += len(found)
                tell(min((found.time_s - settings.start_s) / span_s, 1))
        last = footage.accounts[-1]
        scan = Scan(
            recording.name,
            tuple(footage.accounts),
            fps or 0.0,
            np.frombuffer(samples, SAMPLE),
            np.frombuffer(boxes, np.float32).reshape(-1, 6),
            np.frombuffer(tracks, np.int32),
            left_out=usable.left_out(footage.lost, min(last.start_s + last.duration_s, settings.end_s)),
            unusable=usable.unusable,
            conf=settings.threshold,
            is_photos=recording.is_photos,
            is_timed=not recording.is_photos or recording.videos[0].taken_s is not None,
        )
        release_freed()  # or the snapshots' decoder would add its frames to those of the pass
        return with_snapshots(replace(scan, shown=scan.peaks()), recording), cropper.crops()

    def _detector(self, fps: float | None) -> Detector:
        """Photos have no `fps`, and no background."""
        # The background comes from the sampled frames alone, and looks ahead by as many samples as at the full rate.
        stride = max(round(USUAL_FPS / (fps or USUAL_FPS)), 1)
        look_ahead = LOOK_AHEAD * max(stride, STEP) // STEP
        options = {"imgsz": self.settings.imgsz, "motion": fps is not None, "look_ahead": look_ahead, "stride": stride}
        return Detector(self.backend(), conf=LOWEST_SCORE, **options)  # type: ignore[arg-type]


@lru_cache(maxsize=1)
def _load(path: Path, sha256: str, device: str | None) -> Backend:
    if not path.exists() or model_digest(path) != sha256:
        raise UodError(f"{path}: is missing, or is not the model that this run began with")
    return load_backend(path, device)


class _Usable:
    """Passes on the frames in which something can be seen, and notes the stretches in which nothing can."""

    def __init__(self) -> None:
        self.waiting: deque[tuple[Callable[[], np.ndarray], float]] = deque()
        self.unusable = 0
        self._stretches: list[Stretch] = []

    def __call__(self, frames: Iterable[Picture]) -> Iterator[TimedImage]:
        cause = ""
        for frame in frames:
            image = frame.to_image()
            before, cause = cause, fault_of(image)
            if before and cause != before:
                self._stretches[-1] = self._stretches[-1]._replace(end_s=frame.time_s)
            if cause and cause != before:
                self._stretches.append(Stretch(frame.time_s, math.inf, cause))
            self.unusable += bool(cause)
            if not cause:
                self.waiting.append((_held(frame, image), frame.pixel_aspect))
                yield TimedImage(image, frame.index, frame.time_s, frame.pixel_aspect)
            del frame, image  # 100 MB at 5.3K, while the next is decoded

    def left_out(self, lost: list[Stretch], end_s: float) -> tuple[Stretch, ...]:
        """All stretches in order, with none overlapping."""
        stretches, reached_s = [], -math.inf
        for start_s, until_s, cause in sorted(self._stretches + lost):
            if until_s > reached_s:
                start_s, reached_s = max(start_s, reached_s), min(until_s, end_s)
                stretches.append(Stretch(start_s, max(reached_s, start_s), cause))
        return tuple(stretches)


def _held(frame: Picture, image: np.ndarray) -> Callable[[], np.ndarray]:
    """Gives the image again, once its boxes are known. That takes up to forty samples."""
    if isinstance(frame, Frame) and frame.nbytes <= HELD_BYTES:
        return frame.to_image
    if image.nbytes <= HELD_BYTES:
        return partial(np.asarray, image)
    image = cv2.resize(image, fitted(image.shape, min(HELD_SIDE, max(image.shape)))[::-1])
    return partial(decoded, jpeg(image, 92))
