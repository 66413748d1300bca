"""Ultralytics' loader of files, with its videos read by our reader: no frame is lost without a word."""

from __future__ import annotations

import threading
from typing import Any, Generator, List, Tuple

import cv2
import numpy as np
from ultralytics.data import loaders
from ultralytics.utils import LOGGER

from uod_plugin.errors import UodError
from uod_plugin.video import VIDEO_SUFFIXES, VideoReader

Batch = Tuple[List[str], List[np.ndarray], List[str]]  # paths, images, and the start of each one's log line

_listing = threading.Lock()


class Footage(loaders.LoadImagesAndVideos):
    """Frames carry their number in the source, from 1. `problems` lists each file that was damaged or unreadable."""

    count: int
    nf: int
    frame: int

    def __init__(self, *args: Any, **kwargs: Any) -> None:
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

    def _new_video(self, path: str) -> None:
        self.cap = None

    def __next__(self) -> Batch:
        while self.count < self.ni:
            batch = self._next_images()
            if batch[0]:
                self.delivered = True
                return batch
        batch = next(self._batches)
        self.delivered = True
        return batch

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
        images, lines = [], []
        with VideoReader(path) as video:
            self.fps = float(video.fps)
            self.frames = round((video.duration_s or 0) * self.fps)
            for frame in video:
                if frame.index % self.vid_stride:
                    continue
                self.frame = frame.index + 1
                grey = self.cv2_flag == cv2.IMREAD_GRAYSCALE
                images.append(cv2.cvtColor(frame.image, cv2.COLOR_BGR2GRAY)[..., None] if grey else frame.image)
                lines.append(f"video {self.count + 1}/{self.nf} (frame {self.frame}/{self.frames}) {path}: ")
                if len(images) == self.bs:
                    yield [path] * len(images), images, lines
                    images, lines = [], []
            if images:
                yield [path] * len(images), images, lines
            for loss in video.losses:
                self._report(f"{path}: {loss}")

    def _report(self, problem: str) -> None:
        LOGGER.warning(problem)
        self.problems.append(problem)

    def close(self) -> None:
        self._batches.close()
