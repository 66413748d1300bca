"""The one video reader: every frame that can be decoded, and an account of those that cannot."""

from __future__ import annotations

from collections import deque
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Generator, Iterator

import av

from uod_plugin.common.errors import UodError
from uod_plugin.video.frame import Frame, Renderer
from uod_plugin.video.packets import Packets
from uod_plugin.video.timeline import Loss, Timeline

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".asf", ".avi", ".dv", ".flv", ".h264", ".m2t", ".m2ts", ".m4v", ".mkv", ".mod", ".mov", ".mp4"}
    | {".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv"}
    | {".264", ".265", ".360", ".h265", ".hevc", ".insv", ".mjpeg", ".mjpg"}
)
REPEAT_MARKER_BYTES = 16  # an MPEG-4 packet this small says "as before", and rightly gives no frame


def is_video(path: Path) -> bool:
    """Whether the name ends like a video's, in any letter case."""
    return path.suffix.lower() in VIDEO_SUFFIXES


class VideoReader:
    """Iterate once for the `Frame`s, then read `losses`. `threads=0` lets the decoder use every core.

    `fps` and `duration_s` are what the file states; the second is None where it states nothing.
    """

    def __init__(self, path: str | Path, threads: int = 0) -> None:
        self.path = Path(path)
        self._packets = Packets(self.path)
        stream = self._packets.stream
        self._decoder = stream.codec_context
        self._decoder.thread_type = "AUTO"  # type: ignore[assignment]  # the enum moved between versions
        self._decoder.thread_count = threads
        self.fps = self._packets.fps
        self.duration_s = self._packets.duration_s
        self.pixel_aspect = Fraction(stream.sample_aspect_ratio or 1)
        self.frames_decoded = 0
        self._timeline = Timeline(1 / self.fps)
        self._stored_order: deque[int] | None = deque(maxlen=64)  # None once the file shows presentation times
        self._delay = 16  # how many packets the decoder holds back; H.264 allows no more
        self._frames = self._read()

    @property
    def losses(self) -> list[Loss]:
        """The damage met so far; all of it once iteration has ended."""
        return list(self._timeline.losses)

    def __iter__(self) -> Iterator[Frame]:
        return self._frames

    def __enter__(self) -> VideoReader:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._frames.close()
        self._packets.close()

    def _read(self) -> Generator[Frame, None, None]:
        render = None
        for decoded in self._decode():
            if render is None:
                render = Renderer(decoded)
                if render.transposes:
                    self.pixel_aspect = 1 / self.pixel_aspect
            stated_s = self._time_s(decoded)
            if self._timeline.given_up(stated_s):
                continue
            index, time_s = self._timeline.place(stated_s, decoded.is_corrupt, decoded.interlaced_frame)
            self.frames_decoded += 1
            yield Frame(index, time_s, decoded, render)
        if render is None:
            raise UodError(f"{self.path}: holds no frame that can be decoded")
        self._timeline.finish(self._packets.short_by_s, self._packets.broke_off)

    def _decode(self) -> Iterator[av.VideoFrame]:
        smallest = REPEAT_MARKER_BYTES if self._decoder.name == "mpeg4" else 0
        time_s = 0.0
        for packet, after_break in self._packets:
            previous_s = time_s
            time_s = self._timeline.end_s if packet.pts is None else self._packets.seconds(packet.pts)
            if packet.pts is not None and packet.size > smallest and not packet.is_discard:
                self._timeline.expect(time_s)
            if packet.pts is None or packet.pts != packet.dts:
                self._stored_order = None
            elif self._stored_order is not None:
                self._stored_order.append(packet.pts)
            if after_break:
                self._timeline.suspect(previous_s)
                self._timeline.suspect(time_s)
            try:
                yield from self._decoder.decode(packet)
            except av.FFmpegError:
                self._timeline.suspect(time_s)
        with suppress(av.FFmpegError):  # the packets that are left without a frame are counted as lost
            yield from self._decoder.decode(None)

    def _time_s(self, decoded: av.VideoFrame) -> float | None:
        stamp = decoded.pts
        if self._stored_order and self._decoder.has_b_frames:
            # The file has no presentation times (AVI never has), so frames take the packets' stamps in turn.
            # `dts` tells which packet pushed this frame out, and so whether some gave none.
            waiting = self._stored_order
            if decoded.dts is not None:
                behind = sum(earlier < decoded.dts for earlier in waiting)
                self._delay = min(self._delay, behind)
                for _ in range(behind - self._delay):
                    waiting.popleft()
            stamp = waiting.popleft() if waiting else None
        return None if stamp is None else self._packets.seconds(stamp)
