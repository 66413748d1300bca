"""A file's video packets on one rising clock, with the signs of damage that FFmpeg passes over in silence."""

from __future__ import annotations

import math
from contextlib import suppress
from fractions import Fraction
from itertools import dropwhile
from pathlib import Path
from typing import Any, Iterator

import av
from av.container import InputContainer

from uod_plugin.common.errors import UodError

MAX_PIXELS = 1 << 27  # four times 8K
PACKET_HEADER_BYTES = {"matroska": 128, "flv": 128, "avi": 9}  # the most that lies between intact packets
FILE_HEADER_BYTES = 16384  # more than Matroska puts before the first
SOUND_PADDING_S = 0.2  # an audio encoder's lead-in counts in a file's duration, but not in the stamps
OUTAGE_S, OUTAGE_FRAMES = 1.0, 10  # in a recording of a live source, a pause that is longer than both is a loss
# Cameras write tags that are not UTF-8. PyAV takes them as they are from version 19, which has no such argument.
ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.partition(".")[0]) < 19 else {}


def open_video(path: Path, accelerator: Any = None) -> InputContainer:
    hardware = {"hwaccel": accelerator} if accelerator else {}
    try:
        # The absolute path keeps "12:30.mp4" from being taken for a protocol; the list keeps playlists offline.
        container = av.open(
            str(path.absolute()), container_options={"protocol_whitelist": "file"}, **ANY_TAGS, **hardware
        )
    except av.FFmpegError as error:
        cause = "the file is empty" if path.is_file() and not path.stat().st_size else error.strerror
        raise UodError(f"{path}: cannot be read as a video: {cause}") from None
    assert isinstance(container, InputContainer)
    decoder = container.streams.video[0].codec_context if container.streams.video else None
    if decoder is None:
        container.close()
        raise UodError(f"{path}: holds no video that can be decoded")
    if decoder.width * decoder.height > MAX_PIXELS:
        container.close()
        raise UodError(f"{path}: its frames exceed the limit of {MAX_PIXELS // 10**6} megapixels")
    others = (stream.codec_context for stream in container.streams.video[1:])
    if any(
        one and (one.name, one.width, one.height) == (decoder.name, decoder.width, decoder.height) for one in others
    ):
        container.close()
        raise UodError(f"{path}: holds several video tracks, as a 360° camera writes; export them as one video")
    return container


