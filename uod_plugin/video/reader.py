"""The one video reader: every frame that can be decoded, and an account of those that cannot."""

from __future__ import annotations

import heapq
import math
from collections import deque
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Generator, Iterator

import av

from uod_plugin.common.cores import core_count
from uod_plugin.common.errors import UodError
from uod_plugin.video.frame import Frame, Renderer
from uod_plugin.video.hardware import LEAST_PIXELS, hardware_for
from uod_plugin.video.packets import Packets
from uod_plugin.video.sampling import RUN_UP_S, Coded, Planner, Sampling
from uod_plugin.video.timeline import Loss, Timeline
from uod_plugin.video.units import Units

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".asf", ".avi", ".dv", ".flv", ".h264", ".m2t", ".m2ts", ".m4v", ".mkv", ".mod", ".mov", ".mp4"}
    | {".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv"}
    | {".264", ".265", ".360", ".h265", ".hevc", ".insv", ".mjpeg", ".mjpg"}
)
THREAD_PIXELS = 48 * 10**6  # each of a decoder's threads holds a frame; this allows three at 5.3K
PROGRESSIVE = 1  # FFmpeg's AV_FIELD_PROGRESSIVE
REPEAT_MARKER_BYTES = 16  # an MPEG-4 packet this small says "as before", and rightly gives no frame


def is_video(path: Path) -> bool:
    """Whether the name ends like a video's, in any letter case."""
    return path.suffix.lower() in VIDEO_SUFFIXES


