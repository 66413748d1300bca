"""Shapeless things that lie still. Without them, pasting teaches that any patch of another colour is an animal."""

from __future__ import annotations

import random
from dataclasses import replace

import cv2
import numpy as np

from uod_plugin.augment.scene import Scene

MOST_PIECES = 4
SMALLEST, LARGEST = 12, 110  # sides, in pixels


def with_debris(scene: Scene) -> Scene:
    """The same few patches in frame and background, clear of the animals."""
    frame = scene.frame.copy()
    for _ in range(random.randint(1, MOST_PIECES)):
        size = SMALLEST * (LARGEST / SMALLEST) ** random.random()
        height, width = (min(round(size * 1.5 ** random.uniform(-1, 1)), side) for side in frame.shape[:2])
        top, left = random.randint(0, frame.shape[0] - height), random.randint(0, frame.shape[1] - width)
        if ((scene.xyxy[:, :2] < (left + width, top + height)) & (scene.xyxy[:, 2:] > (left, top))).all(1).any():
            continue
        place, opacity = np.s_[top : top + height, left : left + width], _blob(height, width)
        tone = np.random.normal(0, 25) + np.random.normal(0, 8, 3) + cv2.mean(frame[place])[:3]
        colour = tone + _noise(height, width, 6) * random.uniform(0, 10)
        frame[place] = (frame[place] + (colour - frame[place]) * opacity).round().clip(0, 255)
    if scene.background is None:
        return replace(scene, frame=frame)
    # By the frame's own change, so that the noise between the two gives no patch away.
    added = cv2.subtract(frame, scene.frame, dtype=cv2.CV_16S)
    blue, green, red = cv2.split(added)
    background = cv2.add(scene.background, cv2.merge([red, green, blue, np.zeros_like(red)]), dtype=cv2.CV_8U)
    return replace(scene, frame=frame, background=background)


def _blob(height: int, width: int) -> np.ndarray:
    """(height, width, 1) opacity: a disc with a ragged edge, sharp or soft."""
    down, across = np.linspace(-1, 1, height)[:, None, None], np.linspace(-1, 1, width)[:, None]
    radius = np.hypot(down, across)
    depth = np.minimum(0.7 + _noise(height, width, random.randint(3, 6)) * random.uniform(0.1, 0.35), 1) - radius
    return (depth * min(height, width) / random.uniform(2, 8)).clip(0, 1)


def _noise(height: int, width: int, cells: int) -> np.ndarray:
    return cv2.resize(np.random.normal(size=(cells, cells)), (width, height), interpolation=cv2.INTER_CUBIC)[..., None]
