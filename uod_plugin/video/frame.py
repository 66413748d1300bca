"""A decoded frame, whose pixels are converted only when they are asked for."""

from __future__ import annotations

import threading
from dataclasses import dataclass, field
from fractions import Fraction

import av
import cv2
import numpy as np
from av.video import reformatter
from av.video.reformatter import Colorspace, VideoReformatter

HDR_TRANSFERS = (16, 18)  # PQ and HLG, as ITU-T H.273 numbers them
BT709 = 1
CAN_MAP_HDR = hasattr(reformatter, "ColorTrc")  # from PyAV 17 on
_of_thread = threading.local()


class Renderer:
    """Turns the frames of one video into upright BGR arrays."""

    def __init__(self, first: av.VideoFrame, pixel_aspect: Fraction = Fraction(1)) -> None:
        self._reformatter = VideoReformatter()  # shared, since setting one up costs more than converting a frame
        a, b, c, d = _display_matrix(first)
        self.transposes = abs(b) > abs(a)
        self.pixel_aspect = 1 / pixel_aspect if self.transposes else pixel_aspect
        mirror, upend = (c < 0, b < 0) if self.transposes else (a < 0, d < 0)
        self._flip_code = {(True, False): 1, (False, True): 0, (True, True): -1}.get((mirror, upend))

    def __call__(self, decoded: av.VideoFrame, scale: float) -> np.ndarray:
        width, height = (max(1, round(side * scale)) for side in (decoded.width, decoded.height))
        if CAN_MAP_HDR and decoded.color_trc in HDR_TRANSFERS:
            image = _in_sdr(decoded)
            image = image if scale == 1 else cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
        else:
            # PyAV 12 heeds the source's colour standard (BT.709 in HD video) only when the target's differs.
            converted = self._reformatter.reformat(decoded, width, height, "bgr24", dst_colorspace=Colorspace.ITU601)
            image = converted.to_ndarray()
        if self.transposes:
            image = cv2.transpose(image)
        return np.ascontiguousarray(image) if self._flip_code is None else cv2.flip(image, self._flip_code)


def _in_sdr(decoded: av.VideoFrame) -> np.ndarray:
    """As an ordinary screen shows it. Setting this up takes seconds, so each thread does it once, for one size."""
    if not hasattr(_of_thread, "reformatter"):
        _of_thread.reformatter = VideoReformatter()
    target = {"dst_colorspace": Colorspace.ITU601, "dst_color_trc": BT709, "dst_color_primaries": BT709}
    return _of_thread.reformatter.reformat(decoded, format="bgr24", **target).to_ndarray()


def _display_matrix(frame: av.VideoFrame) -> list[int]:
    """a, b, c, d such that the stored pixel (x, y) is shown at (ax + cy, bx + dy)."""
    # PyAV 12 has no `rotation`, and later versions give 180 for a mirror image too: only the matrix tells all.
    matrix = frame.side_data.get("DISPLAYMATRIX")
    return [1, 0, 0, 1] if matrix is None else np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]].tolist()


@dataclass
class Frame:
    """`index` is the number in the source, from 0, counting lost frames. `time_s` is the presentation time."""

    index: int
    time_s: float
    _decoded: av.VideoFrame = field(repr=False)
    _render: Renderer = field(repr=False)
    _image: np.ndarray | None = field(default=None, repr=False)

    @property
    def image(self) -> np.ndarray:
        """The upright image: (height, width, 3), BGR, uint8."""
        if self._image is None:
            self._image = self.to_image()
        return self._image

    def to_image(self) -> np.ndarray:
        """`image`, without keeping it: a frame that waits in a queue then holds only the decoder's smaller planes."""
        return self._render(self._decoded, 1.0)

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width of `image`, without converting it."""
        stored = self._decoded.height, self._decoded.width
        return stored[::-1] if self._render.transposes else stored

    @property
    def pixel_aspect(self) -> float:
        """How much wider than high each pixel of `image` is meant to be shown."""
        return float(self._render.pixel_aspect)

    @property
    def nbytes(self) -> int:
        """The memory that the decoder's planes take."""
        return sum(plane.buffer_size for plane in self._decoded.planes)

    def scaled(self, long_side: int) -> np.ndarray:
        """`image` at another size, scaled and converted in one pass over the decoder's planes."""
        return self._render(self._decoded, long_side / max(self.shape))