class VideoReader:
    """Iterate once for the `Frame`s, or for `samples`, then read `losses`. `threads=0` chooses by the cores.

    `fps` and `duration_s` are what the file states; the second is None where it states nothing. With `hardware`, a
    hardware decoder is used if there is one.
    """

    def __init__(self, path: str | Path, threads: int = 0, hardware: bool = False) -> None:
        self.path = Path(path)
        self._packets = Packets(self.path)
        decoder = self._packets.stream.codec_context
        pixels = max(decoder.width * decoder.height, 1)
        is_worth_it = hardware and decoder.name in Units.CODECS and pixels >= LEAST_PIXELS
        self._accelerator = hardware_for(self.path) if is_worth_it else None
        if self._accelerator:
            self._packets.close()
            self._packets = Packets(self.path, self._accelerator)
        stream = self._packets.stream
        self._decoder = stream.codec_context
        self._decoder.thread_type = "AUTO"  # type: ignore[assignment]  # the enum moved between versions
        most = max(THREAD_PIXELS // pixels, 2)
        self._decoder.thread_count = threads or (most if most <= min(core_count(), 16) else 0)
        self.fps = self._packets.fps
        self.duration_s = self._packets.duration_s
        aspect = stream.sample_aspect_ratio or 1
        self.pixel_aspect = Fraction(aspect.numerator, aspect.denominator)
        self.frames_decoded = 0
        self.frames_found = 0
        """Those of the stretch that was asked for, whether they were decoded or only their packets were checked."""
        self._timeline = Timeline(1 / self.fps)
        self._sampling, self._reached_end = Sampling(), False
        self._is_progressive = getattr(self._decoder, "field_order", None) == PROGRESSIVE
        self._passed_over: list[float] = []  # a heap: the times of packets that were not decoded, until their turn
        self._spoilt: set[float | None] = set()
        self._lead_s: float | None = None
        self._stored_order: deque[int] | None = deque(maxlen=64)  # None once the file shows presentation times
        self._delay = 16  # how many packets the decoder holds back; H.264 allows no more
        self._frames = self._read(None)

    @property
    def losses(self) -> list[Loss]:
        """The damage met so far in the stretch that was asked for; all of it once iteration has ended."""
        losses, sampling = [], self._sampling
        for loss in self._timeline.losses:
            start_s, end_s = max(loss.start_s, sampling.start_s), min(loss.end_s, sampling.end_s)
            if (start_s, end_s) == (loss.start_s, loss.end_s):
                losses.append(loss)
            elif start_s < end_s:
                frames = min(loss.frames, round((end_s - start_s) * self.fps))
                losses.append(replace(loss, start_s=start_s, end_s=end_s, frames=frames))
            elif loss.start_s == loss.end_s == 0:  # every later time hangs on it
                losses.append(loss)
        return losses

    @property
    def length(self) -> tuple[int, float]:
        """The frames and seconds of the whole file, lost ones included: as found if it was read to its end."""
        frames, end_s = self._timeline.frames, self._timeline.end_s
        if self._reached_end:
            cut = [loss.end_s for loss in self._timeline.losses[-1:] if loss.end_s > end_s]
            return frames + sum(round((at - end_s) / self._timeline.step_s) for at in cut), max([end_s, *cut])
        stated_s = max(self.duration_s or 0.0, end_s)
        return frames + round((stated_s - end_s) * self.fps), stated_s

    def __iter__(self) -> Iterator[Frame]:
        return self._frames

    def samples(self, sampling: Sampling, jump: bool = False) -> Iterator[Frame]:
        """Only these frames, with no more decoding than they need. Others are accounted for by their packets.

        What lies before them is sought past if the file has an index and a constant rate, and otherwise its packets
        are counted. `jump` seeks in any file whose clock is unbroken; then numbers assume a constant rate.
        """
        self._sampling, packets = sampling, self._packets
        is_after = packets.is_steady and sampling.start_s >= (self.duration_s or math.inf)
        if is_after or sampling.end_s <= 0:
            return iter(())
        if (jump or packets.is_steady) and self.duration_s:
            packets.jump(sampling.start_s - RUN_UP_S)
        units = Units(self._decoder.name, self._decoder.extradata) if self._decoder.name in Units.CODECS else None
        planner = Planner(sampling, units, lambda: self._is_progressive)
        self._frames = self._read(planner if packets.has_presentation_times else None)
        return self._frames

    def __enter__(self) -> VideoReader:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._frames.close()
        self._packets.close()

    def _read(self, planner: Planner | None) -> Generator[Frame, None, None]:
        render, sampling, slot = None, self._sampling, -math.inf
        for decoded, stated_s in self._in_order(planner):
            if decoded is not None:
                self._is_progressive = not decoded.interlaced_frame
                if render is None:
                    render = Renderer(decoded, self.pixel_aspect)
                    self.pixel_aspect = render.pixel_aspect
            if self._timeline.given_up(stated_s):
                continue
            is_spoilt = decoded is not None and (decoded.is_corrupt or stated_s in self._spoilt)
            index, time_s = self._timeline.place(stated_s, is_spoilt, not self._is_progressive)
            earlier, slot = slot, sampling.slot(time_s)
            self.frames_decoded += decoded is not None
            if sampling.covers(time_s):
                self.frames_found += 1
                if decoded is not None and render is not None and slot > earlier:
                    yield Frame(index, time_s, decoded, render)
            elif time_s > sampling.end_s + RUN_UP_S:
                return
        if not self._timeline.frames and not self._packets.has_jumped:
            raise UodError(f"{self.path}: holds no frame that can be decoded")
        if not (planner and planner.stopped_early):
            self._timeline.finish(self._packets.short_by_s, self._packets.broke_off)
            self._reached_end = True

    def _in_order(self, planner: Planner | None) -> Iterator[tuple[av.VideoFrame | None, float | None]]:
        """Each frame with its stated time. One that was passed over is None."""
        waiting = self._passed_over
        for decoded in self._decode(planner):
            stated_s = self._time_s(decoded)
            if stated_s is None:
                stated_s, self._lead_s = self._lead_s, None
            while waiting and stated_s is not None and waiting[0] < stated_s:
                yield None, heapq.heappop(waiting)
            yield decoded, stated_s
        while waiting:
            yield None, heapq.heappop(waiting)

    def _coded(self) -> Iterator[Coded]:
        packets, first_s, has_key = self._packets, -math.inf, False
        for number, (packet, after_break) in enumerate(packets):
            time_s = None if packet.pts is None else packets.seconds(packet.pts)
            if not number and packets.began_broken:
                self._timeline.lose_start()
            if not number and packets.has_jumped and time_s is not None:
                first_s = time_s
                self._timeline.resume(time_s)
            if time_s is None and not has_key:  # a raw stream that was joined late: nothing decodes before a key frame
                self._lead_s = number / self.fps
                if not packet.is_keyframe:
                    self._timeline.expect(self._lead_s)
            has_key |= packet.is_keyframe
            if time_s is None or time_s >= first_s:  # or it refers to frames before the jump
                yield Coded(packet, time_s, after_break)

    def _decode(self, planner: Planner | None) -> Iterator[av.VideoFrame]:
        smallest = REPEAT_MARKER_BYTES if self._decoder.name == "mpeg4" else 0
        time_s = 0.0
        planned = planner(self._coded()) if planner else ((coded, True) for coded in self._coded())
        for (packet, stated_s, after_break, role), is_needed in planned:
            previous_s, time_s = time_s, self._timeline.end_s if stated_s is None else stated_s
            if stated_s is not None and not packet.is_discard:
                if not is_needed:
                    heapq.heappush(self._passed_over, time_s)
                elif packet.size > smallest:
                    self._timeline.expect(time_s)
            if packet.pts is None or packet.pts != packet.dts or not is_needed:
                self._stored_order = None
            elif self._stored_order is not None:
                self._stored_order.append(packet.pts)
            if after_break:
                self._timeline.suspect(previous_s)
                self._timeline.suspect(time_s)
            if self._accelerator and planner and is_needed and not role.is_intact and stated_s is not None:
                self._spoilt.add(stated_s)  # hardware patches an image without a word
            try:
                yield from self._decoder.decode(packet) if is_needed else ()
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
