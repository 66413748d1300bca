"""What OpenCV does not tell of an MP4 or MOV file: how it asks to be turned, when its frames are shown, and HDR."""

import struct
from pathlib import Path
from typing import BinaryIO, Iterator, NamedTuple, Optional, Tuple

import cv2
import numpy as np

MAX_FRAMES = 5_000_000  # a day at 60 a second
Matrix = Tuple[int, int, int, int]  # a, b, c, d: the stored pixel (x, y) is shown at (ax + cy, bx + dy)


class Track(NamedTuple):
    matrix: Matrix = (1, 0, 0, 1)
    variable_rate: bool = False
    times_s: Optional[np.ndarray] = None  # of each frame as shown, where the rate varies and the file has a table
    transfer: int = 0  # its transfer characteristic, as ITU-T H.273 numbers them


def video_track(path: Path) -> Track:
    """The first video track; for a file of another kind, the defaults."""
    with path.open("rb") as file:
        for track in _find(file, b"moov/trak", 0, path.stat().st_size):
            for _, end in _find(file, b"tkhd", *track):
                file.seek(max(end - 44, 0))  # a track's header ends with nine matrix terms, its width and its height
                a, b, _, c, d, _, _, _, _, width, _ = struct.unpack(">11i", file.read(44).ljust(44))
                if width:  # sound has none
                    transfer = _transfer(file, track)
                    if any(_varies(file, *table) for table in _find(file, b"mdia/minf/stbl/stts", *track)):
                        return Track((a, b, c, d), True, _times_s(file, track), transfer)
                    # A file in fragments has no table, so its rate may vary.
                    in_fragments = any(_find(file, b"moov/mvex", 0, path.stat().st_size))
                    return Track((a, b, c, d), in_fragments, None, transfer)
    return Track()


def _transfer(file: BinaryIO, track: Tuple[int, int]) -> int:
    for start, end in _find(file, b"mdia/minf/stbl/stsd", *track):
        for at, _ in _find(file, b"colr", start + 94, end):  # past the fixed fields of the first sample entry
            file.seek(at)
            kind, _, transfer = struct.unpack(">4sHH", file.read(8))
            return transfer if kind in (b"nclx", b"nclc") else 0
    return 0


def _varies(file: BinaryIO, start: int, end: int) -> bool:
    """Whether a table of frame counts and durations has more than one duration, the last frame's aside."""
    file.seek(start + 8)
    runs = np.frombuffer(file.read(8 * min(max((end - start) // 8 - 1, 0), 4)), ">u4").reshape(-1, 2)
    return len(runs) > 2 or (len(runs) == 2 and bool(runs[1, 0] > 1))


def _times_s(file: BinaryIO, track: Tuple[int, int]) -> Optional[np.ndarray]:
    ticks_a_second = 0
    for start, _ in _find(file, b"mdia/mdhd", *track):
        file.seek(start)
        header = file.read(24).ljust(24)
        [ticks_a_second] = struct.unpack_from(">I", header, 20 if header[0] else 12)  # version 1 has longer dates
    durations, delays = (_per_frame(file, name, track) for name in (b"stts", b"ctts"))
    if not ticks_a_second or not len(durations):
        return None
    shown = np.sort(durations.cumsum() - durations + (delays if len(delays) == len(durations) else 0))
    return (shown - shown[0]) / ticks_a_second


def _per_frame(file: BinaryIO, name: bytes, track: Tuple[int, int]) -> np.ndarray:
    """A table of frame counts and values, as a value a frame. A missing or absurd one is empty."""
    for start, end in _find(file, b"mdia/minf/stbl/" + name, *track):
        file.seek(start + 8)
        runs = np.frombuffer(file.read(8 * max((end - start) // 8 - 1, 0)), ">i4").reshape(-1, 2).astype(np.int64)
        if (runs[:, 0] >= 0).all() and runs[:, 0].sum() <= MAX_FRAMES:
            return np.repeat(runs[:, 1], runs[:, 0])
    return np.zeros(0, np.int64)


def upright(image: np.ndarray, matrix: Matrix) -> np.ndarray:
    a, b, c, d = matrix
    if abs(b) > abs(a):
        image, a, d = cv2.transpose(image), c, b
    if a < 0:
        image = cv2.flip(image, 1)
    return cv2.flip(image, 0) if d < 0 else image


def _find(file: BinaryIO, path: bytes, start: int, end: int) -> Iterator[Tuple[int, int]]:
    """Where the contents of each box at this path start and end."""
    kind, _, below = path.partition(b"/")
    while start + 16 <= end:
        file.seek(start)
        size, found, long_size = struct.unpack(">I4sQ", file.read(16))
        header, size = (16, long_size) if size == 1 else (8, size or end - start)
        if size < header or start + size > end:
            return
        if found == kind:
            contents = start + header, start + size
            yield from _find(file, below, *contents) if below else [contents]
        start += size
