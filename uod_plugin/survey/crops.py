"""A small JPEG of each track's clearest box, cut while the footage is decoded anyway."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Mapping

import cv2
import numpy as np

from uod_plugin.common.files import atomic_file
from uod_plugin.infer import Detections

SIDE = 192  # pixels, at most
MARGIN = 0.12  # of the box's longer side, all round
MOST_BYTES = 48 << 20  # for one recording: about 15,000 tracks. Beyond it, the least clear go
CLEARER = 1.1  # by this factor, to be worth cutting again


def jpeg(image: np.ndarray, quality: int) -> bytes:
    return cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, quality))[1].tobytes()


def decoded(content: bytes) -> np.ndarray:
    return cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR)  # type: ignore[return-value]


def clarity(xyxy: np.ndarray, score: np.ndarray, shape: np.ndarray | tuple[int, int]) -> np.ndarray:
    """Higher for a box that is sure, large, and not cut by the edge. `shape` is height and width, or (n, 2) of them."""
    size = np.sqrt(np.maximum(xyxy[:, 2:] - xyxy[:, :2], 1).prod(1))
    is_cut = (xyxy[:, :2] < 2).any(1) | (xyxy[:, 2:] > np.asarray(shape)[..., ::-1] - 2).any(1)
    return score * np.sqrt(np.minimum(size, SIDE)) * np.where(is_cut, 0.5, 1)


def crop(image: np.ndarray, xyxy: np.ndarray, pixel_aspect: float = 1.0) -> np.ndarray:
    """The box with its margin, in its true shape, and made smaller if it is over `SIDE`."""
    margin = MARGIN * (xyxy[2:] - xyxy[:2]).max() + 1
    left, top = np.clip(xyxy[:2] - margin, 0, np.subtract(image.shape[1::-1], 1)).astype(int)
    right, bottom = np.ceil(xyxy[2:] + margin).astype(int)
    cut = image[top:bottom, left:right]
    size = np.array((cut.shape[1] * pixel_aspect, cut.shape[0]))
    width, height = np.maximum(np.rint(size * min(SIDE / size.max(), 1)), 1).astype(int).tolist()
    return cv2.resize(cut, (width, height), interpolation=cv2.INTER_AREA)


class Cropper:
    """Ask which boxes of each tracked frame are `wanted`, and `cut` those."""

    def __init__(self) -> None:
        self._best: dict[int, tuple[float, int, bytes]] = {}  # by track: clarity, the box's row in the scan, JPEG
        self._bytes, self._least = 0, 0.0

    def wanted(self, found: Detections) -> list[tuple[int, float]]:
        """Places in `found`, with their clarity."""
        rated = zip(found.track_id.tolist(), clarity(found.xyxy, found.score, found.shape).tolist())
        return [
            (at, value)
            for at, (track, value) in enumerate(rated)
            if track and value > (CLEARER * self._best[track][0] if track in self._best else self._least)
        ]

    def cut(
        self, found: Detections, wanted: list[tuple[int, float]], first_row: int, image: np.ndarray, aspect: float
    ) -> None:
        """`image` may be smaller than the frame."""
        scale = np.tile(np.divide(image.shape[1::-1], found.shape[::-1]), 2)
        for at, value in wanted:
            track, content = int(found.track_id[at]), jpeg(crop(image, found.xyxy[at] * scale, aspect), 85)
            self._bytes += len(content) - len(self._best.get(track, (0, 0, b""))[2])
            self._best[track] = value, first_row + at, content
        if self._bytes > MOST_BYTES:
            for track in sorted(self._best, key=self._best.__getitem__)[: len(self._best) // 4 + 1]:
                self._least, _, content = self._best.pop(track)
                self._bytes -= len(content)

    def crops(self) -> dict[int, bytes]:
        """By the box's row in the scan, which a new threshold does not change."""
        return {row: content for _, row, content in sorted(self._best.values(), key=lambda best: best[1])}


def save_crops(path: Path, crops: Mapping[int, bytes]) -> None:
    """An array of rows and lengths, and then the JPEG files end to end."""
    with atomic_file(path) as draft, draft.open("wb") as file:
        np.save(file, np.array([(row, len(content)) for row, content in crops.items()], np.int64).reshape(-1, 2))
        file.writelines(crops.values())


class Crops:
    """A recording's stored crops, read one at a time. `rows` are those of the scan's boxes that have one, rising.

    There are none if the file is missing or damaged, or if version 0.1.0 made the scan.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self.rows = self._bounds = np.zeros(0, np.int64)
        with suppress(Exception), path.open("rb") as file:  # NumPy fails in several ways
            rows, lengths = np.load(file, allow_pickle=False).T
            bounds = file.tell() + np.append(0, lengths.cumsum())
            if bounds[-1] == path.stat().st_size:
                self.rows, self._bounds = rows, bounds

    def jpeg(self, row: int) -> bytes | None:
        at = int(np.searchsorted(self.rows, row))
        if at == len(self.rows) or self.rows[at] != row:
            return None
        with self._path.open("rb") as file:
            file.seek(self._bounds[at])
            return file.read(self._bounds[at + 1] - self._bounds[at])
