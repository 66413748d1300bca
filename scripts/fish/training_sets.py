"""What teacher and student train on: the public labels, amended by the model-labelled files in `labels/`."""

from __future__ import annotations

import csv
import shutil
from collections import defaultdict
from pathlib import Path
from typing import Any, Iterator

import cv2
import numpy as np
import yaml

from uod_plugin.augment.scene import shared_areas
from uod_plugin.data.yolo_labels import LabelFinder, read_boxes
from uod_plugin.evaluate.matching import box_iou

LABELS = Path(__file__).parent / "labels"
OUTLINES, GEAR, TEACHER_BOXES, MISTAKES = (
    LABELS / f"{name}.csv" for name in ("outlines", "gear", "teacher", "mistakes")
)
PHOTO_SETS = {
    "kelp": "kelp/images/train",
    "fish-photos": "fish-photos/images/train",
    "schools": "schools/images/train",
    "aquarium": "aquarium/train/images",
}
OZFISH = "ozfish/unlabelled"
AQUARIUM_FISH = (0, 4, 6)  # fish, shark and stingray; its birds, jellyfish and starfish are negatives
GOOD_OUTLINE = 0.88
FISH, UNSURE = 0, 1
# The teacher's least score for a fish, in a small and in a large box. A large one is often a clump or a rock.
SURE, SURE_BESIDE_LABELS = (0.1, 0.35), (0.15, 0.35)
DOUBTFUL = (0.05, 0.15)  # from here a box is ignored; weaker ones are the scenery that the student most needs to learn
MARGIN = 0.03  # of a box, on each side: people draw boxes wider than the teacher does


def labelled_fish(data: Path, name: str) -> Iterator[tuple[Path, np.ndarray]]:
    """Each training image of a set, and its fish as (n, 4) corners from 0 to 1."""
    find = LabelFinder()
    for image in sorted((data / PHOTO_SETS[name]).glob("*.jpg")):
        boxes = read_boxes(find(image), 7)
        fish = [xyxy for class_id, xyxy in boxes if name != "aquarium" or class_id in AQUARIUM_FISH]
        yield image, np.array(fish).reshape(-1, 4)


def corners_cell(corners: np.ndarray) -> str:
    """Coordinates from 0 to 1, as the files in `labels/` hold them: in thousandths, with spaces between."""
    return " ".join(map(str, (corners * 1000).round().astype(int).ravel()))


def rows_by_image(file: Path) -> dict[str, list[dict[str, str]]]:
    rows = defaultdict(list)
    with file.open() as text:
        for row in csv.DictReader(text):
            rows[row["image"]].append(row)
    return rows


def corners_of(row: dict[str, str]) -> np.ndarray:
    return np.array(row["corners"].split(), float).reshape(-1, 2) / 1000


