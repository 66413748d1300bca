"""The one type that every label format is read into."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Sequence

from uod_plugin.common.text import number
from uod_plugin.data.boxes import Xyxy
from uod_plugin.data.frame_record import Origin

MAX_NAME_LENGTH = 300
_INVISIBLE = str.maketrans("", "", "\0\u200b\ufeff")


class Box(NamedTuple):
    """A row of a label file. One that could not be read has a `fault`, so that it is still accounted for."""

    name: str
    xyxy: Xyxy
    place: str
    fault: str = ""

    @classmethod
    def faulty(cls, place: str, cause: str | Exception) -> Box:
        return cls("", (0, 0, 0, 0), place, str(cause))

    @classmethod
    def named(cls, name: str, xyxy: Xyxy, place: str) -> Box:
        """A box in pixels."""
        if max(xyxy) < 2 and any(value % 1 for value in xyxy):
            return cls.faulty(place, "coordinates must be pixels, not shares of the image")
        if len(name) > MAX_NAME_LENGTH:
            return cls.faulty(place, f"has a class name of over {MAX_NAME_LENGTH} characters")
        name = class_name(name)
        return cls(name, xyxy, place) if name else cls.faulty(place, "has no class name")

    @classmethod
    def from_text(cls, name: str, corners: Sequence[str], place: str) -> Box:
        try:
            x1, y1, x2, y2 = map(number, corners)
        except ValueError as error:
            return cls.faulty(place, error)
        return cls.named(name, (x1, y1, x2, y2), place)


class VideoFrame(NamedTuple):
    """A frame still to be extracted: the one nearest to `time_s` if that is given, else source frame `number`."""

    video: Path
    name: str
    number: int
    time_s: float | None = None
    size: tuple[int, int] | None = None  # the width and height to scale it to
    start: Origin | None = None  # of the video's first frame, if it is known to be part of a longer recording


@dataclass(frozen=True)
class Annotation:
    """The boxes of one image, in pixels or, with `in_shares`, from 0 to 1."""

    label_file: Path
    image_names: tuple[str, ...]  # what the labels call the image, the most trusted first
    boxes: tuple[Box, ...]
    size: tuple[float, float] | None = None  # the width and height that the labels state
    in_shares: bool = False
    split: str | None = None
    split_is_stated: bool = False  # by the name of a file that labels the whole split, and not by a folder
    image: Path | VideoFrame | None = None


@dataclass(frozen=True)
class Labels:
    """`names` are the classes that the files declare, in their order; boxes may use others."""

    names: tuple[str, ...]
    annotations: Sequence[Annotation]


def class_name(text: str) -> str:
    """A name without the differences that nobody can see."""
    return " ".join(unicodedata.normalize("NFC", text.translate(_INVISIBLE)).split())
