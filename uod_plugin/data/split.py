"""`uod data split`: a new split that keeps groups of images whole and puts every class into every part."""

from __future__ import annotations

import math
import os
import shutil
from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any, Callable, Collection, Iterable, Mapping, Sequence

import numpy as np
from scipy.sparse import csr_matrix

from uod_plugin.common.errors import UodError
from uod_plugin.common.files import atomic_folder, keep_outside
from uod_plugin.common.progress import watched
from uod_plugin.common.text import quoted
from uod_plugin.data import layout
from uod_plugin.data.balance import assign
from uod_plugin.data.boxes import Xyxy
from uod_plugin.data.clips import origins_of
from uod_plugin.data.dataset import SPLITS, Dataset, read_dataset
from uod_plugin.data.frame_record import Origin, write_record
from uod_plugin.data.groups import column_of, groups_of
from uod_plugin.data.inspection import inspect_all, record
from uod_plugin.data.leakage import Evidence
from uod_plugin.data.ledger import Ledger
from uod_plugin.data.merging import Grouping, groupings
from uod_plugin.data.readers.yolo import NO_LABEL_FILE, list_images
from uod_plugin.data.similarity import Neighbours, connected
from uod_plugin.data.yolo_labels import LabelFinder, read_boxes

MAX_FOLDS = 20
_DROPS = ("useless", "empty")
_FAIR_SHARE = 0.03
_NEAR_SHARE = 0.15
_STARVED = 0.25  # of a part's own share
_BY_LOOKS = (
    "images with no clip in their names were grouped by their looks, which can miss sparse frames of a moving camera; "
    "if they are such frames, name their clips with --by groups.csv"
)
_WAYS_OUT = (
    "Name each image's dive or site with --by groups.csv (columns image and group) or --by REGEX, "
    "or use --by frame if the images are unrelated photos."
)


@dataclass(frozen=True)
class SplitReport:
    """`parts` are the splits or, with folds, the val split of each fold."""

    parts: Mapping[str, layout.Contents]
    groups: int
    grouped_by: str  # such as "clip", or the column of a table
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
        boxes, fingerprints = _pool(dataset, drop, ledger)
        images = list(boxes)
        class_ids = [{class_id for class_id, _ in boxes[image]} for image in images]
        evidence = Evidence(images, origins_of(images), Neighbours(fingerprints))

        def parts_of(groups: np.ndarray) -> np.ndarray:
            return np.array(split_groups(groups.tolist(), class_ids, list(shares.values()), seed, ranked=not folds))

        if by == "clip":
            choices = groupings(evidence, dataset.names)
            (evidence, groups, note, _), parts = _by_clip(
                data_yaml, choices, class_ids, list(shares.values()), parts_of
            )
            if note:
                ledger.add("noted", note, data_yaml)
            if evidence.is_lone.any():
                ledger.add("noted", f"{_BY_LOOKS}: {evidence.is_lone.sum():,} of {len(images):,} images", data_yaml)
        else:
            groups = _as_asked(data_yaml, evidence, by, len(shares), ledger)
            parts = parts_of(groups)
        _write(draft, dataset.names, boxes, evidence.origins, [list(shares)[part] for part in parts], bool(folds))

    assigned = [[found for found, part in zip(boxes.values(), parts) if part == index] for index in range(len(shares))]
    contents = {name: layout.Contents.of(dataset.names, found) for name, found in zip(shares, assigned)}
    warnings = _class_warnings(dataset.names, groups.tolist(), class_ids, contents) + _share_warnings(shares, contents)
    leaking = 0 if by == "clip" else _leaking(evidence, parts)
    if leaking:
        warnings.append(f"this split leaks: {leaking:,} images have a near-duplicate in another part")
    return SplitReport(contents, len(set(groups)), column_of(by) or by, warnings, ledger)


