"""Which files `uod restore` reads, and where each result goes."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from uod_plugin.common.errors import UodError
from uod_plugin.common.files import NAME_BYTES, keep_outside, short_name
from uod_plugin.data.dataset import read_dataset
from uod_plugin.data.folders import common_root, is_image, walk
from uod_plugin.data.ledger import Ledger
from uod_plugin.data.readers.yolo import list_images
from uod_plugin.data.yolo_labels import LabelFinder
from uod_plugin.restore.image_files import WRITABLE
from uod_plugin.video import is_video

SHEET = "before-after.png"
RECORD = "restoration.json"


@dataclass(frozen=True)
class Task:
    """`target` is relative to the output folder. Only a dataset's image has a `label`."""

    source: Path
    target: Path
    label: Path | None = None

    @property
    def label_target(self) -> Path:
        return Path("labels", *self.target.parts[1:]).with_suffix(".txt")


@dataclass
class Plan:
    tasks: list[Task] = field(default_factory=list)
    ledger: Ledger = field(default_factory=Ledger)
    data_yaml: dict[str, Any] | None = None
    _taken: set[str] = field(default_factory=lambda: {SHEET})

    def add(self, source: Path, target: Path, label: Path | None = None) -> None:
        """Give the result a suffix that can be written, and a name of its own, also on a disk that ignores case."""
        suffix = ".mp4" if is_video(source) else target.suffix if target.suffix.lower() in WRITABLE else ".png"
        stem, number = short_name(target.stem, NAME_BYTES - 12), 1  # room for a number and the suffix
        target = target.with_name(stem + suffix)
        while self._key(target) in self._taken:
            number += 1
            target = target.with_name(f"{stem}-{number}{target.suffix}")
        self._taken.add(self._key(target))
        self.tasks.append(Task(source, target, label))

    def _key(self, target: Path) -> str:
        return str(target.with_suffix(".txt") if self.data_yaml else target).lower()  # labels go by the stem alone


def plan_for(source: Path, out: Path) -> Plan:
    if not source.exists():
        raise UodError(f"{source}: does not exist")
    if source.is_file() and source.suffix.lower() in (".yaml", ".yml"):
        return _dataset_plan(source, out)
    keep_outside(out, [source])
    plan = Plan()
    root, files = (source, walk(source)) if source.is_dir() else (source.parent, [source])
    for file in files:
        if is_image(file) or is_video(file):
            plan.add(file, file.relative_to(root))
    if not plan.tasks:
        fault = "holds no image or video" if source.is_dir() else "is not named as an image, video or dataset YAML"
        raise UodError(f"{source}: {fault}")
    if len(files) > len(plan.tasks):
        plan.ledger.add("noted", f"files left out as neither image nor video: {len(files) - len(plan.tasks)}", source)
    return plan


def _dataset_plan(file: Path, out: Path) -> Plan:
    dataset = read_dataset(file)
    keep_outside(out, (entry for entries in dataset.splits.values() for entry in entries))
    ledger, find_label = Ledger(), LabelFinder()
    splits = list_images(dataset, ledger)
    # Splits that list the same images share one copy, so that the leak stays plain to see.
    folders = {split: next(first for first in splits if splits[first] == images) for split, images in splits.items()}
    data_yaml: dict[str, Any] = {split: f"images/{folder}" for split, folder in folders.items()}
    data_yaml["names"] = dict(enumerate(dataset.names))
    if dataset.has_keypoints:
        document = yaml.safe_load(file.read_bytes())
        data_yaml.update({key: document[key] for key in ("kpt_shape", "flip_idx") if key in document})
    plan = Plan(ledger=ledger, data_yaml=data_yaml)
    for split in dict.fromkeys(folders.values()):
        images = splits[split]
        root = common_root({image.parent for image in images})
        for image in images:
            # Ultralytics would look for the labels beside a second folder called `images`.
            below = (part for part in image.relative_to(root).parts if part.lower() != "images")
            plan.add(image, Path("images", split, *below), find_label(image))
    return plan
