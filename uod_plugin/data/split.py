"""`uod data split`: a new split that keeps groups of images whole and puts every class into every part."""

from __future__ import annotations

import math
import os
import shutil
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Collection, Mapping, Sequence

import numpy as np
from scipy.sparse import csr_matrix

from uod_plugin.common.errors import UodError
from uod_plugin.common.files import atomic_folder, keep_outside
from uod_plugin.common.progress import watched
from uod_plugin.common.text import quoted
from uod_plugin.data import layout
from uod_plugin.data.balance import deal
from uod_plugin.data.boxes import Xyxy
from uod_plugin.data.clips import frames_of
from uod_plugin.data.dataset import SPLITS, Dataset, read_dataset
from uod_plugin.data.groups import groups_of
from uod_plugin.data.ledger import Ledger
from uod_plugin.data.pictures import inspect_all, record
from uod_plugin.data.readers.yolo import NO_LABEL_FILE, list_images
from uod_plugin.data.similarity import view_groups
from uod_plugin.data.yolo_labels import LabelFinder, read_boxes

MAX_FOLDS = 20
_DROPS = ("useless", "empty")
_FAIR_SHARE = 0.03
_VIEW = "view "
_BY_LOOKS = (
    "images with no clip in their names were grouped by their looks, which can miss frames of one video; "
    "if they are frames, name their clips with --by groups.csv"
)


@dataclass(frozen=True)
class SplitReport:
    """`parts` are the splits or, with folds, the val split of each fold."""

    parts: Mapping[str, layout.Contents]
    groups: int
    warnings: Sequence[str]
    ledger: Ledger


def split_dataset(
    data_yaml: Path,
    out: Path,
    *,
    by: str = "clip",
    ratio: Sequence[float] | None = None,
    folds: int | None = None,
    seed: int = 0,
    drop: Collection[str] = (),
) -> SplitReport:
    """Pool all splits of a dataset and write a new split to the new folder `out`, or to `out/fold1` and so on.

    `by` is as for `groups_of`. `ratio` is train, val and perhaps test: (8, 1, 1) unless there are `folds`.
    `drop` may hold "useless" and "empty".
    """
    shares = _shares(ratio, folds)
    for unknown in set(drop) - set(_DROPS):
        raise UodError(f"cannot drop {quoted(unknown)}: choose from {', '.join(_DROPS)}")
    if seed < 0:
        raise UodError("the seed must not be negative")
    dataset = read_dataset(data_yaml)
    keep_outside(out, dataset.folders)

    with atomic_folder(out) as draft:
        ledger = Ledger()
        boxes = _pool(dataset, drop, ledger)
        images = list(boxes)
        groups = _clips_and_views(images) if by == "clip" else groups_of(images, by)
        unnamed = sum(group.startswith(_VIEW) for group in groups) if by == "clip" else 0
        if unnamed:
            ledger.add("noted", f"{_BY_LOOKS}: {unnamed:,} of {len(images):,} images", data_yaml)
        if len(set(groups)) < len(shares):
            raise UodError(
                f"{data_yaml}: --by {by} gives {len(set(groups))} group(s), too few for {len(shares)} parts; "
                "use another --by, such as frame if the images are unrelated photos"
            )
        class_ids = [{class_id for class_id, _ in boxes[image]} for image in images]
        parts = split_groups(groups, class_ids, list(shares.values()), seed, ranked=not folds)
        _write(draft, dataset.names, boxes, [list(shares)[part] for part in parts], bool(folds))

    dealt = [[found for found, part in zip(boxes.values(), parts) if part == index] for index in range(len(shares))]
    contents = {name: layout.Contents.of(dataset.names, found) for name, found in zip(shares, dealt)}
    warnings = _class_warnings(dataset.names, groups, class_ids, contents) + _share_warnings(shares, contents)
    return SplitReport(contents, len(set(groups)), warnings, ledger)


def split_groups(
    groups: Sequence[str], class_ids: Sequence[Collection[int]], shares: Sequence[float], seed: int, ranked: bool = True
) -> list[int]:
    """The part of each image, given its group and the classes that it shows. See `deal`."""
    row_of = {group: row for row, group in enumerate(sorted(set(groups)))}
    cells = np.array([(row_of[group], 1 + column) for group, ids in zip(groups, class_ids) for column in (-1, *ids)])
    part = deal(csr_matrix((np.ones(len(cells)), (cells[:, 0], cells[:, 1]))), shares, seed, ranked).tolist()
    return [part[row_of[group]] for group in groups]


