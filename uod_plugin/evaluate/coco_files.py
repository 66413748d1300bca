"""The labels and boxes that were scored, as COCO files, so that any other scorer can check the figures."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Sequence

import numpy as np

from uod_plugin.evaluate.matching import Matches
from uod_plugin.evaluate.truth import Truth

Size = Sequence[int]  # width and height


def write_labels(path: Path, truth: Truth, sizes: Sequence[Size]) -> None:
    """Images and classes are numbered from 1. Each image also names its clip and its group."""
    images = []
    annotations: list[dict] = []
    for index, (name, labels, size) in enumerate(zip(truth.image_names(), truth.labels, sizes)):
        place = {"clip": truth.clips[index], "group": truth.groups[index] if truth.groups else None}
        images.append({"id": index + 1, "file_name": name, "width": size[0], "height": size[1], **place})
        for label in _records(labels, index, size):
            area = label["bbox"][2] * label["bbox"][3]
            annotations.append({"id": len(annotations) + 1, **label, "area": area, "iscrowd": 0})
    categories = [{"id": index, "name": name} for index, name in enumerate(truth.classes, 1)]
    path.write_text(json.dumps({"info": {}, "images": images, "annotations": annotations, "categories": categories}))


def write_boxes(path: Path, matches: Sequence[Matches], sizes: Sequence[Size]) -> None:
    """Written image by image, since a weak model gives 300 boxes for each."""
    with path.open("w") as file:
        file.write("[")
        separator = ""
        for index, (one, size) in enumerate(zip(matches, sizes)):
            scores = one.boxes[:, 4].astype(float).round(9).tolist()
            records = [{**box, "score": score} for box, score in zip(_records(one.boxes, index, size), scores)]
            if records:
                file.write(separator + json.dumps(records, separators=(",", ":"))[1:-1])
                separator = ",\n"
        file.write("]\n")


def _records(rows: np.ndarray, image: int, size: Size) -> list[dict]:
    """`rows` begin with corners from 0 to 1, and end with the class."""
    pixels = rows[:, :4].astype(float) * np.tile(size, 2)
    pixels[:, 2:] -= pixels[:, :2]
    boxes = zip(pixels.round(3).tolist(), rows[:, -1].astype(int).tolist())
    return [{"image_id": image + 1, "category_id": index + 1, "bbox": box} for box, index in boxes]