def _by_clip(
    data_yaml: Path,
    choices: Iterable[Grouping],
    class_ids: Sequence[Collection[int]],
    shares: Sequence[float],
    parts_of: Callable[[np.ndarray], np.ndarray],
) -> tuple[Grouping, np.ndarray]:
    """The safest grouping that has every class and about its share in each part, and each image's part.

    Failing that, it is the safest that comes nearest.
    """
    passed = []
    for choice in choices:
        evidence, groups, _, is_last_resort = choice
        if groups.max() + 1 < len(shares):
            continue
        parts = parts_of(groups)
        sizes = np.bincount(parts) / len(parts)
        starved = sizes < _STARVED * np.array(shares)
        present = {(part, class_id) for part, ids in zip(parts.tolist(), class_ids) for class_id in ids}
        lacking = len(shares) * len({class_id for _, class_id in present}) - len(present)
        # A few odd images that fill a part may be frames of the dives in the others.
        if not (starved[parts] & evidence.is_lone).any() and not _leaking(evidence, parts):
            if not (starved.any() or is_last_resort or lacking) and np.abs(sizes - shares).max() <= _NEAR_SHARE:
                return choice, parts
            passed.append(((starved.any(), is_last_resort, lacking), choice, parts))
    if not passed:
        raise UodError(
            f"{data_yaml}: cannot be split into {len(shares)} parts without a leak: names and pixels give "
            f"{groups.max() + 1:,} group(s), the largest with {np.bincount(groups).max():,} of {len(groups):,} images. "
            + _WAYS_OUT
        )
    return min(passed, key=lambda found: found[0])[1:]


def _as_asked(data_yaml: Path, evidence: Evidence, by: str, part_count: int, ledger: Ledger) -> np.ndarray:
    """Each image's group, for any `by` but clip. Except by frame, groups that share a near-duplicate become one."""
    asked = np.unique(np.array(groups_of(evidence.images, by), object), return_inverse=True)[1]
    ties = evidence.near.pairs(evidence.duplicates & (by != "frame"))
    groups = connected(int(asked.max()) + 1, asked[ties])[asked]
    count = len(set(groups))
    merged = " once those that share near-duplicates are merged" if count <= asked.max() else ""
    if count < part_count:
        raise UodError(f"{data_yaml}: --by {by} gives {count} group(s){merged}, too few for {part_count} parts")
    if merged:
        ledger.add("noted", f"groups that share near-duplicates were merged: {asked.max() + 1:,} became {count:,}", by)
    return groups


def _leaking(evidence: Evidence, parts: np.ndarray) -> int:
    """The number of images that `uod data check` would find a near-duplicate for."""
    pairs = combinations(range(parts.max() + 1), 2) if parts.max() < len(SPLITS) else ()
    sides = [(parts == held_out, parts == other) for other, held_out in pairs]
    sides = sides or [(parts == fold, parts != fold) for fold in range(parts.max() + 1)]
    return len({match.held_out for side in sides for match in evidence.near_duplicates(*side)})


def split_groups(
    groups: Sequence[Any], class_ids: Sequence[Collection[int]], shares: Sequence[float], seed: int, ranked: bool = True
) -> list[int]:
    """The part of each image, given its group and the classes that it shows. See `assign`."""
    row_of = {group: row for row, group in enumerate(sorted(set(groups)))}
    cells = np.array([(row_of[group], 1 + column) for group, ids in zip(groups, class_ids) for column in (-1, *ids)])
    part = assign(csr_matrix((np.ones(len(cells)), (cells[:, 0], cells[:, 1]))), shares, seed, ranked).tolist()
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


def _pool(
    dataset: Dataset, drop: Collection[str], ledger: Ledger
) -> tuple[dict[Path, list[tuple[int, Xyxy]]], list[bytes]]:
    """The boxes of every image, read as strictly as for training, and the images' fingerprints."""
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
    infos = dict(zip(boxes, inspect_all(list(boxes))))
    for image, info in infos.items() if "useless" in drop else ():
        record(info, image, ledger)
        if info.useless:
            ledger.add("skipped", f"the image is {info.useless}", image)
        if info.useless or info.fault:
            del boxes[image]
    if not boxes:
        raise UodError(f"{dataset.file}: every image is useless or cannot be read")
    return boxes, [infos[image].fingerprint for image in boxes]


def _write(
    root: Path,
    names: Sequence[str],
    boxes: Mapping[Path, Sequence[tuple[int, Xyxy]]],
    origins: Sequence[Origin],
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
        write_record(folder, {folder / "images" / at / name: o for at, name, o in zip(splits, file_names, origins)})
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
    groups: Sequence[int],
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
    warnings = [
        f"{part} has {held.images / total:.0%} of the images, not {shares[part]:.0%}: the groups are too few or uneven"
        for part, held in contents.items()
        if abs(held.images / total - shares[part]) > _FAIR_SHARE
    ]
    if "test" in shares and contents["train"].images / total < shares["train"] - _NEAR_SHARE:
        warnings.append(
            "to train on more, leave out the test split with --ratio 8:2, or name each image's dive or day with "
            "--by groups.csv"
        )
    return warnings
