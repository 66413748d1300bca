"""How an MP4 or MOV file asks to be turned. The OpenCV of JetPack 4 does not read this, so it is read here."""

import struct
from pathlib import Path
from typing import BinaryIO, Iterator, Tuple

import cv2
import numpy as np

Matrix = Tuple[int, int, int, int]  # a, b, c, d: the stored pixel (x, y) is shown at (ax + cy, bx + dy)


def display_matrix(path: Path) -> Matrix:
    with path.open("rb") as file:
        for movie in _boxes(file, b"moov", 0, path.stat().st_size):
            for track in _boxes(file, b"trak", *movie):
                for start, end in _boxes(file, b"tkhd", *track):
                    if end - start >= 84:
                        file.seek(end - 44)  # a track's header ends with nine matrix terms, its width and its height
                        a, b, _, c, d, _, _, _, _, width, _ = struct.unpack(">11i", file.read(44))
                        if width:  # sound has none
                            return a, b, c, d
    return 1, 0, 0, 1


def upright(image: np.ndarray, matrix: Matrix) -> np.ndarray:
    a, b, c, d = matrix
    if abs(b) > abs(a):
        image, a, d = cv2.transpose(image), c, b
    if a < 0:
        image = cv2.flip(image, 1)
    return cv2.flip(image, 0) if d < 0 else image


def _boxes(file: BinaryIO, kind: bytes, start: int, end: int) -> Iterator[Tuple[int, int]]:
    """Where the contents of each box of this kind start and end."""
    while start + 16 <= end:
        file.seek(start)
        size, found, long_size = struct.unpack(">I4sQ", file.read(16))
        header, size = (16, long_size) if size == 1 else (8, size or end - start)
        if size < header or start + size > end:
            return
        if found == kind:
            yield start + header, start + size
        start += size
