"""A training sample on its way through augmentation, and the random crop that starts it."""

from __future__ import annotations

import math
import random
from dataclasses import dataclass, replace

import cv2
import numpy as np

PADDING = (114, 114, 114, 114)
ON_AN_ANIMAL = 0.7  # of crops; most of a survey's pixels are empty water
MIN_VISIBLE = 0.25  # of a box's area, to keep its label


@dataclass(frozen=True)
class Scene:
    frame: np.ndarray  # (H, W, 3) BGR
    background: np.ndarray | None  # (H, W, 4): RGB and spread, as `motion.background.estimate` gives it
    xyxy: np.ndarray  # (n, 4), in pixels
    classes: np.ndarray  # (n,)


def cropped(scene: Scene, side: int, scale: float, degrees: float, fliplr: float, flipud: float) -> Scene:
    """A square of `side` pixels, zoomed by up to 1 + `scale` either way, stretched a little, turned and flipped."""
    zoom, stretch = (1 + scale) ** random.uniform(-1, 1), (1 + scale / 3) ** random.uniform(-1, 1)
    zooms = np.array([zoom * stretch, zoom / stretch])
    size, reach = np.array(scene.frame.shape[1::-1]), side / 2 / zooms
    centre = np.random.rand(2) * size
    if len(scene.xyxy) and random.random() < ON_AN_ANIMAL:
        centre = scene.xyxy[random.randrange(len(scene.xyxy))].reshape(2, 2).mean(0) + np.random.uniform(-reach, reach)
    centre = np.clip(centre, np.minimum(reach, size - reach), np.maximum(reach, size - reach))

    angle = math.radians(random.uniform(-degrees, degrees))
    flips = [-1 if random.random() < share else 1 for share in (fliplr, flipud)]
    linear = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]]) * zooms * flips
    shift = side / 2 - linear @ centre
    matrix = np.column_stack([linear, shift + linear.sum(1) / 2 - 0.5])  # OpenCV counts from the middle of a pixel

    def warp(picture: np.ndarray) -> np.ndarray:
        return cv2.warpAffine(picture, matrix, (side, side), borderValue=PADDING)

    # An animal is nearer to the ellipse in its box than to the box, which would swell as it turns.
    middles = (scene.xyxy[:, :2] + scene.xyxy[:, 2:]) / 2 @ linear.T + shift
    halves = np.sqrt(((scene.xyxy[:, 2:] - scene.xyxy[:, :2]) / 2) ** 2 @ (linear**2).T)
    xyxy = np.hstack([middles - halves, middles + halves]).clip(0, side)
    sides = xyxy[:, 2:] - xyxy[:, :2]
    kept = (sides.min(1, initial=side) >= 2) & (sides.prod(1) >= MIN_VISIBLE * (2 * halves).prod(1))
    background = None if scene.background is None else warp(scene.background)
    return Scene(warp(scene.frame), background, xyxy[kept], scene.classes[kept])


def kept_still(scene: Scene) -> Scene:
    """The animals as part of the background, as they are when they never move."""
    if scene.background is None:
        return scene
    background = scene.background.copy()
    for x1, y1, x2, y2 in scene.xyxy.round().astype(int):
        if x2 > x1 and y2 > y1:
            background[y1:y2, x1:x2, :3] = cv2.GaussianBlur(scene.frame[y1:y2, x1:x2], (3, 3), 0.6)[..., ::-1]
    return replace(scene, background=background)
