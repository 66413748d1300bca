"""A live frame, before and after decoding."""

from typing import Callable, List, NamedTuple, Optional, Tuple

import numpy as np

from .codecs import Codec


class CodedFrame(NamedTuple):
    codec: Codec
    units: List[bytes]  # NAL units, without start codes
    parameters: Tuple[bytes, ...]  # the parameter sets in force, which a key frame also has among its units
    time_s: float
    is_key: bool
    is_damaged: bool  # packets were lost since the last whole key frame
    is_first: bool  # since the sender began, or since frames had to be left out

    @property
    def format(self) -> Tuple[bytes, ...]:
        """The parameter sets that fix its size and profile. The last kind, for pictures, may change at any time."""
        return tuple(unit for unit in self.parameters if self.codec.kind(unit) != self.codec.parameter_sets[-1])


class LiveFrame:
    """`index` counts the decoded frames, also those that were dropped as stale. `time_s` is a Unix time.

    `is_damaged` says that packets of this frame, or of one that it builds on, were lost. The pixels are converted only
    when they are asked for, so a dropped frame costs little.
    """

    index = 0

    def __init__(self, convert: Callable[[], np.ndarray], time_s: float, is_damaged: bool = False) -> None:
        self._convert, self.time_s, self.is_damaged = convert, time_s, is_damaged
        self._image: Optional[np.ndarray] = None

    @classmethod
    def of(cls, image: np.ndarray, time_s: float, is_damaged: bool = False) -> "LiveFrame":
        return cls(lambda: image, time_s, is_damaged)

    @property
    def image(self) -> np.ndarray:
        """(height, width, 3) BGR."""
        if self._image is None:
            self._image = self._convert()
        return self._image
