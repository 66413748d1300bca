"""Leakage that file names show: clips with frames on both sides of a split."""

from __future__ import annotations

import filecmp
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

from uod_plugin.data.clips import Frame, frames_of


@dataclass(frozen=True)
class NameLeak:
    """How the images of a held-out split relate to those of another."""

    clips: tuple[str, ...]
    in_shared_clips: int
    neighbours: tuple[tuple[int, int], ...]  # (held-out, other) positions of frames that are at most one apart


def name_leak(other: Sequence[Frame], held_out: Sequence[Frame]) -> NameLeak:
    """Compare two splits' frames, which must come from one call of `frames_of`."""
    position = {frame: index for index, frame in enumerate(other) if frame.number is not None}
    clips = {frame.clip for frame in position}
    shared, neighbours = [], []
    for index, (clip, number) in enumerate(held_out):
        if number is not None and clip in clips:
            shared.append(clip)
            near = [Frame(clip, number + step) for step in (0, -1, 1)]
            neighbours += [(index, position[frame]) for frame in near if frame in position][:1]
    return NameLeak(tuple(sorted(set(shared))), len(shared), tuple(neighbours))


def leak_warning(train: Sequence[Path], val: Sequence[Path]) -> str | None:
    """One line if the paths show that val leaks from train, else None. It opens only files that share a name."""
    advice = "so val scores will be too high; see `uod data check` and `uod data split`"
    repeated = _repeated(train, val)
    if repeated:
        return f"the split leaks: {repeated:,} of {len(val):,} val images are also in train, {advice}"
    frames = frames_of([*train, *val])
    leak = name_leak(frames[: len(train)], frames[len(train) :])
    if not leak.clips:
        return None
    return (
        f"the split leaks: {leak.in_shared_clips:,} of {len(val):,} val images come from clips that are also in train "
        f"(such as {leak.clips[0]!r}, going by file names), {advice}"
    )


def _repeated(train: Sequence[Path], val: Sequence[Path]) -> int:
    """The number of val images that are in train too, themselves or as a copy of the same name."""
    listed, by_name = set(train), {image.name: image for image in train}
    return sum(image in listed or (image.name in by_name and _same(image, by_name[image.name])) for image in val)


def _same(image: Path, other: Path) -> bool:
    return image.is_file() and other.is_file() and filecmp.cmp(image, other, shallow=False)
