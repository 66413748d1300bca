"""All that decides a survey's counts, apart from the videos."""

from __future__ import annotations

import math
from dataclasses import dataclass

from uod_plugin.common.errors import UodError

MODEL = "uod-fish.pt"
CONF = 0.4  # for a model that records no threshold
LOWEST_SCORE = 0.05  # of the boxes that are stored
FPS = 3.0
LEAST_SAMPLES = 60
"""By default, a recording too short to give this many frames at `FPS` is sampled faster."""


@dataclass(frozen=True)
class Settings:
    """`fps`, `conf` and `imgsz` are None for the defaults, and `minutes` for all that follows `start_s`."""

    fps: float | None = None
    conf: float | None = None
    start_s: float = 0.0
    minutes: float | None = None
    imgsz: int | None = None

    def __post_init__(self) -> None:
        for option, value in (("--fps", self.fps), ("--minutes", self.minutes)):
            if value is not None and not 0 < value < math.inf:
                raise UodError(f"{option} must be a number above 0, not {value:g}")
        if not 0 <= self.start_s < math.inf:
            raise UodError(f"--start must be 0 or later, not {self.start_s:g}")
        if not LOWEST_SCORE <= self.threshold <= 1:
            raise UodError(f"--conf must be from {LOWEST_SCORE} to 1, not {self.conf:g}")

    @property
    def threshold(self) -> float:
        """`conf`, which a survey that has begun always has."""
        return CONF if self.conf is None else self.conf

    @property
    def end_s(self) -> float:
        return math.inf if self.minutes is None else self.start_s + 60 * self.minutes

    def rate(self, duration_s: float | None) -> float:
        """The frames to sample in a second, for a recording that states this duration."""
        span_s = min(duration_s or math.inf, self.end_s) - self.start_s
        return self.fps or (max(FPS, LEAST_SAMPLES / span_s) if span_s > 0 else FPS)
