"""What prediction gives back and saves."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

import cv2
import numpy as np
from ultralytics.engine.results import Results
from ultralytics.utils import MACOS

from uod_plugin.common.errors import UodError
from uod_plugin.infer.letterbox import shown_shape


class VideoResults(Results):
    """`frame` is the number in the source, from 0, and `time_s` the presentation time, or a Unix time if it is live."""

    frame: int
    time_s: float

    @classmethod
    def of(cls, result: Results, frame: int, time_s: float) -> VideoResults:
        result.__class__, result.frame, result.time_s = cls, frame, time_s
        return result

    def new(self) -> VideoResults:
        """Trackers, indexing and `cpu()` all make their copies with this."""
        return self.of(super().new(), self.frame, self.time_s)


class SavedVideos:
    """OpenCV's writer drops a frame of another size, or one that the disk has no room for, without a word."""

    def __init__(self) -> None:
        self._sizes: dict[Path, tuple[int, ...]] = {}
        self._frames: Counter[Path] = Counter()

    def add(self, path: Path, image: np.ndarray, pixel_aspect: float) -> np.ndarray:
        """Count a frame of the video that Ultralytics saves for `path`, and give it the true shape of the first."""
        file = path.with_suffix(".mp4" if MACOS else ".avi")
        height, width = self._sizes.setdefault(file, shown_shape(image.shape, pixel_aspect))
        self._frames[file] += 1
        return image if image.shape[:2] == (height, width) else cv2.resize(image, (width, height))

    def check(self) -> None:
        """Call this once the files are closed."""
        for file, frames in self._frames.items():
            if (saved := _whole_frames(file)) < frames:
                raise UodError(f"{file}: only {saved} of {frames} frames could be saved; is the disk full?")


def _whole_frames(file: Path) -> int:
    import av

    try:
        with av.open(str(file.absolute())) as container:
            return sum(packet.size > 0 and not packet.is_corrupt for packet in container.demux())
    except av.FFmpegError:
        return 0
