"""A recording's frames on one clock across its chapters or photos, and an account of each file."""

from __future__ import annotations

import math
from bisect import bisect_right
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import Generator, Iterator, NamedTuple, Sequence, Union

from uod_plugin.common.errors import UodError
from uod_plugin.common.images import read_image
from uod_plugin.common.text import printable
from uod_plugin.survey.cameras import chapter_of, is_preview
from uod_plugin.survey.photos import Photo
from uod_plugin.survey.recordings import Recording, Video, require_unchanged
from uod_plugin.video import Frame, Sampling, VideoReader
from uod_plugin.video.sampling import ROUNDING_S

Picture = Union[Frame, Photo]
OUTSIDE = "outside"


@dataclass(frozen=True)
class Account:
    """What became of one file. It begins at `start_s` and `first_frame` of its recording; `gaps` use its own clock.

    `frames_decoded` are those that were found in the counted stretch, sampled or not.
    """

    video: str
    status: str  # ok, damaged, unreadable, or outside the counted stretch
    frames_decoded: int
    frames_missing: int
    gaps: str
    start_s: float
    first_frame: int
    duration_s: float = 0.0
    fps: float = 0.0
    size: int | None = None

    @property
    def is_loss(self) -> bool:
        return self.status not in ("ok", OUTSIDE)


class Stretch(NamedTuple):
    """A part of a recording, on its clock, that is no effort. `cause` is lost, black or blown out."""

    start_s: float
    end_s: float
    cause: str


class Footage:
    """Iterate `frames` once, then read `accounts` and `lost`. All is numbered and timed from the recording's start.

    Each file is sampled on its own clock, so that other programs find a sample at its number over the rate.
    """

    def __init__(self, recording: Recording, sampling: Sampling) -> None:
        self._recording, self._sampling = recording, sampling
        self.accounts: list[Account] = []
        self.lost: list[Stretch] = []
        self._start_s, self._first_frame = 0.0, 0
        self._is_adrift = False  # after a chapter of unknown length, in a recording that has a window

    def frames(self) -> Generator[Picture, None, None]:
        if self._recording.is_photos:
            yield from self._photos()
            return
        for video in self._recording.videos:
            try:
                yield from self._read(video)
            except UodError as error:
                self._give_up(video, error)

    def _read(self, video: Video) -> Iterator[Frame]:
        start_s, window = self._start_s, self._sampling
        if self._is_adrift:
            raise UodError("was not counted, as its place in the recording is unknown")
        own = replace(window, start_s=window.start_s - start_s, end_s=window.end_s - start_s)
        with VideoReader(video.path, hardware=own.end_s > 0) as reader:
            for frame in reader.samples(own):
                frame.index += self._first_frame
                frame.time_s += start_s
                yield frame
        losses, (frames, duration_s) = reader.losses, reader.length
        self.lost += [Stretch(start_s + loss.start_s, start_s + loss.end_s, "lost") for loss in losses if loss.frames]
        status = "damaged" if losses else "ok" if reader.frames_found else OUTSIDE
        found = reader.frames_found, sum(loss.frames for loss in losses), "; ".join(map(str, losses))
        self._add(
            Account(video.name, status, *found, start_s, self._first_frame, duration_s, reader.fps, video.size), frames
        )

    def _give_up(self, video: Video, error: UodError) -> None:
        cause, window, start_s = _cause(video, error), self._sampling, self._start_s
        length = None if self._is_adrift else _likely_length(video, self._recording)
        duration_s, fps, source = length or (0.0, 0.0, "")
        is_outside = start_s >= window.end_s
        if length and not is_outside:
            cause += f"; its length is taken as {duration_s:.2f} s, that of {source}"
            span = max(start_s, window.start_s), min(start_s + duration_s, window.end_s)
            self.lost += [Stretch(*span, "lost")] if span[0] < span[1] else []
        elif not is_outside and not self._is_adrift and video != self._recording.videos[-1]:
            cause += "; its length is unknown, so the recording's later times leave it out"
            self._is_adrift = window.start_s > start_s or window.end_s < math.inf
        place = start_s, self._first_frame, duration_s
        self._add(Account(video.name, OUTSIDE if is_outside else "unreadable", 0, 0, cause, *place), duration_s * fps)

    def _add(self, account: Account, frames: float) -> None:
        self.accounts.append(account)
        self._start_s += account.duration_s
        self._first_frame += round(frames)

    def _photos(self) -> Iterator[Photo]:
        photos, window, slot = self._recording.videos, self._sampling, -math.inf
        for index, photo in enumerate(photos):
            time_s = index if photo.taken_s is None else photo.taken_s - (photos[0].taken_s or 0.0)
            account = Account(photo.name, "ok", 1, 0, "", time_s, index, size=photo.size)
            if not window.covers(time_s):
                account = replace(account, status=OUTSIDE, frames_decoded=0)
            elif window.fps is None or window.slot(time_s) > slot:
                try:
                    yield Photo(index, time_s, read_image(photo.path))
                    slot = window.slot(time_s)
                except UodError as error:
                    account = replace(account, status="unreadable", frames_decoded=0, gaps=_cause(photo, error))
            self.accounts.append(account)


