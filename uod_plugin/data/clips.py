"""Which clip a frame belongs to, and in what order: from the dataset's record, or else from the file's name."""

from __future__ import annotations

import posixpath
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple, Sequence

from uod_plugin.data import naming
from uod_plugin.data.folders import common_root, own_folders, parts_below
from uod_plugin.data.frame_record import Origin, recorded
from uod_plugin.data.inspection import is_copy

# Stands for "/" in a flat folder: day/0001.jpg and day__0001.jpg mean the same.
FOLDER_MARK = "__"
_PAUSE_MS = 240_000  # between frames that are named by the time of day; a longer one ends the clip


class Frame(NamedTuple):
    """An image's place in its clip. A lone photo has no number, and a clip of its own."""

    clip: str
    number: int | None


def frames_of(images: Sequence[Path]) -> list[Frame]:
    """The clip and frame number of each image. Pass a whole dataset at once, since folders count by comparison."""
    return [Frame(origin.clip, origin.number) for origin in origins_of(images)]


def clips_of(images: Sequence[Path]) -> dict[str, list[Path]]:
    """The images of each clip, in the order of filming. A lone photo is a clip of one."""
    clips = defaultdict(list)
    for frame, image in sorted(zip(frames_of(images), images), key=lambda pair: (pair[0].clip, pair[0].number or 0)):
        clips[frame.clip].append(image)
    return dict(clips)


def origins_of(images: Sequence[Path]) -> list[Origin]:
    """`frames_of`, with each frame's time and with how sure its clip is."""
    found = {image: (root.as_posix(), origin) for image, (root, origin) in recorded(images).items()}
    found.update(_by_name([image for image in images if image not in found]))
    # One clip may be spread over folders. But where two hold different images of one frame, they are two clips.
    first: dict[tuple[str, int], Path] = {}
    rivals = {}
    for image, (folder, (clip, number, *_)) in found.items():
        other = image if number is None else first.setdefault((clip, number), image)
        if found[other][0] != folder:
            rivals[clip, folder] = image, other
    reused: set[str] = set()
    for (clip, _), pair in rivals.items():
        if clip not in reused and not is_copy(*pair):
            reused.add(clip)
    return [
        origin._replace(clip=posixpath.join(folder, origin.clip)) if origin.clip in reused else origin
        for folder, origin in map(found.__getitem__, images)
    ]


def own_folders_of(images: Sequence[Path]) -> list[tuple[str, ...]]:
    """For each image, the folders that tell it from the others, such as `("day",)` for `images/train/day/1.jpg`."""
    parents = [image.parent for image in images]
    distinct = set(parents)
    root = common_root(distinct)
    folders = {parent: own_folders(parts_below(parent, root)) for parent in distinct}
    return [folders[parent] for parent in parents]


def _by_name(images: Sequence[Path]) -> dict[Path, tuple[str, Origin]]:
    """Each image's own folders, and what its name suggests."""
    names = [naming.without_export_tail(image.stem) for image in images]
    known = set(names)
    originals = [naming.original_of(name, known) for name in names]
    places = []
    for name, folders in zip(originals, own_folders_of(images)):
        *marked, stem = name.split(FOLDER_MARK)
        places.append(("/".join((*folders, *marked)), stem))
    namesakes = Counter(place for place, name, original in zip(places, names, originals) if name == original)
    parsed = _cut_at_pauses([naming.parse(stem) for _, stem in places])

    found = {}
    for image, (folder, stem), (clip, number, unit) in zip(images, places, parsed):
        if number is not None and (clip or folder):
            origin = Origin(clip or folder, number, number / 1000 if unit == "ms" else None)
        elif namesakes[folder, stem] > 1 and ".rf." not in image.name:  # Roboflow's namesakes are copies of one photo
            origin = Origin(image.as_posix())
        else:
            origin = Origin(posixpath.join(folder, stem))
        found[image] = folder, origin
    return found


def _cut_at_pauses(names: Sequence[naming.Name]) -> list[naming.Name]:
    """Turn each camera's images into clips, named for the time at which they begin. A time lapse becomes photos."""
    frames: dict[naming.Name, naming.Name] = {}
    camera, clip, start_ms, last_ms = None, "", 0, 0
    for name in sorted({name for name in names if name.unit == "time of day"}):
        now_ms = name.number or 0
        if name.clip != camera or now_ms - last_ms > _PAUSE_MS:
            clip, start_ms = name.clip + time.strftime("%Y-%m-%d_%H-%M-%S", time.gmtime(now_ms // 1000)), now_ms
        frames[name], camera, last_ms = naming.Name(clip, now_ms - start_ms, "ms"), name.clip, now_ms
    lengths = Counter(frame.clip for frame in frames.values())
    frames = {name: frame if lengths[frame.clip] > 1 else naming.Name() for name, frame in frames.items()}
    return [frames.get(name, name) for name in names]
