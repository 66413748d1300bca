"""What a file's name says of its clip, frame and day. A name is evidence: `leakage` tests it against the pixels."""

from __future__ import annotations

import calendar
import re
from typing import Container, Literal, NamedTuple

_EXPORT_TAIL = re.compile(r"(?:(?:_(?:jpe?g|png|bmp|tiff?|webp))*\.rf\.[0-9a-z]+)?(?:~\d+)?$", re.IGNORECASE)
_COPY_TAIL = re.compile(r"(?<=\d)[-_. ]+[^\d_]")
_NUMBERED = re.compile(r"(?P<head>.*?)(?<!\d)(?P<number>\d{1,9})")
_HEAD = re.compile(r"(?P<clip>.*?)(?:[-_. ]?frames?[-_. ]*|[-_. ](?:f|fr|img)[-_. ]?|[-_. ]+)", re.IGNORECASE)
_BARE = re.compile(r"(?:f|fr|frames?|img|image|out|output)?[-_. ]*")
_CAMERA = r"_?(?:img|image|im|photo|pic|pict|picture|dsc[a-z]?|gopr|dji|pxl|screenshot|sample|train|val|valid|test)"
# Counters of cameras and of photo collections (IMG_0001, 2007_000123), and cameras' dates (PXL_20240131_101500).
_PHOTO = re.compile(rf"(?:{_CAMERA}|(?:19|20)\d\d|coco_\w+)[-_. ]+\d+|{_CAMERA}[-_ ]\d{{8}}[-_ ]\d+", re.IGNORECASE)
_DAY = re.compile(r"(?<!\d)(20\d\d)([-_.]?)(0[1-9]|1[0-2])\2([0-2]\d|3[01])(?=\D|\d{6}(?!\d)|$)")
_SNAPSHOT = re.compile("snap|screen", re.IGNORECASE)  # dated when it was saved, not when it was filmed
_TIME_OF_DAY = re.compile(
    r"[-_. T]?(?P<h>[0-2]\d)[-_.:h]?(?P<m>[0-5]\d)[-_.:m]?(?P<s>[0-5]\d)(?:\.(?P<part>\d+))?[sZ]?"
)
_TIME_IN_VIDEO = tuple(
    re.compile(rf"(?P<clip>.+?)[-_. #@]{time}")
    for time in (
        r"(?P<h>[0-2]\d)[-_.:h](?P<m>[0-5]\d)[-_.:m](?P<s>[0-5]\d)s?(?:[-_.,:;]?(?P<part>\d{2,3}|(?<=\.)\d+)(?:ms)?)?",
        r"(?P<s>\d{1,5})\.(?P<part>\d{1,3})s?",
        r"t=(?P<s>\d{1,5})(?:\.(?P<part>\d+))?",
    )
)
_TWO_NUMBERS = re.compile(
    r"[-_.:]\d+[a-z]{0,3}[-_.:](\d{1,3}|\d{6})$|[-_.:](?:t|sec|m|min|part|seg[a-z]*|chunk)_?\d+[-_.:][a-z_]*(\d+)$"
)
_CHAPTER = re.compile(r"(.*[\W_])?(G[HXS])(?!00)(\d\d)(\d{4}(?:[\W_].*)?)")
_CHAPTER_FRAMES = 1_000_000  # more than a GoPro's chapter holds


class Name(NamedTuple):
    """`number` is None for a photo. For a time of day, `clip` is the camera and `number` counts from 1970."""

    clip: str = ""
    number: int | None = None
    unit: Literal["frame", "ms", "time of day"] = "frame"


def parse(stem: str) -> Name:
    """Such as ("dive3", 12) for dive3-0012, ("dive3", 38500) for dive3_38.50, and ("", 12) for 0012."""
    if _PHOTO.fullmatch(stem) and not _BARE.fullmatch(stem.lower().rstrip("0123456789")):
        return Name()
    day = _DAY.search(stem)
    clock = _TIME_OF_DAY.fullmatch(stem, day.end()) if day else None
    if day and clock:
        midnight_s = calendar.timegm((*map(int, day.group(1, 3, 4)), 0, 0, 0))
        timed_name = Name(stem[: day.start()], 1000 * midnight_s + _milliseconds(clock), "time of day")
        return Name() if _SNAPSHOT.search(stem) else timed_name
    for pattern in _TIME_IN_VIDEO:
        timed = pattern.fullmatch(stem)
        if timed and not (day and timed.end("clip") <= day.end()):
            return in_recording(timed["clip"], _milliseconds(timed), 100 * _CHAPTER_FRAMES)._replace(unit="ms")
    numbered = _NUMBERED.fullmatch(stem)
    if not numbered:
        return Name()
    if _BARE.fullmatch(numbered["head"].lower()):
        return Name("", None if stem.startswith("IMG") else int(numbered["number"]))
    head = _HEAD.fullmatch(numbered["head"])
    return in_recording(head["clip"], int(numbered["number"])) if head and head["clip"] else Name()


def _milliseconds(time: re.Match[str]) -> int:
    hours, minutes, seconds = (int(time.groupdict().get(field) or 0) for field in "hms")
    return 1000 * (3600 * hours + 60 * minutes + seconds) + int((time["part"] or "").ljust(3, "0")[:3])


def in_recording(video: str, number: int, chapter_length: int = _CHAPTER_FRAMES) -> Name:
    """A frame of a GoPro's later chapter, such as GH020123, belongs to GH010123 and follows all of its frames."""
    chapter = _CHAPTER.fullmatch(video)
    if not chapter:
        return Name(video, number)
    before, family, place, after = chapter.groups("")
    return Name(f"{before}{family}01{after}", (int(place) - 1) * chapter_length + number)


def day_in(name: str) -> int:
    """The day of filming as YYYYMMDD, or 0 if the name has none."""
    day = _DAY.search(name)
    return int("".join(day.group(1, 3, 4))) if day and not _SNAPSHOT.search(name) else 0


def digits_of_possible_time(stem: str) -> int:
    """The length of the last number if the last two could be one place in a video, as in `dive3_01_17`; else 0."""
    numbers = _TWO_NUMBERS.search(without_export_tail(stem))
    return len(numbers[1] or numbers[2]) if numbers else 0


def without_export_tail(stem: str) -> str:
    """Without what Roboflow adds to a name, and what we add to a namesake."""
    return _EXPORT_TAIL.sub("", stem, count=1)


def original_of(name: str, known: Container[str]) -> str:
    """The image that a name such as `dive3-0012_flip` or `IMG_0012 (1)` is a copy of, or else the name."""
    heads = (name[: tail.start()] for tail in _COPY_TAIL.finditer(name))
    head = next((head for head in heads if head in known), name)
    # reef_1_f12 and reef_1_left_0012 are frames of their own, even beside an image called reef_1.
    clip = parse(name).clip if head != name else ""
    return name if clip == head or (clip and name[-3:].isdigit()) else head
