"""The same scene in other water, through another camera."""

from __future__ import annotations

import functools
import random
from dataclasses import replace

import cv2
import numpy as np

from uod_plugin.augment.scene import Scene
from uod_plugin.motion.background import UNKNOWN

_LEVELS = np.arange(256, dtype=np.float32)[:, None]


def in_other_water(scene: Scene) -> Scene:
    """A colour cast and turbidity: each channel is scaled about its mean, as light is lost and veiling light added."""
    frame, background = scene.frame, scene.background
    mean = np.array(cv2.mean(frame)[:3])
    transmission = 2 ** random.uniform(-1.2, 0.8) * 2 ** np.random.uniform(-0.3, 0.3, 3)
    veil = np.clip(mean * 2 ** random.uniform(-0.6, 0.4) + np.random.uniform(-35, 35, 3), 10, 225)
    levels = (_LEVELS - mean) * transmission + veil
    order = np.array((1, 0, 2) if random.random() < 0.25 else (0, 1, 2))  # blue water for green, or the reverse
    frame = _reordered(cv2.LUT(frame, _table(levels)), order)
    noise = random.uniform(0, 4) if random.random() < 0.3 else 0
    if background is not None:
        drift = np.random.normal(0, 3) + np.random.normal(0, 1, 3) if random.random() < 0.3 else 0  # a cloud passes
        spread = np.minimum(_LEVELS * transmission.mean() + noise, UNKNOWN - 1)
        background = cv2.LUT(background, _table(np.hstack([(levels + drift)[:, ::-1], spread])))
        background = _reordered(background, np.append(2 - order[::-1], 3))
    if random.random() < 0.15:
        blur = functools.partial(cv2.GaussianBlur, ksize=(5, 5), sigmaX=random.uniform(0.5, 1.5))
        frame, background = blur(frame), None if background is None else blur(background)
    if noise:
        grain = np.random.default_rng(random.getrandbits(32)).standard_normal(frame.shape[:2], np.float32)
        frame = cv2.add(frame, cv2.cvtColor(grain * np.float32(noise), cv2.COLOR_GRAY2BGR), dtype=cv2.CV_8U)
    return replace(scene, frame=frame, background=background)


def in_grey(scene: Scene) -> Scene:
    """As a night or monochrome camera sees it."""
    frame, background = cv2.cvtColor(cv2.cvtColor(scene.frame, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR), None
    if scene.background is not None:
        background = cv2.merge([cv2.cvtColor(scene.background, cv2.COLOR_RGBA2GRAY)] * 3 + [scene.background[..., 3]])
    return replace(scene, frame=frame, background=background)


def _table(levels: np.ndarray) -> np.ndarray:
    return levels.round().clip(0, 255).astype(np.uint8)[None]


def _reordered(image: np.ndarray, order: np.ndarray) -> np.ndarray:
    planes = cv2.split(image)
    return cv2.merge([planes[channel] for channel in order])
