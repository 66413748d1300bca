"""All that decides a survey's counts, apart from the videos."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

from uod_plugin.common.errors import UodError
from uod_plugin.common.text import number, quoted

MODEL = "uod-fish-large.pt"
CAMPAIGN = "survey"
CONF = 0.4  # for a model that records no threshold
LOWEST_SCORE = 0.05  # of the boxes that are stored
FPS = 3.0
LEAST_SAMPLES = 60
"""By default, a recording too short to give this many frames at `FPS` is sampled faster."""
_CLOCK = re.compile(r"\d{1,9}(:[0-5]?\d){0,2}([.,]\d+)?", re.ASCII)
_GROUPED = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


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

    @property
    def window(self) -> str:
        """The counted stretch, in words."""
        start = f"from {in_words(self.start_s)}" if self.start_s else "from the start"
        return f"{start} to the end" if self.minutes is None else f"{start}, for {in_words(60 * self.minutes)}"


def seconds_in(text: str, name: str) -> float:
    """A time as `--start` and a sheet's `start` take it. Raises ValueError with the cause."""
    text = text.strip()
    if not _CLOCK.fullmatch(text) or ("," in text and _GROUPED.fullmatch(text)):
        raise ValueError(f"{name} {quoted(text)} must look like 90, 1:30 or 0:01:30")
    return sum(number(part) * 60**place for place, part in enumerate(reversed(text.split(":"))))


def minutes_in(text: str) -> float:
    """A sheet's `minutes`. Raises ValueError with the cause."""
    if not re.fullmatch(r"\d{1,9}([.,]\d+)?([eE]\+?0\d)?", text, re.ASCII) or not number(text):
        raise ValueError(f"minutes {quoted(text)} must be a number above 0, such as 60")
    if "," in text and _GROUPED.fullmatch(text):
        raise ValueError(f"minutes {quoted(text)} may be thousands or a fraction; write it without digit grouping")
    return number(text)


def in_words(time_s: float) -> str:
    """Such as "1 min 30 s", which nobody takes for an hour and a half."""
    minutes, seconds = divmod(round(time_s, 2), 60)
    parts = zip((*divmod(minutes, 60), round(seconds, 2)), ("h", "min", "s"))
    return " ".join(f"{amount:g} {unit}" for amount, unit in parts if amount) or "0 s"