def _shares(ratio: Sequence[float] | None, folds: int | None) -> dict[str, float]:
    if folds is not None:
        if ratio is not None:
            raise UodError("give a ratio or a number of folds, not both")
        if not 2 <= folds <= MAX_FOLDS:
            raise UodError(f"the number of folds must be from 2 to {MAX_FOLDS}")
        return {f"fold{number}": 1 / folds for number in range(1, folds + 1)}
    ratio = (8, 1, 1) if ratio is None else ratio
    if len(ratio) not in (2, 3) or not math.isfinite(sum(ratio)) or min(ratio[:2]) <= 0 or min(ratio) < 0:
        raise UodError("the ratio must be two or three positive numbers, such as 8:1:1 or 7:3")
    return {split: value / sum(ratio) for split, value in zip(SPLITS, ratio) if value}


def _pool(dataset: Dataset, drop: Collection[str], ledger: Ledger) -> dict[Path, list[tuple[int, Xyxy]]]:
    """The boxes of every image, read as strictly as for training."""
    images = list(dict.fromkeys(image for listed in list_images(dataset, ledger).values() for image in listed))
    find_label = LabelFinder()
    boxes = {}
    for image in watched(images, "Reading labels", len(images)):
        label = find_label(image)
        found = read_boxes(label, len(dataset.names), dataset.has_keypoints) if label else []
        if not found and "empty" in drop:
            ledger.add("skipped", "the image is empty", image)
            continue
        if not label:
            ledger.add("noted", NO_LABEL_FILE, image)
        boxes[image] = found
    if not any(boxes.values()):
        raise UodError(f"{dataset.file}: no image has a box; the labels of images/x.jpg belong in labels/x.txt")
    if "useless" in drop:
        for image, picture in zip(list(boxes), inspect_all(list(boxes))):
            record(picture, image, ledger)
            if picture.useless:
                ledger.add("skipped", f"the image is {picture.useless}", image)
            if picture.useless or picture.fault:
                del boxes[image]
    return boxes


def _clips_and_views(images: Sequence[Path]) -> list[str]:
    """Clips by name. Images that their names tie to no other may still be frames, so their pixels group them."""
    frames = frames_of(images)
    lengths = Counter(clip for clip, _ in set(frames))
    # Copies of one photo that Roboflow has flipped or cropped share a name, and one stands for them all.
    lone = {frame.clip: image for frame, image in zip(frames, images) if lengths[frame.clip] == 1}
    views = dict(zip(lone, view_groups([picture.fingerprint for picture in inspect_all(list(lone.values()))])))
    return [f"{_VIEW}{views[frame.clip]}" if frame.clip in views else f"clip {frame.clip}" for frame in frames]


def _write(
    root: Path,
    names: Sequence[str],
    boxes: Mapping[Path, Sequence[tuple[int, Xyxy]]],
    parts: Sequence[str],
    folds: bool,
) -> None:
    file_names = layout.flat_names(list(boxes), ["all"] * len(parts) if folds else parts)
    datasets = {root: parts}
    if folds:
        datasets = {root / fold: ["val" if part == fold else "train" for part in parts] for fold in sorted(set(parts))}
    copies: dict[Path, Path] = {}
    for folder, splits in datasets.items():
        layout.make_folders(folder, splits)
        layout.write_yaml(folder, names, splits)
        for (image, found), split, name in watched(zip(boxes.items(), splits, file_names), "Copying", len(boxes)):
            layout.write_labels(folder, split, name, found)
            target = folder / "images" / split / name
            if image not in copies or not _linked(copies[image], target):
                shutil.copyfile(image, target)
            if folds:
                copies[image] = target


def _linked(copy: Path, target: Path) -> bool:
    """Let folds share their copy of an image, on file systems that can. An original is never linked."""
    try:
        os.link(copy, target)
    except OSError:
        return False
    return True


def _class_warnings(
    names: Sequence[str],
    groups: Sequence[str],
    class_ids: Sequence[Collection[int]],
    contents: Mapping[str, layout.Contents],
) -> list[str]:
    groups_with = defaultdict(set)
    for group, ids in zip(groups, class_ids):
        for class_id in ids:
            groups_with[names[class_id]].add(group)
    warnings = []
    for name in dict.fromkeys(names):
        lacking = [part for part, held in contents.items() if not held.boxes[name]]
        if not groups_with[name]:
            warnings.append(f"the class {quoted(name)} has no boxes at all")
        elif lacking:
            count = len(groups_with[name])
            warnings.append(
                f"the class {quoted(name)} lies in only {count} group(s), and is missing from {', '.join(lacking)}"
            )
    return warnings


def _share_warnings(shares: Mapping[str, float], contents: Mapping[str, layout.Contents]) -> list[str]:
    total = sum(held.images for held in contents.values())
    return [
        f"{part} has {held.images / total:.0%} of the images, not {shares[part]:.0%}: the groups are too few or uneven"
        for part, held in contents.items()
        if abs(held.images / total - shares[part]) > _FAIR_SHARE
    ]
