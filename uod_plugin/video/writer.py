"""H.264 video in which every frame keeps its own time."""

from __future__ import annotations

from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from types import TracebackType

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from uod_plugin.common.errors import UodError
from uod_plugin.common.files import atomic_file

TICK = Fraction(1, 90000)
# FFmpeg converts from BGR by BT.601. Without a label, players assume BT.709 for HD and shift the colours.
ENCODER_OPTIONS = {"crf": "18", "preset": "veryfast", "colorspace": "smpte170m", "color_range": "tv"}


class VideoWriter:
    """Write BGR frames in a `with` block. The file appears when the block succeeds; its suffix picks the container.

    The size and `pixel_aspect` are fixed at the first frame. `fps` is only the rate that the file states.
    """

    def __init__(self, path: str | Path, fps: float, pixel_aspect: Fraction = Fraction(1)) -> None:
        self.path = Path(path)
        self._rate = Fraction(fps).limit_denominator(1001)
        self.pixel_aspect = pixel_aspect
        self._reformatter = VideoReformatter()
        self._stream: VideoStream | None = None
        self._last_pts = -1

    def __enter__(self) -> VideoWriter:
        with ExitStack() as stack:
            draft = stack.enter_context(atomic_file(self.path))
            self._container = stack.enter_context(av.open(str(draft.absolute()), "w"))
            stack.push(self._finish)
            self._stack = stack.pop_all()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._stack.__exit__(kind, error, trace)

    def write(self, image: np.ndarray, time_s: float) -> None:
        """Add a (height, width, 3) BGR uint8 image that is shown from `time_s` on."""
        pts = round(time_s / TICK)
        if pts <= self._last_pts:
            raise UodError(f"{self.path}: frame times must start at 0 or later and rise, but {time_s} s does not")
        self._last_pts = pts
        height, width = image.shape[:2]
        if height % 2 or width % 2:  # the colour planes are half the size, so each side must be even
            image = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        stream = self._stream = self._stream or self._add_stream(*image.shape[:2])
        frame, encoder = av.VideoFrame.from_ndarray(image, format="bgr24"), stream.codec_context
        frame = self._reformatter.reformat(frame, encoder.width, encoder.height, "yuv420p")
        frame.pts, frame.time_base = pts, TICK
        self._container.mux(stream.encode(frame))

    def _add_stream(self, height: int, width: int) -> VideoStream:
        stream = self._container.add_stream("libx264", rate=self._rate, options=dict(ENCODER_OPTIONS))
        assert isinstance(stream, VideoStream)
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = width, height, "yuv420p"
        encoder.time_base = TICK
        encoder.sample_aspect_ratio = self.pixel_aspect
        encoder.max_b_frames = 0  # with reordering and uneven times, MP4's stated duration is wrong
        encoder.thread_type = "AUTO"  # type: ignore[assignment]  # the enum moved between versions
        return stream

    def _finish(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            if self._stream is None:
                raise UodError(f"{self.path}: there were no frames to write")
            self._container.mux(self._stream.encode(None))
