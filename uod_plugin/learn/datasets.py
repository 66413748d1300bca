"""A dataset YAML as the input of `learn`."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Sequence

from uod_plugin.common.errors import UodError
from uod_plugin.common.images import read_image
from uod_plugin.data.clips import clips_of
from uod_plugin.evaluate.truth import Truth, open_dataset, read_truth
from uod_plugin.learn.frames import Labelled, LabelledFrame
from uod_plugin.motion.background import DEPTH, LOOK_AHEAD, STEP, window
from uod_plugin.motion.stills import SHORTEST_CLIP


def from_dataset(name: str | Path) -> Labelled:
    """The val split is held out, less any images that are also in train. There need be none."""
    dataset = open_dataset(name, "train")
    train = read_truth(dataset, "train")
    if not any(map(len, train.labels)):
        raise UodError(f"{dataset.file}: 'train' has no boxes")
    frames, held_out, notes = _frames(train), {}, [f"train: {note}" for note in train.notes]
    if dataset.splits.get("val", dataset.splits["train"]) != dataset.splits["train"]:
        val = read_truth(dataset, "val")
        held_out = {image: frame for image, frame in _frames(val).items() if image not in frames}
        notes += [f"val: {note}" for note in val.notes] if held_out else []
    return Labelled(str(name), dataset.names, list(frames.values()), list(held_out.values()), notes)


def _frames(truth: Truth) -> dict[Path, LabelledFrame]:
    labels, frames = dict(zip(truth.images, zip(truth.labels, truth.clips))), {}
    for clip in clips_of(truth.images).values():
        for place, image in enumerate(clip):
            rows, name = labels[image]
            neighbours = partial(map, read_image, _neighbours(clip, place))
            frames[image] = LabelledFrame(partial(read_image, image), rows[:, :4], rows[:, 4], name, neighbours)
    return frames


def _neighbours(clip: Sequence[Path], place: int) -> list[Path]:
    """The samples that make the background in `val`; of a full window, every other, for nearly the same median."""
    if len(clip) < SHORTEST_CLIP:
        return []
    chosen = window(place // STEP, -(-len(clip) // STEP), LOOK_AHEAD // STEP)
    return [clip[index * STEP] for index in chosen[:: 2 if len(chosen) == DEPTH else 1]]
