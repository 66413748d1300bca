"""What OpenCV does not tell of an MP4 or MOV file: how it asks to be turned, and whether its frame rate varies."""

import struct
from pathlib import Path
from typing import BinaryIO, Iterator, NamedTuple, Tuple

import cv2
import numpy as np

Matrix = Tuple[int, int, int, int]  # a, b, c, d: the stored pixel (x, y) is shown at (ax + cy, bx + dy)


class Track(NamedTuple):
    matrix: Matrix = (1, 0, 0, 1)
    variable_rate: bool = False


def video_track(path: Path) -> Track:
    """The first video track; for a file of another kind, the defaults."""
    with path.open("rb") as file:
        for track in _find(file, b"moov/trak", 0, path.stat().st_size):
            for _, end in _find(file, b"tkhd", *track):
                file.seek(max(end - 44, 0))  # a track's header ends with nine matrix terms, its width and its height
                a, b, _, c, d, _, _, _, _, width, _ = struct.unpack(">11i", file.read(44).ljust(44))
                if width:  # sound has none
                    tables = _find(file, b"mdia/minf/stbl/stts", *track)
                    return Track((a, b, c, d), any(_varies(file, *table) for table in tables))
    return Track()


def _varies(file: BinaryIO, start: int, end: int) -> bool:
    """Whether a table of frame counts and durations has more than one duration, the last frame's aside."""
    file.seek(start + 8)
    runs = np.frombuffer(file.read(8 * min(max((end - start) // 8 - 1, 0), 4)), ">u4").reshape(-1, 2)
    return len(runs) > 2 or (len(runs) == 2 and bool(runs[1, 0] > 1))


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
