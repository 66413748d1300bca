"""Which clip a frame belongs to, and in what order: the one place that reads this from file names."""

from __future__ import annotations

import posixpath
import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import Container, NamedTuple, Sequence

from uod_plugin.data.folders import common_root, own_folders, parts_below

# Stands for "/" in a flat folder: day/0001.jpg and day__0001.jpg mean the same.
FOLDER_MARK = "__"

_EXPORT_TAIL = re.compile(r"(?:(?:_(?:jpe?g|png|bmp|tiff?|webp))*\.rf\.[0-9a-z]+)?(?:~\d+)?$", re.IGNORECASE)
_COPY_TAIL = re.compile(r"(?<=\d)[-_. ]+[^\d_]")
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
    distinct = set(parents)
    root = common_root(distinct)
    folders = {parent: own_folders(parts_below(parent, root)) for parent in distinct}
    return [folders[parent] for parent in parents]


def _parse(stem: str) -> tuple[str, int | None]:
    """The clip and the number in a name: ("dive3", 12) for dive3-0012, ("", 12) for 0012, ("", None) for a photo."""
    numbered = _NUMBERED.fullmatch(stem)
    if not numbered:
        return "", None
    if _BARE.fullmatch(numbered["head"].lower()):
        return "", None if stem.startswith("IMG") else int(numbered["number"])
    head = None if _PHOTO.fullmatch(stem) else _HEAD.fullmatch(numbered["head"])
    return (head["clip"], int(numbered["number"])) if head and head["clip"] else ("", None)


def _original(name: str, known: Container[str]) -> str:
    """The image that a name such as `dive3-0012_flip` or `IMG_0012 (1)` is a copy of, or else the name."""
    heads = (name[: tail.start()] for tail in _COPY_TAIL.finditer(name))
    head = next((head for head in heads if head in known), name)
    # reef_1_f12 and reef_1_left_0012 are frames of their own, even beside a picture called reef_1.
    clip = _parse(name)[0] if head != name else ""
    return name if clip == head or (clip and name[-3:].isdigit()) else head


def frames_of(images: Sequence[Path]) -> list[Frame]:
    """The clip and frame number of each image. Pass a whole dataset at once, since folders count by comparison."""
    parsed = []
    names = [_EXPORT_TAIL.sub("", image.stem, count=1) for image in images]
    known = set(names)
    originals = [_original(name, known) for name in names]
    for name, folders in zip(originals, own_folders_of(images)):
        *marked, stem = name.split(FOLDER_MARK)
        parsed.append(("/".join((*folders, *marked)), stem, *_parse(stem)))
    # One clip may be spread over folders. But where a frame occurs in two, they hold two clips with one name.
    homes: dict[tuple[str, int | None], str] = {}
    reused = {clip for folder, _, clip, number in parsed if clip and homes.setdefault((clip, number), folder) != folder}
    namesakes = Counter(found[:2] for found, name, original in zip(parsed, names, originals) if name == original)

    frames = []
    for image, (folder, stem, clip, number) in zip(images, parsed):
        if clip:
            frames.append(Frame(posixpath.join(folder, clip) if clip in reused else clip, number))
        elif folder and number is not None:
            frames.append(Frame(folder, number))
        elif namesakes[folder, stem] > 1 and ".rf." not in image.name:  # Roboflow's namesakes are copies of one photo
            frames.append(Frame(image.as_posix(), None))
        else:
            frames.append(Frame(posixpath.join(folder, stem), None))
    return frames


def clips_of(images: Sequence[Path]) -> dict[str, list[Path]]:
    """The images of each clip, in the order of filming. A lone photo is a clip of one."""
    clips = defaultdict(list)
    for frame, image in sorted(zip(frames_of(images), images), key=lambda pair: (pair[0].clip, pair[0].number or 0)):
        clips[frame.clip].append(image)
    return dict(clips)
