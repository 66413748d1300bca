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
from uod_plugin.data.clips import origins_of
from uod_plugin.data.dataset import Dataset, read_dataset
from uod_plugin.data.inspection import inspect_all, record
from uod_plugin.data.layout import Contents
from uod_plugin.data.leakage import Evidence, name_leak
from uod_plugin.data.ledger import Ledger
from uod_plugin.data.readers.yolo import list_images, read_yolo_dataset
from uod_plugin.data.similarity import Neighbours

_WORST = 100


class Pair(NamedTuple):
    """Two images on different sides of a split. There is no similarity where only the names tie them."""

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
    infos = dict(zip(images, inspect_all(images)))
    for image, info in infos.items():
        record(info, image, ledger)
    evidence = Evidence(images, origins_of(images), Neighbours([info.fingerprint for info in infos.values()]))
    sides = {split: np.array(list(map(set(listed).__contains__, images))) for split, listed in splits.items()}

    contents = {
        split: Contents.of(dataset.names, [boxes.get(image, ()) for image in listed])
        for split, listed in splits.items()
    }
    missing = {split: [name for name, count in held.boxes.items() if not count] for split, held in contents.items()}
    totals = Counter({name: sum(held.boxes[name] for held in contents.values()) for name in dataset.names})
    sizes = [
        (*to_xywh(xyxy)[2:], *info.size)
        for image, info in infos.items()
        if not info.fault
        for _, xyxy in boxes.get(image, ())
    ]
    return CheckReport(
        dataset,
        contents,
        ledger,
        useless={image: info.useless for image, info in infos.items() if info.useless},
        missing_classes={split: names for split, names in missing.items() if names},
        misspellings=likely_misspellings(totals),
        leakage=[_leak(split, other, images, sides, evidence) for other, split in combinations(splits, 2)],
        box_sizes=np.array(sizes).reshape(-1, 2, 2).prod(axis=1),
    )


def _leak(split: str, other: str, images: Sequence[Path], sides: Mapping[str, np.ndarray], evidence: Evidence) -> Leak:
    """`sides` has a mask of `images` for each split."""
    ours, theirs = np.flatnonzero(sides[split]).tolist(), np.flatnonzero(sides[other]).tolist()
    by_name = name_leak([evidence.origins[at] for at in theirs], [evidence.origins[at] for at in ours])
    matches = evidence.near_duplicates(sides[split], sides[other])
    same_view = sides[split] & ~sides[other] & np.isin(evidence.near.views, evidence.near.views[theirs])
    same_view[[match.held_out for match in matches]] = False
    pairs = [(match.held_out, match.other, round(match.similarity, 4)) for match in matches]
    # The worst of each clip, since one still clip would fill the list.
    worst: dict[int, Pair] = {}
    for at, other_at, similarity in [*pairs, *((ours[at], theirs[near], None) for at, near in by_name.neighbours)]:
        worst.setdefault(evidence.clips[at], Pair(images[at], images[other_at], similarity))
    return Leak(
        split,
        other,
        images=len(ours),
        same_files=int((sides[split] & sides[other]).sum()),
        shared_clips=by_name.clips,
        in_shared_clips=by_name.in_shared_clips,
        with_neighbour=len(by_name.neighbours),
        near_duplicates=len(matches),
        same_view=int(same_view.sum()),
        worst=list(worst.values())[:_WORST],
    )
