"""What models are scored against: a split's images in the order of filming, with their labels, clips and groups."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

import cv2
import numpy as np

from uod_plugin.common.errors import UodError
from uod_plugin.common.images import read_image
from uod_plugin.common.progress import in_threads
from uod_plugin.data.clips import frames_of
from uod_plugin.data.dataset import Dataset
from uod_plugin.data.folders import common_root
from uod_plugin.data.groups import groups_of
from uod_plugin.data.leakage import leak_warning
from uod_plugin.data.ledger import Ledger
from uod_plugin.data.readers.yolo import list_images
from uod_plugin.data.yolo_labels import LabelFinder, read_boxes

LIGHTING = ("dark", "medium", "bright")


@dataclass(frozen=True)
class Truth:
    """All but `classes` and `notes` have an entry for each image. `groups` is empty if none were asked for."""

    classes: Sequence[str]
    images: Sequence[Path]
    labels: Sequence[np.ndarray]  # (n, 5) rows of corners from 0 to 1, and class
    clips: Sequence[str]
    groups: Sequence[str] = ()
    notes: Sequence[str] = ()

    def image_names(self) -> list[str]:
        """Paths from the folder that holds all the images, which keeps `day/0001.jpg` from `night/0001.jpg`."""
        root = common_root({image.parent for image in self.images})
        return [image.relative_to(root).as_posix() for image in self.images]


def open_dataset(name: str | Path, split: str) -> Dataset:
    """The dataset that `data=` would give, but never downloaded or unpacked."""
    from uod_plugin.integration.privacy import go_private  # scoring alone needs no torch
    from uod_plugin.integration.silence import nothing
    from uod_plugin.train.data_yaml import load_data, locate_dataset

    if "://" in str(name) or not (Path(name).suffix.lower() in (".yaml", ".yml") or Path(name).is_dir()):
        raise UodError(f"{name}: is not a local dataset YAML; nothing is downloaded or unpacked")
    go_private()
    return locate_dataset(Path(load_data(nothing, name, split)["yaml_file"]))


def read_truth(dataset: Dataset, split: str, by: str | None = None, single_cls: bool = False) -> Truth:
    """Labels are read as strictly as in training. `by` is `lighting`, or anything that `groups_of` takes."""
    ledger = Ledger()
    listed = list_images(dataclasses.replace(dataset, splits={split: dataset.splits[split]}), ledger)[split]
    if ledger.findings:
        raise UodError(str(ledger.findings[0]))
    present = {name: tuple(filter(Path.exists, entries)) for name, entries in dataset.splits.items()}
    splits = list_images(dataclasses.replace(dataset, splits=present), Ledger())
    every = list(dict.fromkeys(image for images in splits.values() for image in images))
    frame = dict(zip(every, frames_of(every)))
    images = sorted(listed, key=lambda image: (frame[image].clip, frame[image].number or 0, image))
    clips = [frame[image].clip for image in images]

    files = list(map(LabelFinder(), images))
    if not any(files):
        raise UodError(f"{dataset.file}: '{split}' has no labels; those of images/a.jpg belong in labels/a.txt")
    labels = []
    for file in files:
        boxes = read_boxes(file, len(dataset.names), dataset.has_keypoints) if file else []
        labels.append(np.array([(*xyxy, 0 if single_cls else index) for index, xyxy in boxes]).reshape(-1, 5))

    notes = []
    if None in files:
        notes.append(f"{files.count(None):,} of {len(files):,} images have no label file, and count as empty")
    leak = leak_warning(splits["train"], images) if split != "train" and "train" in splits else None
    if leak:
        notes.append(leak.replace(" val ", f" {split} "))
    groups = [] if by is None else clips if by == "clip" else _groups(images, by)
    return Truth(("object",) if single_cls else dataset.names, images, labels, clips, groups, notes)


def _groups(images: Sequence[Path], by: str) -> list[str]:
    if by != "lighting":
        return groups_of(images, by)
    luminance = np.array(in_threads(_luminance, images, "Measuring light"))
    darker = np.searchsorted(np.sort(luminance), luminance)  # the same for equally bright images, so they stay together
    return [LIGHTING[third] for third in 3 * darker // len(images)]


def _luminance(image: Path) -> float:
    return float(cv2.cvtColor(read_image(image), cv2.COLOR_BGR2GRAY).mean())