def iou(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return box_iou(one.reshape(-1, 4), other.reshape(-1, 4))


def write_sets(data: Path, out: Path, *, with_teacher: bool, corrected: bool) -> None:
    outlines, taught = rows_by_image(OUTLINES), rows_by_image(TEACHER_BOXES) if with_teacher else defaultdict(list)
    find = LabelFinder()
    for name in PHOTO_SETS:
        for image, boxes in labelled_fish(data, name):
            shapes = [box.reshape(2, 2) for box in boxes]
            for row in outlines[image.name]:
                shapes[int(row["box"])] = _refined(boxes[int(row["box"])], row, is_loose=name == "schools")
            any_animal = [xyxy for _, xyxy in read_boxes(find(image), 7)]
            added = _unlabelled(taught[image.name], any_animal, SURE_BESIDE_LABELS) if len(boxes) else []
            # fish-photos was stretched to a square, from shapes that are mostly 4:3 or 3:2.
            pixels = cv2.resize(cv2.imread(str(image)), (576, 416)) if name == "fish-photos" else image
            _write(out / name, image.name, pixels, [(FISH, shape) for shape in shapes] + added)
            if name == "aquarium" and not shapes:
                _write(out / "no-fish", image.name, image, [])
    for name, [row] in rows_by_image(GEAR).items():
        pixels = cv2.imread(str(data / OZFISH / name))
        (x1, y1), (x2, y2) = (corners_of(row) * pixels.shape[1::-1]).astype(int)
        _write(out / "gear", name, pixels[y1:y2, x1:x2], [])
    mistakes = rows_by_image(MISTAKES) if corrected else defaultdict(list)
    for image in sorted((data / OZFISH).glob("*.jpg")) if with_teacher else ():
        _write(out / "ozfish", image.name, image, _corrected(taught[image.name], mistakes[image.name]))


def _corrected(rows: list[dict[str, str]], mistakes: list[dict[str, str]]) -> list[tuple[int, np.ndarray]]:
    """Without the boxes on gear and scenery. A clump is ignored, but for single fish that the teacher sees in it."""
    wrong = np.array([corners_of(row) for row in mistakes])
    clumps = [(UNSURE, corners_of(row)) for row in mistakes if row["shows"] == "several fish"]
    return _unlabelled([row for row in rows if not (iou(corners_of(row), wrong) > 0.6).any()], [], SURE) + clumps


def _unlabelled(
    rows: list[dict[str, str]], known: list[Any], sure: tuple[float, float]
) -> list[tuple[int, np.ndarray]]:
    """The teacher's boxes that are neither a second box on a `known` or surer animal, nor a part of one."""
    taken, found = np.reshape(known, (-1, 4)), []
    for row in sorted(rows, key=lambda row: -float(row["score"])):
        corners = corners_of(row)
        area, areas = np.diff(corners, axis=0).prod(), (taken[:, 2:] - taken[:, :2]).prod(1)
        shared = shared_areas(corners.ravel(), taken)
        is_part, is_group = (
            (shared > 0.75 * area) & (area > 0.1 * areas),
            (shared > 0.75 * areas) & (areas > 0.3 * area),
        )
        least, doubtful = (np.interp(np.ptp(corners, axis=0).max(), (0.05, 0.25), ends) for ends in (sure, DOUBTFUL))
        if float(row["score"]) < doubtful or (iou(corners, taken) > 0.35).any() or is_part.any():
            continue
        is_fish = float(row["score"]) >= least and not is_group.any()
        taken = np.vstack([taken, corners.ravel()]) if is_fish else taken
        margin = MARGIN * (corners[1] - corners[0]) + 0.001
        found.append((FISH if is_fish else UNSURE, (corners + np.array([-margin, margin])).clip(0, 1)))
    return found


def _refined(box: np.ndarray, row: dict[str, str], *, is_loose: bool) -> np.ndarray:
    """The outline where it agrees with the label. A loose box moves most of the way to it: SAM often drops a tail."""
    corners = corners_of(row)
    extent = np.array([corners.min(0), corners.max(0)])
    agreement = iou(box, extent).item()
    if len(corners) > 2 and agreement > (0.7 if is_loose else 0.8):
        return corners
    if is_loose and float(row["score"]) > 0.6 and agreement > 0.25:
        return 0.6 * extent + 0.4 * box.reshape(2, 2)
    return box.reshape(2, 2)


def _write(root: Path, name: str, image: Path | np.ndarray, shapes: list[tuple[int, np.ndarray]]) -> None:
    """A shape is a polygon's corners, or a box's two."""
    for folder in ("images", "labels"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    (root / "data.yaml").write_text("train: images\nnames: [fish, unsure]\n")
    name = f"{Path(name).stem}-photo"  # so that no name reads as a frame of a clip
    if isinstance(image, Path):
        shutil.copyfile(image, root / "images" / f"{name}.jpg")
    else:
        cv2.imwrite(str(root / "images" / f"{name}.jpg"), image)
    lines = []
    for class_id, corners in shapes:
        values = corners.ravel() if len(corners) > 2 else (*corners.mean(0), *(corners[1] - corners[0]))
        lines.append(f"{class_id} {' '.join(f'{value:.5f}' for value in values)}\n")
    (root / "labels" / f"{name}.txt").write_text("".join(lines))


def write_mix(data: Path, out: Path, sources: dict[str, tuple[float, float]], *, can_ignore: bool) -> None:
    """`data.yaml` and `mix.yaml`, from each source's weight and the weight of its negatives."""
    deepfish = data / "deepfish/images"
    few = sorted(map(str, (deepfish / "val").iterdir()))[::100]  # Ultralytics always validates; we score afterwards
    (out / "val.txt").write_text("\n".join(few))
    (out / "data.yaml").write_text(
        yaml.safe_dump({"train": str(deepfish / "train"), "val": "val.txt", "names": ["fish"]})
    )
    unsure = {"unsure": "ignore" if can_ignore else "background"}
    entries = [
        {"data": f"{name}/data.yaml", "weight": weight, "negatives": negatives if can_ignore else 1, "classes": unsure}
        for name, (weight, negatives) in sources.items()
    ]
    entries[0].update(data="data.yaml", classes={})  # DeepFish
    (out / "mix.yaml").write_text(yaml.safe_dump(entries))
