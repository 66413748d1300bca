"""A recording's frames on one clock across its chapters, an account of each file, and the choice of frames."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Generator

from uod_plugin.common.errors import UodError
from uod_plugin.common.text import printable
from uod_plugin.survey.recordings import Recording, Video
from uod_plugin.survey.settings import Settings
from uod_plugin.video import Frame, VideoReader

ROUNDING_S = 0.002  # Matroska stamps whole milliseconds


@dataclass(frozen=True)
class Account:
    """What became of one file. It begins at `start_s` and `first_frame` of its recording; `gaps` use its own clock."""

    video: str
    status: str  # ok, damaged or unreadable
    frames_decoded: int
    frames_missing: int
    gaps: str
    start_s: float
    first_frame: int
    duration_s: float = 0.0
    fps: float = 0.0
    size: int | None = None


class Footage:
    """Iterate `frames` once, then read `accounts`. Frames are numbered and timed from the recording's start."""

    def __init__(self, recording: Recording) -> None:
        self._videos = recording.videos
        self.accounts: list[Account] = []
        self.share_done = 0.0
        self._start_s, self._first_frame = 0.0, 0

    def stated_duration_s(self) -> float | None:
        """What the files say, of those that can be opened."""
        total_s = 0.0
        for video in self._videos:
            with suppress(UodError), VideoReader(video.path, threads=1) as reader:
                if not reader.duration_s:
                    return None
                total_s += reader.duration_s
        return total_s

    def frames(self) -> Generator[Frame, None, None]:
        for video in self._videos:
            try:
                yield from self._read(video)
            except UodError as error:
                cause = printable(str(error).replace(f"{video.path}: ", "", 1))
                if video.size is None and not video.path.is_symlink():
                    cause = "this chapter is missing"
                if video != self._videos[-1]:
                    cause += "; the recording's later times leave it out"
                self.accounts.append(Account(video.name, "unreadable", 0, 0, cause, self._start_s, self._first_frame))

    def _read(self, video: Video) -> Generator[Frame, None, None]:
        with VideoReader(video.path) as reader:
            for frame in reader:
                frames, end_s = frame.index + 1, frame.time_s + 1 / reader.fps
                share = min(end_s / (reader.duration_s or math.inf), 1)
                self.share_done = (len(self.accounts) + share) / len(self._videos)
                frame.index += self._first_frame
                frame.time_s += self._start_s
                yield frame
        losses = reader.losses
        missing = sum(loss.frames for loss in losses)
        end_s = max([end_s, *(loss.end_s for loss in losses)])
        status, gaps = "damaged" if losses else "ok", "; ".join(map(str, losses))
        place = self._start_s, self._first_frame
        self.accounts.append(
            Account(video.name, status, reader.frames_decoded, missing, gaps, *place, end_s, reader.fps, video.size)
        )
        self._start_s += end_s
        self._first_frame += max(frames, reader.frames_decoded + missing)


class Sampler:
    """Asked about each frame in turn, it wants the first of every 1/`fps` seconds within the counted stretch."""

    def __init__(self, settings: Settings, fps: float) -> None:
        self._settings, self._fps = settings, fps
        self._slot = -1

    def __call__(self, frame: Frame) -> bool:
        time_s = frame.time_s + ROUNDING_S
        slot = math.floor((time_s - self._settings.start_s) * self._fps)
        if slot <= self._slot or time_s >= self._settings.end_s:
            return False
        self._slot = slot
        return True
