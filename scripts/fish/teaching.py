"""The teacher's boxes on the unlabelled frames, and on the sets whose labels leave fish out."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from training_sets import OZFISH, PHOTO_SETS, TEACHER_BOXES, corners_cell, iou
from ultralytics import YOLO

from uod_plugin.common.tables import write_csv

LOWEST_SCORE = 0.03
# The input sizes at which each set is seen. Every other one is mirrored.
SIZES = {
    OZFISH: (896, 1280),
    PHOTO_SETS["schools"]: (768,),
    PHOTO_SETS["fish-photos"]: (512,),
    PHOTO_SETS["aquarium"]: (768,),
}


def write_teacher_boxes(data: Path, checkpoint: Path) -> None:
    teacher, rows = YOLO(checkpoint), []
    for folder, sizes in SIZES.items():
        for file in sorted((data / folder).glob("*.jpg")):
            image = cv2.imread(str(file))
            views = [_boxes(teacher, image, size, is_mirrored=n % 2 == 1) for n, size in enumerate(sizes)]
            rows += rows_of(file.name, fused(views))
    write_csv(TEACHER_BOXES, [("image", "score", "corners"), *rows])


def rows_of(name: str, boxes: np.ndarray) -> list[tuple[str, str, str]]:
    return [(name, f"{box[4]:.2f}", corners_cell(box[:4])) for box in boxes if box[4] >= LOWEST_SCORE]


def _boxes(teacher: Any, image: np.ndarray, size: int, *, is_mirrored: bool) -> np.ndarray:
    """(n, 5) corners from 0 to 1, and score."""
    [result] = teacher.predict(cv2.flip(image, 1) if is_mirrored else image, imgsz=size, conf=0.01, verbose=False)
    boxes = np.column_stack([result.boxes.xyxyn.cpu(), result.boxes.conf.cpu()])
    if is_mirrored:
        boxes[:, [0, 2]] = 1 - boxes[:, [2, 0]]
    return boxes


def fused(views: list[np.ndarray]) -> np.ndarray:
    """Boxes that overlap are averaged by score, and one that a view lacks counts as 0 there (Solovyev et al. 2021)."""
    boxes = np.vstack(views)
    boxes = boxes[np.argsort(-boxes[:, 4])]
    overlaps, free, found = iou(boxes[:, :4], boxes[:, :4]), np.ones(len(boxes), bool), []
    for index in range(len(boxes)):
        if free[index]:
            same = free & ((overlaps[index] > 0.45) | (np.arange(len(boxes)) == index))
            group, free = boxes[same], free & ~same
            found.append([*np.average(group[:, :4], 0, group[:, 4]), group[: len(views), 4].sum() / len(views)])
    return np.array(found).reshape(-1, 5)
