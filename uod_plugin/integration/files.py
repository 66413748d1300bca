"""Ultralytics' loader of files, with our own readers: no image or frame is lost without a word."""

from __future__ import annotations

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, Generator, Iterator, List, Tuple

import cv2
import numpy as np
from ultralytics.data import loaders
from ultralytics.utils import LOGGER
from ultralytics.utils.patches import imread

from uod_plugin.common.cores import usable_cores
from uod_plugin.common.errors import UodError
from uod_plugin.common.images import read_image
from uod_plugin.infer.letterbox import Letterbox
from uod_plugin.integration.seams import diverted
from uod_plugin.models.video_frames import Fit, frames_with_inputs
from uod_plugin.motion.stills import Stills
from uod_plugin.video import VIDEO_SUFFIXES, VideoReader

Batch = Tuple[List[str], List[np.ndarray], List[str]]  # paths, images, and the start of each one's log line

LARGE_IMAGE_BYTES = 16 << 20  # three batches are alive at once, so such frames get no more than `batch` asks for
_listing = threading.Lock()


class FileLoader(loaders.LoadImagesAndVideos):
    """Frames carry their number in the source, from 1. `problems` lists each file that was damaged or unreadable.

    With `look_ahead`, `letterboxes` holds a motion model's input for each image of the latest batch.
    For a video, `stamps` holds each one's number from 0 and its time. `blank` is that of `frames_with_inputs`.
    """

    count: int
    nf: int
    frame: int
    blank, pixel_aspect = False, 1.0

    def __init__(self, *args: Any, look_ahead: int | None, letterbox: Fit) -> None:
        self.look_ahead, self._letterbox = look_ahead, letterbox
        self.source_type, self.frames = loaders.SourceTypes(), 0
        self.letterboxes: list[Letterbox] | None = None
        self.problems: list[str] = []
        self.delivered = False
        self._batches = self._all_batches()
        with _listing:
            stock_formats = loaders.VID_FORMATS
            loaders.VID_FORMATS = stock_formats | {suffix[1:] for suffix in VIDEO_SUFFIXES}
            try:
                # Ultralytics would take the byte order mark of a list of sources for part of the first name.
                with diverted(Path, "read_text", lambda stock, file, **_: stock(file, encoding="utf-8-sig")):
                    super().__init__(*args)
            finally:
                loaders.VID_FORMATS = stock_formats
        images = list(map(Path, self.files[: self.ni]))
        self._stills = Stills(images, look_ahead) if images and look_ahead is not None else None
        self.video_batch = self.bs

    @property
    def length(self) -> int:
        """About how many frames there are, as far as the video that is being read tells."""
        return self.ni + (self.nf - self.ni) * self.frames // self.vid_stride

    def _new_video(self, path: str) -> None:
        self.cap = None

    def __next__(self) -> Batch:
        batch = next(self._batches)
        self.delivered = True
        return batch

    def _all_batches(self) -> Generator[Batch, None, None]:
        with ThreadPoolExecutor(usable_cores()) as pool:
            for start in range(0, self.ni, self.bs):
                self.count = min(start + self.bs, self.ni)
                yield from self._images(start, [pool.submit(self._pixels, f) for f in self.files[start : self.count]])
        for index in range(self.ni, self.nf):
            self.count, self.mode = index, "video"
            with self._reported():
                yield from self._video(self.files[self.count])
        if self.problems and not self.delivered:
            raise UodError(self.problems[0])

    def _images(self, start: int, readings: list[Future]) -> Iterator[Batch]:
        paths, images, lines = [], [], []
        for place, reading in enumerate(readings, start):
            with self._reported():
                images.append(reading.result())
                paths.append(self.files[place])
                lines.append(f"image {place + 1}/{self.nf} {paths[-1]}: ")
        if self._stills:
            self.letterboxes = [self._letterbox(image, 1) for image in images]
            for path, one in zip(paths, self.letterboxes):
                one.image = self._stills.stacked(Path(path), one.image, self._neighbour)
        if images:
            yield paths, images, lines

    def _pixels(self, path: str) -> np.ndarray:
        bands = imread(path, self.cv2_flag) if self.cv2_flag == cv2.IMREAD_UNCHANGED else None  # multispectral
        return self._in_model_channels(read_image(Path(path))) if bands is None else bands

    def _in_model_channels(self, image: np.ndarray) -> np.ndarray:
        return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)[..., None] if self.cv2_flag == cv2.IMREAD_GRAYSCALE else image

    def _neighbour(self, file: Path) -> np.ndarray | None:
        with suppress(UodError):  # one that cannot be read is reported in its own turn
            return self._letterbox(read_image(file), 1).image
        return None

    def _video(self, path: str) -> Generator[Batch, None, None]:
        with VideoReader(path) as video:
            self.fps = float(video.fps)
            self.frames = round((video.duration_s or 0) * self.fps)
            frames = frames_with_inputs(video, self.vid_stride, self.look_ahead, self._letterbox, self.blank)
            for first in frames:
                self.pixel_aspect = float(video.pixel_aspect)  # a rotation shows only in the first frame
                is_large = not self.blank and first[1].nbytes > LARGE_IMAGE_BYTES
                batch = [first, *islice(frames, (self.bs if is_large else self.video_batch) - 1)]
                self.stamps, images, letterboxes = map(list, zip(*batch))
                numbers = [index + 1 for index, _ in self.stamps]
                self.frame, self.letterboxes = numbers[-1], None if self.look_ahead is None else letterboxes
                lines = [f"video {self.count + 1}/{self.nf} (frame {n}/{self.frames}) {path}: " for n in numbers]
                yield [path] * len(images), list(map(self._in_model_channels, images)), lines
            for loss in video.losses:
                self._report(f"{path}: {loss}")

    @contextmanager
    def _reported(self) -> Iterator[None]:
        try:
            yield
        except UodError as error:
            self._report(str(error))

    def _report(self, problem: str) -> None:
        LOGGER.warning(problem)
        self.problems.append(problem)

    def close(self) -> None:
        self._batches.close()
