"""`uod data check`: what is wrong with a dataset, before it costs a training run."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, dataclass
from itertools import combinations
from pathlib import Path
from typing import Any, Mapping, NamedTuple, Sequence

import numpy as np

from uod_plugin.data.boxes import to_xywh
from uod_plugin.data.classes import likely_misspellings
from uod_plugin.data.cleaning import clean_boxes
from uod_plugin.data.clips import Frame, frames_of
from uod_plugin.data.dataset import Dataset, read_dataset
from uod_plugin.data.layout import Contents
from uod_plugin.data.leakage import name_leak
from uod_plugin.data.ledger import Ledger
from uod_plugin.data.pictures import Picture, inspect_all, record
from uod_plugin.data.readers.yolo import list_images, read_yolo_dataset
from uod_plugin.data.similarity import pixel_leak

_WORST = 100


class Pair(NamedTuple):
    """Two pictures on different sides of a split. There is no similarity where only the names tie them."""

    image: Path
    other: Path
    similarity: float | None


@dataclass(frozen=True)
class Leak:
    """How `split` leaks from `other`. The counts are of images in `split`."""

    split: str
    other: str
    images: int
    same_files: int
    shared_clips: Sequence[str]
    in_shared_clips: int
    with_neighbour: int
    near_duplicates: int
    same_view: int  # alike only in their background: no leak, but no new site either
    worst: Sequence[Pair]

    @property
    def leaks(self) -> bool:
        return bool(self.same_files or self.shared_clips or self.near_duplicates)


@dataclass(frozen=True)
class CheckReport:
    dataset: Dataset
    splits: Mapping[str, Contents]
    ledger: Ledger
    useless: Mapping[Path, str]
    missing_classes: Mapping[str, Sequence[str]]  # by split
    misspellings: Sequence[tuple[str, str]]
    leakage: Sequence[Leak]
    box_sizes: np.ndarray  # (n, 2): width and height in pixels

    @property
    def shared_clips(self) -> list[str]:
        return sorted({clip for leak in self.leakage for clip in leak.shared_clips})

    @property
    def ok(self) -> bool:
        """False if a box or a file is unusable, a split lacks a class, or the splits leak."""
        faults = self.ledger.count("dropped") or self.ledger.count("skipped")
        return not (faults or self.missing_classes or any(leak.leaks for leak in self.leakage))

    def as_json(self) -> dict[str, Any]:
        pairs = [
            {
                **vars(leak),
                "shared_clips": len(leak.shared_clips),
                "worst": [
                    {**pair._asdict(), "image": str(pair.image), "other": str(pair.other)} for pair in leak.worst
                ],
            }
            for leak in self.leakage
        ]
        return {
            "dataset": str(self.dataset.file),
            "ok": self.ok,
            "splits": {split: asdict(contents) for split, contents in self.splits.items()},
            "findings": [finding._asdict() for finding in self.ledger.findings],
            "useless": {str(image): kind for image, kind in self.useless.items()},
            "missing_classes": self.missing_classes,
            "misspellings": dict(self.misspellings),
            "leakage": {
                "leaks": any(leak.leaks for leak in self.leakage),
                "shared_clips": len(self.shared_clips),
                "shared_clip_names": self.shared_clips,
                "pairs": pairs,
            },
        }


def check_dataset(data_yaml: Path) -> CheckReport:
    """Read every label and image of a dataset. Nothing is written: `draw_plots` draws the report."""
    dataset, ledger = read_dataset(data_yaml), Ledger()
    splits = list_images(dataset, ledger)
    class_ids = {name: index for index, name in enumerate(dataset.names)}
    labels = read_yolo_dataset(dataset, splits, ledger)
    boxes = {annotation.image: clean_boxes(annotation, class_ids, ledger) for annotation in labels.annotations}

    images = list(dict.fromkeys(image for listed in splits.values() for image in listed))
    pictures = dict(zip(images, inspect_all(images)))
    for image, picture in pictures.items():
        record(picture, image, ledger)
    frames = dict(zip(images, frames_of(images)))

    contents = {
        split: Contents.of(dataset.names, [boxes.get(image, ()) for image in listed])
        for split, listed in splits.items()
    }
    missing = {split: [name for name, count in held.boxes.items() if not count] for split, held in contents.items()}
    totals = Counter({name: sum(held.boxes[name] for held in contents.values()) for name in dataset.names})
    sizes = [
        (*to_xywh(xyxy)[2:], *picture.size)
        for image, picture in pictures.items()
        if not picture.fault
        for _, xyxy in boxes.get(image, ())
    ]
    return CheckReport(
        dataset,
        contents,
        ledger,
        useless={image: picture.useless for image, picture in pictures.items() if picture.useless},
        missing_classes={split: names for split, names in missing.items() if names},
        misspellings=likely_misspellings(totals),
        leakage=[_leak(split, other, splits, frames, pictures) for other, split in combinations(splits, 2)],
        box_sizes=np.array(sizes).reshape(-1, 2, 2).prod(axis=1),
    )


def _leak(
    split: str,
    other: str,
    splits: Mapping[str, Sequence[Path]],
    frames: Mapping[Path, Frame],
    pictures: Mapping[Path, Picture],
) -> Leak:
    ours, theirs = splits[split], splits[other]
    by_name = name_leak([frames[image] for image in theirs], [frames[image] for image in ours])
    by_pixels = pixel_leak(*([pictures[image].fingerprint for image in side] for side in (theirs, ours)))
    pairs = [Pair(ours[m.held_out], theirs[m.other], round(m.similarity, 4)) for m in by_pixels.near_duplicates]
    pairs += [Pair(ours[held_out], theirs[neighbour], None) for held_out, neighbour in by_name.neighbours]
    # The worst of each clip, since one still clip would fill the list.
    worst: dict[str, Pair] = {}
    for pair in pairs:
        worst.setdefault(frames[pair.image].clip, pair)
    return Leak(
        split,
        other,
        images=len(ours),
        same_files=len(set(ours) & set(theirs)),
        shared_clips=by_name.clips,
        in_shared_clips=by_name.in_shared_clips,
        with_neighbour=len(by_name.neighbours),
        near_duplicates=len(by_pixels.near_duplicates),
        same_view=by_pixels.same_view,
        worst=list(worst.values())[:_WORST],
    )
