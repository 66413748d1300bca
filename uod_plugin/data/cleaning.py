"""From annotations as written to clean boxes, with every change entered in the ledger."""

from __future__ import annotations

from typing import Mapping, Sequence

from uod_plugin.data.annotations import Annotation, Box
from uod_plugin.data.boxes import Fate, Xyxy, fit
from uod_plugin.data.inspection import ImageInfo
from uod_plugin.data.ledger import Ledger


def clean_boxes(
    annotation: Annotation, class_ids: Mapping[str, int], ledger: Ledger, info: ImageInfo | None = None
) -> tuple[tuple[int, Xyxy], ...]:
    """The usable boxes. Boxes in pixels need the `info`. A class that is not in `class_ids` is dropped."""
    width, height, orientation = _pixel_grid(annotation, info, ledger) if info else (1, 1, 1)
    boxes: dict[tuple[int, Xyxy], None] = {}
    for box in annotation.boxes:
        x1, y1, x2, y2 = box.xyxy
        xyxy, fate = fit((x1 / width, y1 / height, x2 / width, y2 / height))
        entry = class_ids.get(box.name, -1), _upright(xyxy, orientation)
        if box.fault:
            cause = box.fault
        elif box.name not in class_ids:
            cause = f"its class is dropped by --rename: {box.name}"
        elif fate not in (Fate.KEPT, Fate.CLIPPED):
            cause = f"the box {fate.value}"
        elif entry in boxes:
            cause = "the box repeats another"
        else:
            boxes[entry] = None
            if fate is Fate.CLIPPED:
                ledger.add("clipped", f"the box {fate.value}", annotation.label_file, box.place)
            else:
                ledger.kept += 1
            continue
        ledger.add("dropped", cause, annotation.label_file, box.place)
    return tuple(boxes)


def _pixel_grid(annotation: Annotation, info: ImageInfo, ledger: Ledger) -> tuple[float, float, int]:
    """The width, height and EXIF orientation of the image that the boxes were drawn on."""
    stated, real = annotation.size, info.size
    if annotation.in_shares:
        return 1, 1, 1
    if stated is None or stated == real:
        return (*real, 1)
    sizes = f"{stated[0]:g}×{stated[1]:g} against {real[0]}×{real[1]}"
    if stated[::-1] == real and info.orientation >= 5:
        ledger.add(
            "noted", f"drawn without the EXIF rotation, so the boxes were turned: {sizes}", annotation.label_file
        )
        return (*stated, info.orientation)
    # With the same shape, the image was resized after labelling; with another, the stated size is a leftover.
    resized = abs(stated[0] * real[1] / (stated[1] * real[0]) - 1) < 0.01
    if _hold(stated, annotation.boxes) != _hold(real, annotation.boxes):
        resized = _hold(stated, annotation.boxes)
    effect = "the boxes were scaled to the image" if resized else "the image's size was used"
    ledger.add("noted", f"states another size than its image has, and {effect}: {sizes}", annotation.label_file)
    width, height = stated if resized else real
    return width, height, 1


def _hold(size: tuple[float, float], boxes: Sequence[Box]) -> bool:
    return all(box.xyxy[2] <= 1.05 * size[0] and box.xyxy[3] <= 1.05 * size[1] for box in boxes)


def _upright(xyxy: Xyxy, orientation: int) -> Xyxy:
    """Turn a box from the stored image, for the EXIF orientations that swap its sides."""
    if orientation < 5:
        return xyxy
    y1, x1, y2, x2 = xyxy
    if orientation in (6, 7):
        x1, x2 = 1 - x2, 1 - x1
    if orientation in (7, 8):
        y1, y2 = 1 - y2, 1 - y1
    return x1, y1, x2, y2
