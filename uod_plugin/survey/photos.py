"""Photos as the frames of a recording, and when they were taken."""

from __future__ import annotations

import calendar
import re
import time
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Sequence

import numpy as np
from PIL import ExifTags, Image

from uod_plugin.data import naming

_CAMERA_TIME = re.compile(r"(?<!\d)(20\d{6})[-_ T]?(\d{6})")  # as in IMG_20240131_101500 or 20240131101500_cam2


@dataclass
class Photo:
    """What a survey asks of a video's `Frame`."""

    index: int
    time_s: float
    image: np.ndarray = field(repr=False)
    pixel_aspect: float = 1.0

    def to_image(self) -> np.ndarray:
        return self.image


def times_taken(files: Sequence[Path]) -> list[float] | None:
    """Seconds since 1970 on the camera's clock, if EXIF or else the names time them all, and not all alike."""
    for source in (_by_exif, _by_name):
        times = list(map(source, files))
        if source is _by_exif:  # one damaged photo is a loss, and should not cost the others their times
            times = _with_holes_filled(files, times)
        known = [one for one in times if one is not None]
        if len(known) == len(files) and (len(set(known)) > 1 or len(files) == 1):
            return known
    return None


def _with_holes_filled(files: Sequence[Path], times: list[float | None]) -> list[float | None]:
    filled = next((one for one in times if one is not None), None)
    for at, one in enumerate(times):
        if one is not None:
            filled = one
        elif filled is not None and _exif(files[at]) is None:
            times[at] = filled
    return times


def _exif(file: Path) -> dict | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with Image.open(file) as image:
                return dict(image.getexif().get_ifd(ExifTags.IFD.Exif))
    except Exception:  # Pillow's parsers raise many types
        return None


def _by_exif(file: Path) -> float | None:
    tags = _exif(file) or {}
    whole = _seconds(str(tags.get(ExifTags.Base.DateTimeOriginal, ""))[:19], "%Y:%m:%d %H:%M:%S")
    part = re.sub(r"[^0-9]", "", str(tags.get(ExifTags.Base.SubsecTimeOriginal, "")))
    return None if whole is None else whole + float(f"0.{part}")


def _by_name(file: Path) -> float | None:
    name = naming.parse(naming.without_export_tail(file.stem))
    if name.number is not None and name.unit != "frame":
        return name.number / 1000
    stamp = _CAMERA_TIME.search(file.stem)
    return _seconds(stamp[1] + stamp[2], "%Y%m%d%H%M%S") if stamp else None


def _seconds(text: str, layout: str) -> float | None:
    try:
        return calendar.timegm(time.strptime(text, layout))
    except ValueError:
        return None
