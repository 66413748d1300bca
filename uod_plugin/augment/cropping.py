"""Random crops, each as large as its animal needs, and the mosaic into which they are packed."""

from __future__ import annotations

import math
import random
from dataclasses import dataclass, replace
from typing import Callable

import cv2
import numpy as np

from uod_plugin.augment.scene import IGNORED, Scene, log_uniform
from uod_plugin.common.images import PADDING
from uod_plugin.motion.background import CHANNELS, stacked

TILE, SMALLEST_TILE = 256, 64  # a crop's usual side, and the least room that is worth filling
WHOLE_ROOM = 0.3  # of crops are large whatever they show, or any wide view would be taken for a large animal
ON_AN_ANIMAL = 0.7  # of crops; most of a survey's pixels are empty water
ANY_SIZE = 0.35  # of those show their animal at any size, from a speck to one that fills the room
# A run has few rooms past this side. With the usual shares, it would learn that scenery so wide is a giant animal.
WIDE_ROOM, WHOLE_WIDE_ROOM, ANY_SIZE_IF_WIDE = 512, 0.8, 0.105
SPECK, MOST_ZOOM = 10, 3.5  # the long side of the smallest such animal, and how far an image is enlarged for it
MIN_VISIBLE, MIN_SIDE = 0.3, 4  # a box of which less area is left, or with no longer side, is ignored
WEIGHT_STRIDE = 4


@dataclass(frozen=True)
class Geometry:
    """Ultralytics' options of these names."""

    scale: float
    degrees: float
    fliplr: float
    flipud: float


def cropped(scene: Scene, room: tuple[int, int], zoom: float, geometry: Geometry) -> Scene:
    """A crop that fits `room`, a width and a height. `zoom` is the scale at which prediction would see the scene."""
    size, space = np.array(scene.frame.shape[1::-1]), np.array(room)
    zoom *= (1 + geometry.scale) ** random.uniform(-1, 1)
    whole, any_size = (WHOLE_WIDE_ROOM, ANY_SIZE_IF_WIDE) if min(room) > WIDE_ROOM else (WHOLE_ROOM, ANY_SIZE)
    wanted = space if random.random() < whole else TILE * np.random.uniform(0.75, 1.25, 2)
    animals = scene.xyxy[scene.classes != IGNORED]
    box = animals[random.randrange(len(animals))] if len(animals) and random.random() < ON_AN_ANIMAL else None
    if box is not None:
        sides = np.maximum(box[2:] - box[:2], 1)
        filling = 1.1 * (space / sides).min()  # beyond this, a model would learn to box pieces of an animal
        if geometry.scale and random.random() < any_size:
            zoom = min(log_uniform(max(SPECK / sides.max(), SMALLEST_TILE / size.min()), filling), max(MOST_ZOOM, zoom))
        zoom = min(zoom, filling)
        wanted = np.maximum(wanted, 1.3 * zoom * sides)
    elif geometry.scale and random.random() < ANY_SIZE:  # scenery is enlarged too, or blur would mean an animal
        zoom = log_uniform(zoom, max(MOST_ZOOM, zoom))
    zooms = zoom * (1 + geometry.scale / 3) ** (random.uniform(-1, 1) * np.array([1, -1]))
    shape = np.minimum(np.where(space - wanted < 1.5 * SMALLEST_TILE, space, wanted), size * zooms)
    shape = np.minimum(np.maximum(shape, SMALLEST_TILE / 2), space).astype(int)

    reach = shape / 2 / zooms
    centre = np.random.rand(2) * size
    if box is not None:
        leeway = np.maximum(reach - 0.3 * (box[2:] - box[:2]), 0)
        centre = (box[:2] + box[2:]) / 2 + np.random.uniform(-leeway, leeway)
    centre = np.clip(centre, np.minimum(reach, size - reach), np.maximum(reach, size - reach))
    angle = math.radians(random.uniform(-geometry.degrees, geometry.degrees))
    flips = [-1 if random.random() < share else 1 for share in (geometry.fliplr, geometry.flipud)]
    linear = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]]) * zooms * flips
    return _warped(scene, linear, shape / 2 - linear @ centre, shape)


def _warped(scene: Scene, linear: np.ndarray, shift: np.ndarray, shape: np.ndarray) -> Scene:
    def warp(image: np.ndarray) -> np.ndarray:
        step = linear
        while abs(np.linalg.det(step)) < 0.16 and min(image.shape[:2]) > 1:  # bilinear sampling would skip pixels
            image, step = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), step * 2
        matrix = np.column_stack([step, shift + step.sum(1) / 2 - 0.5])  # OpenCV counts from the middle of a pixel
        return cv2.warpAffine(image, matrix, shape.tolist(), borderValue=(PADDING,) * 4)

    # An animal is nearer to the ellipse in its box than to the box, which would swell as it turns.
    middles = (scene.xyxy[:, :2] + scene.xyxy[:, 2:]) / 2 @ linear.T + shift
    halves = np.sqrt(((scene.xyxy[:, 2:] - scene.xyxy[:, :2]) / 2) ** 2 @ (linear**2).T)
    xyxy = np.hstack([middles - halves, middles + halves]).clip(0, np.tile(shape, 2))
    sides = xyxy[:, 2:] - xyxy[:, :2]
    clear = (sides.max(1, initial=0) >= MIN_SIDE) & (sides.prod(1) >= MIN_VISIBLE * (2 * halves).prod(1))
    kept = (sides >= 1).all(1)
    background = None if scene.background is None else warp(scene.background)
    classes = np.where(clear, scene.classes, IGNORED)
    return replace(scene, frame=warp(scene.frame), background=background, xyxy=xyxy[kept], classes=classes[kept])


@dataclass(frozen=True)
class Mosaic:
    image: np.ndarray  # (side, side, 3) RGB, or (side, side, 7) as `motion.background.stacked` gives it
    xyxy: np.ndarray
    classes: np.ndarray
    negatives: np.ndarray  # the weight in the loss of each cell of `WEIGHT_STRIDE` pixels, where it learns no animal


def packed(side: int, crop_for: Callable[[tuple[int, int]], Scene], *, motion: bool) -> Mosaic:
    """A square filled with crops. `crop_for` is given the room that is left, as a width and a height."""
    image = np.full((side, side, CHANNELS if motion else 3), PADDING, np.uint8)
    negatives = np.ones((side // WEIGHT_STRIDE,) * 2, np.float32)
    rooms, boxes, classes = [(0, 0, side, side)], [], []
    while rooms:
        left, top, width, height = rooms.pop()
        crop = crop_for((width, height))
        down, across = crop.frame.shape[:2]
        image[top : top + down, left : left + across] = (
            stacked(crop.frame, crop.background) if motion else cv2.cvtColor(crop.frame, cv2.COLOR_BGR2RGB)
        )
        xyxy, ignored = crop.xyxy + np.tile((left, top), 2), crop.classes == IGNORED
        regions = (np.array([[left, top, left + across, top + down]]), xyxy[~ignored], xyxy[ignored])
        for corners, weight in zip(regions, (crop.negatives, 1, 0)):
            for x1, y1, x2, y2 in (corners // WEIGHT_STRIDE).astype(int):
                negatives[y1 : y2 + 1, x1 : x2 + 1] = weight
        boxes.append(xyxy[~ignored])
        classes.append(crop.classes[~ignored])
        beside, below = (left + across, top, width - across, down), (left, top + down, width, height - down)
        rooms += [room for room in (below, beside) if min(room[2:]) >= SMALLEST_TILE]
    return Mosaic(image, np.vstack(boxes), np.concatenate(classes), negatives)
