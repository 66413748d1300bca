"""YOLO label files: where an image's file is, and what its rows mean."""

from __future__ import annotations

import os
import re
from pathlib import Path

import numpy as np

from uod_plugin.common.errors import UodError
from uod_plugin.common.text import number, quoted, read_lines
from uod_plugin.data.boxes import Fate, Xyxy, fit, to_xywh

# How far outside 0 to 1 a value is still plainly a share of the image.
_MARGIN = 0.25


class LabelFinder:
    """Finds an image's label file as Ultralytics does (the last `images` folder becomes `labels`), in any letter case.

    Each folder is listed once, so use a new finder after files have changed.
    """

    def __init__(self) -> None:
        self._listings: dict[Path, dict[str, str]] = {}
        self._label_folders: dict[Path, Path | None] = {}

    def __call__(self, image: Path) -> Path | None:
        folder = image.parent
        if folder not in self._label_folders:
            self._label_folders[folder] = self._label_folder(folder)
        return self._child(self._label_folders[folder], image.stem + ".txt")

    def files_seen(self) -> list[Path]:
        """Every text file in the label folders of the images asked about so far."""
        folders = sorted(set(filter(None, self._label_folders.values())))
        names = ((folder, name) for folder in folders for name in sorted(set(self._listings[folder].values())))
        return [folder / name for folder, name in names if name.lower().endswith(".txt") and name[0] != "."]

    def _label_folder(self, image_folder: Path) -> Path | None:
        parts = image_folder.parts
        places = [index for index, part in enumerate(parts) if part.lower() == "images"]
        if not places:
            return image_folder
        folder: Path | None = Path(*parts[: places[-1]])
        for part in ("labels", *parts[places[-1] + 1 :]):
            folder = self._child(folder, part)
        return folder

    def _child(self, folder: Path | None, name: str) -> Path | None:
        if folder is None:
            return None
        if folder not in self._listings:
            entries = sorted(os.listdir(folder)) if folder.is_dir() else []
            self._listings[folder] = {**{entry.lower(): entry for entry in entries}, **dict(zip(entries, entries))}
        found = self._listings[folder].get(name) or self._listings[folder].get(name.lower())
        return folder / found if found else None


def label_rows(path: Path) -> list[tuple[int, str]]:
    """The rows of a label file that are not blank, with their line numbers."""
    return read_lines(path, limit_mib=16)


def _fields(row: str) -> list[str]:
    fields = row.replace(";", " ").split()
    if "." in row and "," in row and (len(fields) == 1 or fields[0].endswith(",")):  # these commas are separators
        return re.split(r"\s*,\s*", row)
    return fields


def parse_row(row: str, class_count: int, has_keypoints: bool = False) -> tuple[int, Xyxy]:
    """The class and the unclipped corners of a box, polygon or pose row. Raises ValueError with the cause."""
    fields = _fields(row)
    class_id, *values = map(number, fields or [row])
    values = values[:4] if has_keypoints else values
    if len(values) != 4 and (len(values) < 6 or len(values) % 2):
        raise ValueError(f"expected a class and 4 numbers, or a class and a polygon: {quoted(row)}")
    if not class_id.is_integer() or not 0 <= class_id < class_count:
        raise ValueError(f"unknown class: {fields[0][:20]}, but the dataset has classes 0 to {class_count - 1}")
    if min(values) < -_MARGIN or max(values) > 1 + _MARGIN:
        raise ValueError(f"coordinates must be shares of the image from 0 to 1, not pixels: {quoted(row)}")
    if len(values) > 4:
        return int(class_id), (min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2]))
    x, y, width, height = values
    return int(class_id), (x - width / 2, y - height / 2, x + width / 2, y + height / 2)


def read_boxes(path: Path, class_count: int, has_keypoints: bool = False) -> list[tuple[int, Xyxy]]:
    """Classes and corners, clipped to the image. Boxes with no size and repeats are left out; other faults raise."""
    boxes = []
    for line, row in label_rows(path):
        try:
            class_id, xyxy = parse_row(row, class_count, has_keypoints)
        except ValueError as error:
            raise UodError(f"{path}:{line}: {error}") from None
        xyxy, fate = fit(xyxy)
        if fate in (Fate.INVERTED, Fate.OUTSIDE):
            raise UodError(f"{path}:{line}: the box {fate.value}")
        if fate is not Fate.NO_SIZE:
            boxes.append((class_id, xyxy))
    return list(dict.fromkeys(boxes))


def read_labels(path: Path, class_count: int, has_keypoints: bool = False) -> np.ndarray:
    """`read_boxes` for training: float32 (n, 5) rows of class, centre x, centre y, width and height, from 0 to 1."""
    rows = [(class_id, *to_xywh(xyxy)) for class_id, xyxy in read_boxes(path, class_count, has_keypoints)]
    return np.array(rows, dtype=np.float32).reshape(-1, 5)


def read_outlines(path: Path) -> list[np.ndarray]:
    """The (n, 2) corners of each polygon, in a file without keypoints that `read_boxes` has accepted."""
    rows = (_fields(row)[1:] for _, row in label_rows(path))
    return [np.array(list(map(number, values))).reshape(-1, 2) for values in rows if len(values) > 4]