def _cause(video: Video, error: UodError) -> str:
    if video.size is None and not video.path.is_symlink():
        return "this chapter is missing"
    return printable(str(error).replace(f"{video.path}: ", "", 1))


def _likely_length(video: Video, recording: Recording) -> tuple[float, float, str] | None:
    """Seconds, rate and their source, for a chapter that cannot be read. A camera cuts all but the last alike."""
    chapter, folder = chapter_of(video.path), video.path.parent
    beside = folder.iterdir() if chapter.key != video.path and folder.is_dir() else ()
    previews = [file for file in beside if file.suffix.lower() != ".thm" and is_preview(file)]
    fellows = [other.path for other in recording.videos[:-1] if other != video and other.size]
    full = [length for file in fellows if (length := _stated(file))]
    for preview in previews:
        if chapter_of(preview) == chapter and (length := _stated(preview)):
            return length[0], full[0][1] if full else length[1], "its preview"
    if not full or video == recording.videos[-1]:
        return None
    return median(seconds for seconds, _ in full), full[0][1], "the other chapters"


def _stated(path: Path) -> tuple[float, float] | None:
    with suppress(UodError), VideoReader(path, threads=1) as reader:
        return (reader.duration_s, reader.fps) if reader.duration_s else None
    return None


def stated_duration_s(recording: Recording, enough_s: float = math.inf) -> float | None:
    """What the files say, if they all do. No more are opened once they add up to over `enough_s`."""
    if recording.is_photos:
        first, last = recording.videos[0].taken_s, recording.videos[-1].taken_s
        return None if first is None or last is None else last - first
    total_s = 0.0
    for video in recording.videos:
        length = _stated(video.path) or _likely_length(video, recording)
        if length is None:
            return None
        total_s += length[0]
        if total_s > enough_s:
            break
    return total_s


def in_step(fps: float, recording: Recording) -> float:
    """3 becomes 2.997 for a camera at 29.97. Samples then keep in step with key frames, which saves decoding."""
    length = next(filter(None, (_stated(video.path) for video in recording.videos)), None)
    whole = length[1] / max(round(length[1] / fps), 1) if length else fps
    return whole if abs(whole / fps - 1) < 0.002 else fps


def stated_accounts(recording: Recording) -> list[Account]:
    """Where each file lies in a recording that has not been read."""
    footage = Footage(recording, Sampling(end_s=0))
    list(footage.frames())
    return footage.accounts


class Pictures:
    """Any frame of a recording, by seeking. `accounts` are those of its scan. Use it in one thread at a time.

    A frame shortly after the last one that was asked for is reached by decoding on, so playing is cheap.
    """

    READ_ON_S = 1.0

    def __init__(self, recording: Recording, accounts: Sequence[Account]) -> None:
        self._files = [pair for pair in zip(recording.videos, accounts) if pair[1].status != "unreadable"]
        self._is_photos = recording.is_photos
        self._starts = [account.start_s for _, account in self._files]
        self._reader: VideoReader | None = None
        self._frames: Iterator[Frame] = iter(())
        self._last: Frame | None = None

    def __enter__(self) -> Pictures:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._reader:
            self._reader.close()
        self._reader = self._last = None

    def at(self, time_s: float, frame: int | None = None) -> Picture:
        """The first frame from `time_s` on. Give a sample's number too: photos may share a time."""
        if self._is_photos and frame is not None:
            return self._photo(*next(pair for pair in self._files if pair[1].first_frame == frame))
        video, account = self._file_at(time_s)
        if self._is_photos:
            return self._photo(video, account)
        own_s = time_s - account.start_s
        is_open = self._reader is not None and self._reader.path == video.path
        if not (is_open and self._last and -ROUNDING_S < own_s - self._last.time_s < self.READ_ON_S):
            self._open(video, account, Sampling(start_s=own_s))
        while self._last is None or self._last.time_s + ROUNDING_S < own_s:
            self._last = next(self._frames, None)
            if self._last is None:
                raise UodError(f"{video.path}: gives no frame at {own_s:.2f} s")
        found = self._last
        index = found.index + account.first_frame if frame is None else frame
        return replace(found, index=index, time_s=found.time_s + account.start_s)

    def near(self, time_s: float) -> Picture:
        """`at`, for a time that may lie after a chapter's last frame."""
        account = self._file_at(time_s)[1]
        return self.at(min(time_s, account.start_s + max(account.duration_s - 1 / (account.fps or 1), 0)))

    def _file_at(self, time_s: float) -> tuple[Video, Account]:
        if not self._files:
            raise UodError("none of the recording's files can be read")
        return self._files[max(bisect_right(self._starts, time_s + ROUNDING_S) - 1, 0)]

    def _photo(self, photo: Video, account: Account) -> Photo:
        require_unchanged(photo)
        return Photo(account.first_frame, account.start_s, read_image(photo.path))

    def _open(self, video: Video, account: Account, sampling: Sampling) -> None:
        self.close()
        require_unchanged(video)
        reader = self._reader = VideoReader(video.path)
        # Where files were joined or damaged, only counting the packets gives the clock that the scan had.
        is_unbroken = not account.is_loss and abs((reader.duration_s or 0) - account.duration_s) < 0.5
        self._frames = reader.samples(sampling, jump=is_unbroken)
