"""Ultralytics' loader of files, with its videos read by our reader: no frame is lost without a word."""

from __future__ import annotations

import threading
from itertools import islice
from pathlib import Path
from typing import Any, Generator, Iterator, List, Tuple

import cv2
import numpy as np
from ultralytics.data import loaders
from ultralytics.utils import LOGGER
from ultralytics.utils.patches import imread

from uod_plugin.common.errors import UodError
from uod_plugin.models.motion import fitted
from uod_plugin.motion.background import Estimator
from uod_plugin.motion.stills import Stills
from uod_plugin.video import VIDEO_SUFFIXES, Frame, VideoReader

Batch = Tuple[List[str], List[np.ndarray], List[str]]  # paths, images, and the start of each one's log line

_listing = threading.Lock()


class Footage(loaders.LoadImagesAndVideos):
    """Frames carry their number in the source, from 1. `problems` lists each file that was damaged or unreadable.

    With `look_ahead`, `stacks` holds a motion model's input at `imgsz` for each image of the latest batch.
    """

    count: int
    nf: int
    frame: int

    def __init__(self, *args: Any, look_ahead: int | None = None, imgsz: Any = None, **kwargs: Any) -> None:
        self.look_ahead, self.imgsz = look_ahead, imgsz
        self.stacks: list[np.ndarray] | None = None
        self.problems: list[str] = []
        self.delivered = False
        self._batches = self._video_batches()
        with _listing:
            stock_formats = loaders.VID_FORMATS
            loaders.VID_FORMATS = stock_formats | {suffix[1:] for suffix in VIDEO_SUFFIXES}
            try:
                super().__init__(*args, **kwargs)
            finally:
                loaders.VID_FORMATS = stock_formats
        self._stills = None if look_ahead is None else Stills(list(map(Path, self.files[: self.ni])), look_ahead)

    def _new_video(self, path: str) -> None:
        self.cap = None

    def __next__(self) -> Batch:
        while self.count < self.ni:
            batch = self._next_images()
            if batch[0]:
                self.delivered = True
                if self._stills:
                    pictures = zip(map(Path, batch[0]), (fitted(image, self.imgsz) for image in batch[1]))
                    self.stacks = [self._stills.stacked(*picture, self._neighbour) for picture in pictures]
                return batch
        batch = next(self._batches)
        self.delivered = True
        return batch

    def _neighbour(self, file: Path) -> np.ndarray | None:
        image = imread(str(file))  # one that cannot be read is reported in its own turn
        return None if image is None else fitted(image, self.imgsz)

    def _next_images(self) -> Batch:
        files, self.nf = self.nf, self.ni  # or Ultralytics would go on to the videos after an unreadable last image
        try:
            return super().__next__()
        except StopIteration:
            return [], [], []
        finally:
            self.nf = files

    def _append_image(self, paths: Any, imgs: Any, info: Any, path: str, im0: np.ndarray | None, idx: int) -> None:
        if im0 is None:
            self._report(f"{path}: cannot be read as an image")
        else:
            super()._append_image(paths, imgs, info, path, im0, idx)

    def _video_batches(self) -> Generator[Batch, None, None]:
        for index in range(self.ni, self.nf):
            self.count, self.mode = index, "video"
            try:
                yield from self._read(self.files[self.count])
            except UodError as error:
                self._report(str(error))
        if self.problems and not self.delivered:
            raise UodError(self.problems[0])

    def _read(self, path: str) -> Generator[Batch, None, None]:
        with VideoReader(path) as video:
            self.fps = float(video.fps)
            self.frames = round((video.duration_s or 0) * self.fps)
            frames = self._with_stacks(frame for frame in video if not frame.index % self.vid_stride)
            while batch := list(islice(frames, self.bs)):
                numbers, images = [frame.index + 1 for frame, _ in batch], [frame.image for frame, _ in batch]
                if self.cv2_flag == cv2.IMREAD_GRAYSCALE:
                    images = [cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)[..., None] for image in images]
                self.frame, self.stacks = numbers[-1], [stack for _, stack in batch] if self._stills else None
                lines = [f"video {self.count + 1}/{self.nf} (frame {n}/{self.frames}) {path}: " for n in numbers]
                yield [path] * len(images), images, lines
            for loss in video.losses:
                self._report(f"{path}: {loss}")

    def _with_stacks(self, frames: Iterator[Frame]) -> Iterator[tuple[Frame, Any]]:
        if self.look_ahead is None:
            return ((frame, None) for frame in frames)
        # Not `frame.image`, which the frame would keep while it waits, at twice the size of the decoder's planes.
        pictures = ((fitted(frame.scaled(max(frame.shape)), self.imgsz), frame) for frame in frames)
        return Estimator[Frame](self.look_ahead, self.vid_stride).run(pictures)

    def _report(self, problem: str) -> None:
        LOGGER.warning(problem)
        self.problems.append(problem)

    def close(self) -> None:
        self._batches.close()
