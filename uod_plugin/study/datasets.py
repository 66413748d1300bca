"""The datasets of a study: checked as strictly as training will read them, and split anew where the study asks."""

from __future__ import annotations

import dataclasses
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, List, Mapping, Sequence

import yaml

from uod_plugin.common.errors import UodError
from uod_plugin.common.files import keep_outside, sha256_of
from uod_plugin.data.dataset import SPLITS, Dataset
from uod_plugin.data.groups import TABLE
from uod_plugin.data.ledger import Ledger
from uod_plugin.data.readers.yolo import list_images
from uod_plugin.data.split import split_dataset
from uod_plugin.data.yolo_labels import LabelFinder
from uod_plugin.evaluate.truth import open_dataset, read_truth
from uod_plugin.study import fingerprints, training
from uod_plugin.study.spec import Split
from uod_plugin.study.store import read_json, write_json


@dataclass(frozen=True)
class Data:
    """One split of a study. `parts` and `groups` are fingerprints; `samples` are a few val images."""

    name: str
    file: Path
    entries: Sequence[str]
    parts: Mapping[str, str]
    groups: str
    samples: Sequence[Path]
    notes: Sequence[str]


def open_source(split: Split, out: Path) -> Dataset:
    dataset = open_dataset(split.data, "train")
    images = {image.parent: image for listed in list_images(dataset, Ledger()).values() for image in listed}
    labels = [file.parent for file in map(LabelFinder(), images.values()) if file]
    keep_outside(out, [*dataset.folders, *images, *labels])
    return dataset


def prepare(split: Split, source: Dataset, by: str | None, out: Path) -> list[Data]:
    """The split, or each of its folds."""
    if split.by is None:
        return [_checked(split.name, source.file, split.entries, by, [])]
    table = TABLE.fullmatch(split.by)
    grouping = sha256_of(Path(table["file"])) + (table["column"] or "") if table else split.by
    key = fingerprints.of_values(fingerprints.of_dataset(source), grouping, split.ratio, split.folds, split.seed)
    folder = out / "splits" / key
    record = folder.with_suffix(".json")
    if not (folder.exists() and record.exists()):
        shutil.rmtree(folder, ignore_errors=True)
        made = split_dataset(source.file, folder, by=split.by, ratio=split.ratio, folds=split.folds, seed=split.seed)
        write_json(record, made.warnings)
    notes = read_json(record, List[str], "delete it, and the split is made again")
    folds = [f"fold{number}" for number in range(1, split.folds + 1)] if split.folds else [""]
    named = {f"{split.name} {fold}".strip(): folder / fold / "data.yaml" for fold in folds}
    return [_checked(name, file, split.entries, by, notes) for name, file in named.items()]


def _checked(name: str, file: Path, entries: Sequence[str], by: str | None, notes: Sequence[str]) -> Data:
    dataset = open_dataset(file, "val")
    parts = fingerprints.of_dataset(dataset)
    # Roboflow names a test split even where there is none.
    truths = {
        part: read_truth(dataset, part, None if part == "train" else by)
        for part in SPLITS
        if part != "test" or part in parts
    }
    for part, truth in truths.items():
        if not any(map(len, truth.labels)):
            raise UodError(f"{file}: '{part}' has no boxes")
        training.check_images(file, part)
    if set(truths["val"].images) <= set(truths["train"].images):
        raise UodError(f"{file}: 'val' repeats 'train'; split it anew, as in `splits: {{clips: {{by: clip}}}}`")
    if "test" in truths and set(truths["test"].images) <= set(truths["val"].images):
        notes = [*notes, "'test' repeats 'val', so its scores are no independent test"]
    groups = fingerprints.of_values([truth.groups for truth in truths.values()])
    return Data(name, dataset.file, entries, parts, groups, evenly(truths["val"].images, 8), notes)


def evenly(images: Sequence[Path], share: float) -> list[Path]:
    """A share of the images, or a number of them, at equal steps."""
    count = min(share if isinstance(share, int) and share > 1 else max(round(len(images) * share), 1), len(images))
    return [images[step * len(images) // count] for step in range(count)]


def thinned(dataset: Dataset, fraction: Any, folder: Path) -> Path:
    """Write the dataset that `fraction` leaves. Ultralytics would take the first files by name: one site, say."""
    shares = [*fraction[:2]] if isinstance(fraction, list) else [fraction, 1]
    kept = dataclasses.replace(dataset, splits={part: dataset.splits[part] for part in ("train", "val")})
    document = {**training.data_settings(dataset.file), "names": list(dataset.names)}
    for (part, images), share in zip(list_images(kept, Ledger()).items(), shares):
        lines = "".join(f"{image}\n" for image in evenly(sorted(images), share))
        (folder / f"{part}.txt").write_text(lines, encoding="utf-8")
        document[part] = f"{part}.txt"
    (folder / "data.yaml").write_text(yaml.safe_dump(document), encoding="utf-8")
    return folder / "data.yaml"
