"""A video or a photo through OpenCV, read past damage, with an account of what was lost."""

import os
import re
from pathlib import Path
from typing import Iterator, List, Optional

import cv2

from ...common.errors import UodError
from ...common.images import read_image
from ...common.text import to_stderr
from ...infer import TimedImage
from . import h264
from .hdr import to_sdr
from .mp4 import Track, upright, video_track

PHOTO_SUFFIXES = (".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
COUNTED_SUFFIXES = (".avi", ".m4v", ".mov", ".mp4")  # for other files, OpenCV estimates the count from the duration
RAW_SUFFIXES = (*h264.SUFFIXES, ".265", ".h265", ".hevc")  # for these, OpenCV makes up a rate and times
SOUND_OVERHANG_S = 0.25  # by this much such a duration may exceed the video's
REORDER_FRAMES = 16  # a decoder holds back at most this many, so a gap can show this long after its cause
MAX_THREADS = 4  # of the decoder; each holds a full-size frame
MIN_RETRIES, MAX_RETRIES = 100, 20000
# JetPack 4 has OpenCV 4.1.1, which gives a count of frames where it is asked for a time.
HAS_TIMES = tuple(map(int, re.findall(r"\d+", cv2.__version__)[:3])) >= (4, 1, 2)


class VideoFile:
    """Iterate for the frames, then read `losses`. `threads` limits the decoder, in OpenCV 4.7 and later."""

    def __init__(self, path: Path, threads: int = 0) -> None:
        if not path.is_file():
            raise UodError(f"{re.sub(r'[^/]*:[^/]*@', '', str(path))}: no such file")  # a URL without its scheme
        self.path, self._threads = path, min(threads, MAX_THREADS)
        self.losses: List[str] = []

    def __iter__(self) -> Iterator[TimedImage]:
        self.losses = []
        if self.path.suffix.lower() in PHOTO_SUFFIXES:
            yield TimedImage(read_image(self.path))
            return
        capture = self._open()
        try:
            yield from self._frames(capture)
        finally:
            capture.release()

    def _open(self) -> cv2.VideoCapture:
        try:
            # Absolute, or "12:30.mp4" is taken for a protocol. OpenCV crashes on the escapes of a C locale.
            name = os.fsencode(str(self.path.absolute())).decode("utf-8")
        except UnicodeDecodeError:
            raise UodError(f"{self.path}: its path is not UTF-8, which OpenCV needs; rename it") from None
        if hasattr(cv2, "CAP_PROP_N_THREADS"):
            capture = cv2.VideoCapture(name, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, self._threads])
        else:
            capture = cv2.VideoCapture(name, cv2.CAP_FFMPEG)
        if not capture.isOpened():
            raise UodError(f"{self.path}: cannot be read as a video")
        if hasattr(cv2, "CAP_PROP_ORIENTATION_AUTO"):
            capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 0)
        return capture

    def _frames(self, capture: cv2.VideoCapture) -> Iterator[TimedImage]:
        track = video_track(self.path)
        stated = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
        step_s = 1 / (capture.get(cv2.CAP_PROP_FPS) or 25)
        is_raw = self.path.suffix.lower() in RAW_SUFFIXES
        raw = h264.raw_stream(self.path) if self.path.suffix.lower() in h264.SUFFIXES else h264.RawStream()
        aspect = capture.get(cv2.CAP_PROP_SAR_NUM) / (capture.get(cv2.CAP_PROP_SAR_DEN) or 1)
        aspect = (1 / aspect if abs(track.matrix[1]) > abs(track.matrix[0]) else aspect) if aspect > 0 else 1.0
        if is_raw:
            stated, step_s = 0, 1 / raw.fps if raw.fps else step_s
            if not raw.fps:
                to_stderr(
                    f"note: no rate can be read from this raw stream, so times assume {1 / step_s:g} frames a second"
                )
            if raw.lost_frames:
                self.losses.append(f"its first {raw.lost_frames} frames precede a key frame, and cannot be decoded")
        elif not HAS_TIMES and track.times_s is None and (track.variable_rate or not self._is_counted()):
            to_stderr(
                f"note: OpenCV {cv2.__version__} reads no times from this kind of file, so a steady rate is assumed"
            )
        read, number, time_s, shift_s, gaps = 0, raw.lost_frames - 1, (raw.lost_frames - 1) * step_s, 0.0, 0
        damaged_at: Optional[int] = None
        packet_bytes = _transport_packet_bytes(self.path)
        while True:
            # OpenCV answers a damaged packet as it does the end of the file, but goes on if it is asked again.
            retries = min(max(stated - read, MIN_RETRIES), MAX_RETRIES)
            failures = next((count for count in range(retries) if capture.grab()), None)
            if failures is None:
                break
            ok, image = capture.retrieve()
            if (failures and (read or not raw.lost_frames)) or not ok:
                if damaged_at is None or read - damaged_at > REORDER_FRAMES:
                    self.losses.append(f"damage after {max(time_s, 0):.2f} s")
                damaged_at = read
            if not ok:
                continue
            stamp_s = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000 if HAS_TIMES else _by_count(track, read, step_s)
            if is_raw or (
                stamp_s <= 0 and track.times_s is not None
            ):  # some versions lose the stamps of the last frames
                stamp_s = _by_count(track, number + 1, step_s)
            if stamp_s + shift_s <= time_s:  # files that were joined, or frames without a stamp
                if stamp_s + shift_s < time_s - REORDER_FRAMES * step_s:
                    shift_s = time_s + step_s - stamp_s
                stamp_s = time_s + step_s - shift_s
            gap = max(round((stamp_s + shift_s - time_s) / step_s) - 1, 0) if read else 0
            if packet_bytes and not read and stamp_s > step_s / 2:  # its clock starts at its first packet
                number = round(stamp_s / step_s) - 1
                self.losses.append(f"its first {stamp_s:.2f} s precede a key frame, and cannot be decoded")
            near_damage = damaged_at is not None and read - damaged_at <= REORDER_FRAMES
            number += 1 + (gap if near_damage or not track.variable_rate else 0)
            read, gaps, time_s = read + 1, gaps + gap, stamp_s + shift_s
            yield TimedImage(upright(to_sdr(image, track.transfer), track.matrix), number, time_s, aspect)
        if not read:
            raise UodError(f"{self.path}: holds no frame that can be decoded")
        exact = gaps or self._is_counted() or not HAS_TIMES  # without times, a shortfall is the only sign
        if stated - read > (0 if exact else SOUND_OVERHANG_S / step_s):
            self.losses.append(f"{read} frames could be read, of the {stated} that it states")
        elif gaps and not track.variable_rate:
            self.losses.append(f"{gaps} frames are missing between the {read} that could be read")
        if self.losses and not HAS_TIMES and not is_raw:
            self.losses.append(f"with OpenCV {cv2.__version__}, frame numbers and times after a loss are too low")
        if packet_bytes and self.path.stat().st_size % packet_bytes:  # a transport stream states no length
            self.losses.append("it was cut short")

    def _is_counted(self) -> bool:
        return self.path.suffix.lower() in COUNTED_SUFFIXES


def _transport_packet_bytes(path: Path) -> int:
    """0 if it is no transport stream. Each packet begins with a G; in AVCHD a time stamp precedes it."""
    with path.open("rb") as file:
        start = file.read(1024)
    return next((size for size in (188, 192) if start[size - 188 :: size][:4] == b"GGGG"), 0)


def _by_count(track: Track, read: int, step_s: float) -> float:
    return float(track.times_s[read]) if track.times_s is not None and read < len(track.times_s) else read * step_s
