"""Animals cut out of their images: along a labelled outline, or by their difference from a clip's background."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterator, Sequence

import cv2
import numpy as np

from uod_plugin.augment.scene import IGNORED, Scene, shared_areas

SMALLEST_CUT, LARGEST_CUT = 24, 192  # long sides, in pixels; a larger animal is kept at this size
MARGIN = 4


@dataclass(frozen=True)
class Cutout:
    layers: np.ndarray  # (h, w, 4) float32: BGR less the colour of the water behind it, and opacity
    class_id: float


def cut_out(scene: Scene) -> Iterator[Cutout]:
    """The animals that stand clear of the frame's edge, of each other and of the background."""
    if scene.background is None:
        return
    for box, class_id in zip(scene.xyxy, scene.classes):
        place = _clear_place(scene, box)
        if place and class_id != IGNORED:
            frame, behind = scene.frame[place].astype(np.float32), scene.background[place][..., 2::-1]
            mask = _outline(np.linalg.norm(cv2.GaussianBlur(frame - behind, (3, 3), 0), axis=2))
            if mask is not None:
                yield _cutout(frame - behind.mean((0, 1)), mask.astype(np.float32), class_id)


def cut_along(scene: Scene, outlines: Sequence[np.ndarray]) -> Iterator[Cutout]:
    """The scene's animals that stand clear and have an outline, which is (n, 2) corners from 0 to 1."""
    for outline in (corners * scene.frame.shape[1::-1] for corners in outlines):
        box = np.concatenate([outline.min(0), outline.max(0)])
        place, classes = _clear_place(scene, box), scene.classes[np.abs(scene.xyxy - box).max(1) < 0.5]
        if place and len(classes) and classes[0] != IGNORED:
            frame = scene.frame[place].astype(np.float32)
            eighths = ((outline - (place[1].start, place[0].start) - 0.5) * 8).round().astype(np.int32)
            mask = cv2.fillPoly(np.zeros(frame.shape[:2], np.uint8), [eighths], 1, shift=3)
            yield _cutout(frame - np.median(frame[mask == 0], 0), mask.astype(np.float32), classes[0])


def _clear_place(scene: Scene, box: np.ndarray) -> tuple[slice, slice] | None:
    height, width = scene.frame.shape[:2]
    x1, y1, x2, y2 = box.round().astype(int) + np.array([-1, -1, 1, 1]) * MARGIN
    sides = box[2:] - box[:2]
    alone = np.count_nonzero(shared_areas(box, scene.xyxy) > 0.05 * sides.prod()) <= 1
    inside = min(x1, y1, width - x2, height - y2) >= 0
    return (slice(y1, y2), slice(x1, x2)) if inside and alone and sides.max() >= SMALLEST_CUT else None


def _cutout(colour: np.ndarray, mask: np.ndarray, class_id: float) -> Cutout:
    left, top, across, down = cv2.boundingRect(mask.astype(np.uint8))
    layers = np.dstack([colour, cv2.blur(mask, (2, 2))])[top : top + down + 1, left : left + across + 1]
    zoom = min(LARGEST_CUT / max(across, down), 1)
    size = [max(round(side * zoom), 1) for side in layers.shape[1::-1]]
    return Cutout(cv2.resize(layers.astype(np.float32), size, interpolation=cv2.INTER_AREA), class_id)


def _outline(change: np.ndarray) -> np.ndarray | None:
    """The mask of the largest changed shape, if it fills its box as an animal would."""
    box = change[MARGIN:-MARGIN, MARGIN:-MARGIN]
    if not box.size:
        return None
    noise = np.percentile(np.concatenate([change[0], change[-1], change[:, 0], change[:, -1]]), 75)
    signal = np.percentile(box, 80)
    if signal < 2.5 * noise + 2:
        return None
    changed = (change > max(1.5 * noise, 0.3 * signal)).astype(np.uint8)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
    changed = cv2.morphologyEx(changed, cv2.MORPH_CLOSE, disc)
    shape = max(cv2.findContours(changed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=cv2.contourArea)
    mask = cv2.drawContours(np.zeros_like(changed), [shape], 0, 1, cv2.FILLED)
    _, _, across, down = cv2.boundingRect(mask)
    spans = across >= 0.8 * box.shape[1] and down >= 0.7 * box.shape[0]
    return mask if spans and 0.35 <= mask.sum() / (across * down) <= 0.9 else None