class Packets:
    """Iterating gives each video packet, and whether the file seems broken just before it."""

    def __init__(self, path: Path, accelerator: Any = None) -> None:
        self._path = path
        self._container = open_video(path, accelerator)
        self.stream = self._container.streams.video[0]
        self.tick = self.stream.time_base or Fraction(1, 90000)
        self.fps = float(self.stream.guessed_rate or self.stream.average_rate or 25)
        self.broke_off = self.began_broken = self.has_jumped = False
        self._format = self._container.format.name.split(",")[0]
        self._is_avi = self._format == "avi"
        self._is_of_live_source = self._container.metadata.get("encoder") == "uod_plugin"  # as `Recorder` signs it
        self._origin = self.stream.start_time or 0
        self._shift = 0  # ticks to add to the file's stamps, after a join or a hole
        self._last_dts: int | None = None
        self._last_position: int | None = None
        self._video_end = self._origin
        self._sound_end_s = -math.inf
        self._avi_index: InputContainer | None = None

    def close(self) -> None:
        self._container.close()
        if self._avi_index:
            self._avi_index.close()

    def seconds(self, stamp: int) -> float:
        """A stamp as time from the start of the video."""
        return (stamp - self._origin) * self.tick.numerator / self.tick.denominator

    @property
    def duration_s(self) -> float | None:
        # For a truncated AVI, FFmpeg shrinks the duration to fit; the header's frame count still tells the truth.
        ticks = self.stream.frames if self._is_avi else self.stream.duration
        if ticks:
            return float(ticks * self.tick)
        return self._container.duration / av.time_base + self.seconds(0) if self._container.duration else None

    @property
    def is_steady(self) -> bool:
        """Whether an index shows a constant rate, so that a frame's number follows from its time."""
        rate, frames = float(self.stream.base_rate or 0), self.stream.frames
        return bool(self._format == "mov" and frames and abs((self.duration_s or 0) * rate - frames) < 0.5)

    @property
    def has_presentation_times(self) -> bool:
        """AVI has none, which matters only where frames are stored out of order."""
        return not (self._is_avi and self.stream.codec_context.has_b_frames)

    def jump(self, time_s: float) -> None:
        """Before iterating: begin at a key frame that is no later than `time_s`."""
        back_s = 0.0
        while time_s > 0 and not self.has_jumped:
            stamp = self._origin + round((time_s - back_s) / self.tick)
            with suppress(av.FFmpegError, StopIteration):  # a transport stream has no index, and lands anywhere
                self._container.seek(stamp, stream=self.stream)
                key = next(one for one in self._container.demux(self.stream) if one.is_keyframe)
                self.has_jumped = self.seconds(key.pts if key.pts is not None else key.dts or 0) <= time_s
            self.has_jumped |= back_s > time_s
            back_s = 2 * back_s + 1
        if self.has_jumped:
            with suppress(av.FFmpegError):
                self._container.seek(stamp, stream=self.stream)

    @property
    def short_by_s(self) -> float:
        """How long before the stated end the packets ended."""
        end_s = self.seconds(self._video_end)
        if not self.stream.duration:  # the stated duration is the whole file's, and the sound may be the longer
            end_s = max(end_s, self._sound_end_s + self.seconds(0) + SOUND_PADDING_S)
        return (self.duration_s or 0.0) - end_s

    def __iter__(self) -> Iterator[tuple[av.Packet, bool]]:
        read_to = 0
        skipped = False
        for packet in self._demux():
            if packet.pos is not None and self._format in PACKET_HEADER_BYTES:
                read_to = read_to or packet.pos * self.has_jumped
                skipped |= packet.pos - read_to > (PACKET_HEADER_BYTES[self._format] if read_to else FILE_HEADER_BYTES)
                if skipped and not read_to and self._origin * self.tick > 0.5:
                    self._origin = 0  # what FFmpeg took for the start is only the first part that survives
                read_to = max(read_to, packet.pos) + packet.size
            if packet.stream_index == self.stream.index:
                skipped |= self._follows_mpeg_break(packet) or self._follows_outage(packet)
                self._restamp(packet, skipped)
                yield packet, skipped or packet.is_corrupt
                skipped = False
            elif packet.pts is not None:
                end_s = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                self._sound_end_s = max(self._sound_end_s, end_s)

    def _demux(self) -> Iterator[av.Packet]:
        packets: Iterator[av.Packet] = (packet for packet in self._container.demux() if packet.size)
        if self.has_jumped:
            packets = dropwhile(lambda one: one.stream_index != self.stream.index or not one.is_keyframe, packets)
        try:
            yield from packets
        except av.FFmpegError:
            self.broke_off = True
        except IndexError:
            pass  # PyAV, at the very end of a file in which damage looked like a new stream
        # Other formats' durations may be a frame out; an AVI's count is exact.
        self.broke_off |= self._is_avi and self.short_by_s * self.fps > 0.75
        if self._last_position is not None:  # a transport stream states no length, but a whole one ends with a unit
            self.broke_off |= not self._are_units(self._last_position, self._path.stat().st_size, are_whole=True)

    def _follows_outage(self, packet: av.Packet) -> bool:
        pause_s = float(((packet.pts or 0) - self._video_end) * self.tick)
        return self._is_of_live_source and pause_s > max(OUTAGE_S, OUTAGE_FRAMES / self.fps)

    def _follows_mpeg_break(self, packet: av.Packet) -> bool:
        """Whether a jump in an MPEG stream's clock may be damage. Its demuxer finds its way back without a word."""
        if self._format != "mpegts":
            return self._format == "mpeg"  # a program stream has a fixed rate, so every gap is a loss
        start, self._last_position = self._last_position, packet.pos
        if self._last_dts is None and start is None and packet.pos and not self.has_jumped:
            self.began_broken = not self._are_units(0, packet.pos + 188)
        if start is None or packet.pos is None or packet.dts is None or self._last_dts is None:
            return False
        if (packet.dts - self._last_dts) * self.tick * self.fps < 1.5:
            return False
        return not self._are_units(start, packet.pos)

    def _are_units(self, start: int, end: int, are_whole: bool = False) -> bool:
        """Whether these bytes are units of a transport stream, in one of its layouts."""
        with self._path.open("rb") as file:
            file.seek(start)
            between = file.read(min(max(0, end - start), 1 << 24))
        # Each unit begins with "G"; camcorders put four bytes of time before it.
        return any(
            set(between[at::unit]) <= set(b"G") and (not are_whole or (end - start - at) % unit in (0, 188))
            for at, unit in ((0, 188), (0, 192), (4, 192), (0, 204))
        )

    def _restamp(self, packet: av.Packet, after_skip: bool) -> None:
        if packet.dts is not None:
            if self._is_avi:
                packet.pts = packet.dts  # AVI stores no presentation times, and FFmpeg's guesses start at 1
                if after_skip:
                    self._shift = self._avi_number(packet.pos or 0, packet.dts + self._shift) - packet.dts
            elif self._last_dts is not None and packet.dts < self._last_dts and self._format.startswith("mpeg"):
                self._shift = self._video_end - (packet.dts if packet.pts is None else packet.pts)  # joined files
            self._last_dts = packet.dts
            packet.dts += self._shift
        if packet.pts is not None:
            packet.pts += self._shift
            self._video_end = max(self._video_end, packet.pts + (packet.duration or round(1 / self.fps / self.tick)))

    def _avi_number(self, position: int, at_least: int) -> int:
        """The number of the frame at a byte position. FFmpeg counts on across a hole as if there were none.

        Seeking goes by the file's index, which knows better, so this searches by seeking.
        """
        index = self._avi_index = self._avi_index or open_video(self._path)
        stream = index.streams.video[0]
        number, stride = at_least, 1
        while stride:
            try:
                index.seek(number + stride, stream=stream, any_frame=True)
                found = next(index.demux(stream))
                reaches = found.dts == number + stride and found.pos is not None and found.pos <= position
            except av.FFmpegError:
                reaches = False
            number, stride = (number + stride, stride * 2) if reaches else (number, stride // 2)
        return number
