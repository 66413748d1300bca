"""YOLO labels: a dataset with a YAML, or loose text files beside a list of class names."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Sequence

from uod_plugin.common.errors import UodError
from uod_plugin.common.text import read_lines
from uod_plugin.data.annotations import Annotation, Box, Labels
from uod_plugin.data.dataset import MAX_CLASSES, Dataset
from uod_plugin.data.folders import is_image, walk
from uod_plugin.data.ledger import Ledger
from uod_plugin.data.yolo_labels import LabelFinder, label_rows, parse_row

NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "labels.txt")
NO_LABEL_FILE = "the image has no label file, so it counts as empty"


def read_yolo_file(path: Path, names: Sequence[str], has_keypoints: bool) -> Labels:
    """One image's labels. Without `names`, the classes are called `class_0` and so on."""
    boxes = []
    for line, row in label_rows(path):
        try:
            class_id, xyxy = parse_row(row, len(names) or MAX_CLASSES, has_keypoints)
            boxes.append(Box(names[class_id] if names else f"class_{class_id}", xyxy, str(line)))
        except ValueError as error:
            boxes.append(Box.faulty(str(line), error))
    return Labels((), [Annotation(path, (f"{path.stem}.jpg",), tuple(boxes), in_shares=True)])


def list_images(dataset: Dataset, ledger: Ledger) -> dict[str, list[Path]]:
    """The images of each split that has any."""
    splits = {}
    for split, entries in dataset.splits.items():
        images: list[Path] = []
        for entry in entries:
            if entry.is_dir():
                images += filter(is_image, walk(entry))
            elif entry.is_file():
                images += [entry] if is_image(entry) else listed_images(entry, dataset.root, ledger)
            elif split == "test":  # Roboflow names a test split even where there is none
                ledger.add("noted", f"the 'test' path does not exist: {entry}", dataset.file)
            else:
                raise UodError(f"{dataset.file}: the '{split}' path does not exist: {entry}")
        if images:
            splits[split] = list(dict.fromkeys(images))
        elif any(entry.exists() for entry in entries):
            ledger.add("noted", f"the '{split}' split holds no images", dataset.file)
    if not splits:
        raise UodError(f"{dataset.file}: its splits hold no images")
    return splits


def listed_images(listing: Path, root: Path, ledger: Ledger) -> list[Path]:
    """The images in a text file of paths, which start beside it or at `root`."""
    images = []
    for line, text in read_lines(listing, limit_mib=256):
        places = (os.path.normpath(base / text.replace("\\", "/")) for base in (listing.parent, root))
        image = next(map(Path, filter(os.path.isfile, places)), None)
        if image and is_image(image):
            images.append(image)
        else:
            ledger.add("skipped", f"a listed image was not found: {text[:300]}", listing, str(line))
    return images


def read_yolo_dataset(dataset: Dataset, splits: dict[str, list[Path]], ledger: Ledger) -> Labels:
    """Each image once, in the first split that lists it. One with no label file is a background, as in training."""
    find_label = LabelFinder()
    split_of = {image: split for split in reversed(list(splits)) for image in splits[split]}
    annotations, read = [], set()
    for image in dict.fromkeys(image for images in splits.values() for image in images):
        label = find_label(image)
        boxes: tuple[Box, ...] = ()
        if label is None:
            ledger.add("noted", NO_LABEL_FILE, image)
        else:
            read.add(label)
            try:
                boxes = read_yolo_file(label, dataset.names, dataset.has_keypoints).annotations[0].boxes
            except UodError as error:
                ledger.add("skipped", error, label)
                continue
        annotations.append(Annotation(label or image, (), boxes, in_shares=True, split=split_of[image], image=image))
    for label in find_label.files_seen():
        if label not in read and label.name.lower() not in NAME_LISTS:
            try:
                places = [str(line) for line, _ in label_rows(label)]
            except UodError:
                places = []
            for place in places:
                ledger.add("dropped", "its image is in no split", label, place)
            if not places:
                ledger.add("noted", "its image is in no split", label)
    return Labels(dataset.names, annotations)
