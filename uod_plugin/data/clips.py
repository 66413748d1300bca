"""Which clip a frame belongs to, and in what order: the one place that reads this from file names."""

from __future__ import annotations

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple, Sequence

from uod_plugin.data.folders import common_root, own_folders, parts_below

# Stands for "/" in a flat folder: day/0001.jpg and day__0001.jpg mean the same.
FOLDER_MARK = "__"

_EXPORT_TAIL = re.compile(r"(?:(?:_(?:jpe?g|png|bmp|tiff?|webp))*\.rf\.[0-9a-z]+)?(?:~\d+)?$", re.IGNORECASE)
_NUMBERED = re.compile(r"(?P<head>.*?)(?<!\d)(?P<number>\d{1,9})")
_HEAD = re.compile(r"(?P<clip>.*?)(?:[-_. ]?frames?[-_. ]*|[-_. ](?:f|fr|img)[-_. ]?|[-_. ]+)", re.IGNORECASE)
_BARE = re.compile(r"(?:f|fr|frames?|img|image|out|output)?[-_. ]*")
_CAMERA = r"_?(?:img|image|im|photo|pic|pict|picture|dsc[a-z]?|gopr|dji|pxl|screenshot|sample|train|val|valid|test)"
# Counters of cameras and of photo collections (IMG_0001, 2007_000123), and times of day (PXL_20240131_101500).
_PHOTO = re.compile(
    rf"(?:{_CAMERA}|(?:19|20)\d\d|coco_\w+)[-_. ]+\d+|(?:{_CAMERA}[-_ ])?(?:19|20)\d{{6}}[-_ ](?:\d{{6}}|\d{{9}})",
    re.IGNORECASE,
)


class Frame(NamedTuple):
    """An image's place in its clip. A lone photo has no number, and a clip of its own."""

    clip: str
    number: int | None


def own_folders_of(images: Sequence[Path]) -> list[tuple[str, ...]]:
    """For each image, the folders that tell it from the others, such as `("day",)` for `images/train/day/1.jpg`."""
    parents = [image.parent for image in images]
    root = common_root(set(parents))
    folders = {parent: own_folders(parts_below(parent, root)) for parent in set(parents)}
    return [folders[parent] for parent in parents]


def frame_in_name(stem: str) -> Frame | None:
    """The frame that a name alone gives, as in `dive3-0012` or `7434_F1_f000545`."""
    numbered = _NUMBERED.fullmatch(stem)
    if not numbered or _BARE.fullmatch(numbered["head"].lower()) or _PHOTO.fullmatch(stem):
        return None
    head = _HEAD.fullmatch(numbered["head"])
    return Frame(head["clip"], int(numbered["number"])) if head and head["clip"] else None


def _frame(folder: str, stem: str) -> tuple[Frame, bool]:
    """The frame, and whether its clip's name leaves out the folder."""
    frame = frame_in_name(stem)
    if frame:
        return frame, True
    numbered = _NUMBERED.fullmatch(stem)
    if numbered and _BARE.fullmatch(numbered["head"].lower()) and not numbered["head"].startswith("IMG") and folder:
        return Frame(folder, int(numbered["number"])), False
    return Frame(f"{folder}/{stem}" if folder else stem, None), False


def frames_of(images: Sequence[Path]) -> list[Frame]:
    """The clip and frame number of each image. Pass a whole dataset at once, since folders count by comparison."""
    found = []
    for image, folders in zip(images, own_folders_of(images)):
        *marked, stem = _EXPORT_TAIL.sub("", image.stem, count=1).split(FOLDER_MARK)
        folder = "/".join((*folders, *marked))
        found.append((folder, *_frame(folder, stem)))
    # One clip may be spread over folders. But where a frame occurs in two, they hold two clips with one name.
    first_folder: dict[Frame, str] = {}
    reused = {
        frame.clip for folder, frame, named in found if named and first_folder.setdefault(frame, folder) != folder
    }
    return [
        Frame(f"{folder}/{frame.clip}", frame.number) if named and folder and frame.clip in reused else frame
        for folder, frame, named in found
    ]


def clips_of(images: Sequence[Path]) -> dict[str, list[Path]]:
    """The images of each clip, in the order of filming. A lone photo is a clip of one."""
    clips = defaultdict(list)
    for frame, image in sorted(zip(frames_of(images), images), key=lambda pair: (pair[0].clip, pair[0].number or 0)):
        clips[frame.clip].append(image)
    return dict(clips)
