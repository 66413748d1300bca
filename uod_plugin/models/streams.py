"""Cameras and streams for Ultralytics' predictor. At an outage, its own loader gives a black frame and ends."""

from __future__ import annotations

import os
import re
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Iterator

import cv2
import numpy as np
from ultralytics.data.loaders import LoadStreams, SourceTypes
from ultralytics.utils import LOGGER

from uod_plugin.common.text import read_text
from uod_plugin.infer.live import LiveFrame, LiveSource, Recorder, is_live, public_name

BUFFERED = 30  # frames, with `stream_buffer=True`
_YOUTUBE = re.compile(r"https?://((www\.)?youtube\.com|youtu\.be)/", re.IGNORECASE)


def live_sources(source: str) -> list[str]:
    """The cameras that `source` names, once Ultralytics has fetched any file behind it. None if one is no camera."""
    is_list = source.lower().endswith(".streams") and os.path.isfile(source)
    sources = read_text(Path(source), 1).split() if is_list else [source]
    return sources if all(is_live(one) and not _YOUTUBE.match(one) for one in sources) else []


class StreamLoader(LoadStreams):
    """A batch has the newest frame of each source. `stamps` holds each one's number and Unix time."""

    def __init__(self, sources: list[str], args: Any, channels: int) -> None:
        self.mode, self.source_type, self.bs, self.count = "stream", SourceTypes(stream=True), len(sources), -1
        self.vid_stride, self.fps, self._is_grey = args.vid_stride, [30] * self.bs, channels == 1
        # These go into logs and file names, where a dot would begin the suffix.
        names = [re.sub(r"\W", "_", public_name(one)) for one in sources]
        self.sources = [name if names.count(name) == 1 else f"{name}_{n}" for n, name in enumerate(names, 1)]
        self.stamps = [(-self.vid_stride, 0.0)] * self.bs
        self._saves_video, self._saves_frames, self._stack = args.save, args.save_frames, ExitStack()
        kept = BUFFERED if args.stream_buffer else 1
        cameras = [LiveSource(one, kept=kept, say=LOGGER.warning) for one in sources]
        self._streams: list[Iterator[LiveFrame]] = [self._stack.enter_context(closing(iter(one))) for one in cameras]
        self._recorders: dict[Path, Recorder] = {}

    def __next__(self) -> tuple[list[str], list[np.ndarray], list[str]]:
        frames = []
        for stream, (last, _) in zip(self._streams, self.stamps):
            frames.append(next(frame for frame in stream if frame.index >= last + self.vid_stride))
        self.count, self.stamps = self.count + 1, [(frame.index, frame.time_s) for frame in frames]
        images = [cv2.cvtColor(f.image, cv2.COLOR_BGR2GRAY)[..., None] if self._is_grey else f.image for f in frames]
        return self.sources, images, [""] * self.bs

    def save(self, path: Path, image: np.ndarray, place: int) -> None:
        """Add the drawn frame of the source at `place` in the batch to its video, its folder of frames, or both."""
        if self._saves_video:
            if path not in self._recorders:
                self._recorders[path] = self._stack.enter_context(Recorder(path.with_suffix(".mkv"), LOGGER.warning))
            self._recorders[path].add_image(image, self.stamps[place][1], wait=True)
        if self._saves_frames:
            folder = path.with_name(f"{path.stem}_frames")
            folder.mkdir(exist_ok=True)
            cv2.imencode(".jpg", image)[1].tofile(folder / f"{path.stem}_{self.count}.jpg")

    def close(self) -> None:
        self._stack.close()
