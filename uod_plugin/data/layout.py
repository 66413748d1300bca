"""The layout that `import` and `split` write: data.yaml, images/<split> and labels/<split>."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Collection, Iterable, Mapping, Sequence

import yaml

from uod_plugin.common.files import NAME_BYTES, name_key, short_name
from uod_plugin.data.boxes import Xyxy, to_xywh
from uod_plugin.data.clips import FOLDER_MARK, frames_of, own_folders_of
from uod_plugin.data.dataset import SPLITS


@dataclass(frozen=True)
class Contents:
    """What a split holds. `boxes` has a count for each class."""

    images: int
    empty: int
    boxes: Mapping[str, int]

    @classmethod
    def of(cls, names: Sequence[str], images: Sequence[Sequence[tuple[int, Xyxy]]]) -> Contents:
        counts = Counter(names[class_id] for boxes in images for class_id, _ in boxes)
        return cls(len(images), sum(not boxes for boxes in images), {name: counts[name] for name in names})


def flat_names(images: Sequence[Path], splits: Sequence[str]) -> list[str]:
    """Names that share no stem within a split. A folder's name goes in front if it tells images or clips apart."""
    folders = own_folders_of(images)
    homes = Counter(stem for stem, _ in {(name_key(image.stem), own) for image, own in zip(images, folders)})
    telling = {
        own
        for image, own, frame in zip(images, folders, frames_of(images))
        if homes[name_key(image.stem)] > 1 or (frame.number is not None and frame.clip == "/".join(own))
    }
    names = []
    taken: set[tuple[str, str]] = set()
    copies: Counter[tuple[str, str]] = Counter()
    for image, own, split in zip(images, folders, splits):
        stem = FOLDER_MARK.join((*own, image.stem)) if own in telling else image.stem
        stem = unique = short_name(stem, NAME_BYTES - 12)  # room for a copy's number and a suffix
        while (split, name_key(unique)) in taken:
            copies[split, name_key(stem)] += 1
            unique = f"{stem}~{copies[split, name_key(stem)] + 1}"
        taken.add((split, name_key(unique)))
        names.append(unique + image.suffix)
    return names


def make_folders(root: Path, splits: Iterable[str]) -> None:
    for split in set(splits):
        (root / "images" / split).mkdir(parents=True)
        (root / "labels" / split).mkdir(parents=True)


def write_labels(root: Path, split: str, image_name: str, boxes: Sequence[tuple[int, Xyxy]]) -> None:
    rows = (f"{class_id} {' '.join(f'{value:.6f}' for value in to_xywh(xyxy))}\n" for class_id, xyxy in boxes)
    (root / "labels" / split / f"{image_name.rpartition('.')[0]}.txt").write_text("".join(rows), encoding="ascii")


def write_yaml(root: Path, names: Sequence[str], splits: Collection[str]) -> None:
    """Without a `path` key, the folder can be moved. Training images never stand in for a missing val split."""
    paths: dict[str, str | None] = {split: f"images/{split}" for split in SPLITS if split in splits}
    remark = ""
    if "train" not in paths:  # Ultralytics demands both keys even to validate
        paths = {"train": None, "val": next(iter(paths.values())), **paths}
    elif "val" not in paths:
        remark = "# There is no val split: run `uod data split`. To score training images, add `val: images/train`.\n"
    text = yaml.safe_dump({**paths, "names": dict(enumerate(names))}, allow_unicode=True, sort_keys=False, width=1000)
    (root / "data.yaml").write_text(remark + text, encoding="utf-8")
