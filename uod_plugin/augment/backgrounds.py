"""A training frame's background, as any use of the model might give it."""

from __future__ import annotations

import random
from dataclasses import replace
from typing import Sequence

import cv2
import numpy as np

from uod_plugin.augment.scene import Scene, blended, log_uniform
from uod_plugin.motion.background import LOOK_AHEAD, STEP, Sample, estimate, window

PHOTOS, LIVE, JUST_STARTED, DRIFTING = 0.2, 0.5, 0.3, 0.12  # shares of samples
RESTING = 0.1  # of a photo's animals are left in its made-up background


def random_background(samples: Sequence[Sample], anchor: int) -> np.ndarray | None:
    """None, live or with look-ahead, played either way and from any start, so that one set of weights serves all."""
    if random.random() < PHOTOS:
        return None
    if random.random() < 0.5:
        samples, anchor = samples[::-1], len(samples) - 1 - anchor
    if random.random() < JUST_STARTED:
        start = max(anchor - random.randint(1, 12), 0)
        samples, anchor = samples[start:], anchor - start
    chosen = window(anchor, len(samples), 0 if random.random() < LIVE else LOOK_AHEAD // STEP)
    if len(chosen) > 12:  # half of them make nearly the same median, in a third of the time
        chosen = chosen[random.randrange(2) :: 2]
    if random.random() >= DRIFTING:
        return estimate([samples[index] for index in chosen], samples[anchor])
    speed = np.random.normal(0, (0.3, 1))  # pixels down and across, from one sample to the next
    shifts = ((speed * (index - anchor)).round().astype(int) for index in chosen)
    drifted = [Sample(np.roll(samples[index].image, shift, (0, 1))) for index, shift in zip(chosen, shifts)]
    return estimate(drifted, samples[anchor])


def kept_still(scene: Scene) -> Scene:
    """The animals as part of the background, wholly or in part, as they are when they hardly move."""
    if scene.background is None:
        return scene
    background = scene.background.copy()
    for x1, y1, x2, y2 in scene.xyxy.round().astype(int):
        if x2 > x1 and y2 > y1:
            place = np.s_[y1:y2, x1:x2]
            swaying = np.roll(scene.frame, random.randint(-2, 2), 1)[place]
            stayed = cv2.GaussianBlur(swaying, (0, 0), random.uniform(0.4, 1.5))[..., ::-1]
            share = min(random.uniform(0.6, 1.4), 1)
            background[(*place, slice(3))] = stayed * share + background[(*place, slice(3))] * (1 - share)
    return replace(scene, background=background)


def with_made_up_background(scene: Scene) -> Scene:
    """A photo as a frame of video: most of its animals are smeared out of a copy, and so are patches that are none.

    Animals that are pasted afterwards have an exact background. So photos teach motion at sizes that clips lack.
    """
    height, width = scene.frame.shape[:2]
    behind, restless = scene.frame.copy(), np.zeros((height, width), np.uint8)
    corners = np.random.rand(random.randint(0, 3), 2) * (width, height)
    weed = np.hstack([corners, corners + np.random.uniform(10, 90, corners.shape)])
    for number, box in enumerate(np.vstack([weed, scene.xyxy])):
        margin = np.tile(box[2:] - box[:2], 2) * 0.2 + 2
        x1, y1, x2, y2 = (box + margin * (-1, -1, 1, 1)).clip(0, (width, height, width, height)).astype(int)
        if min(x2 - x1, y2 - y1) < 4 or random.random() < RESTING:
            continue
        patch = behind[y1:y2, x1:x2]
        smeared = blended(patch, _smeared(patch), _oval(y2 - y1, x2 - x1))
        unrest = random.uniform(0.5, 2) if number < len(weed) else max(random.uniform(-1, 1), 0)
        restless[y1:y2, x1:x2] = cv2.convertScaleAbs(_difference(patch, smeared), alpha=unrest)
        patch[:] = smeared
    creep = np.random.normal(0, 1.5 if random.random() < 2 * DRIFTING else 0.2, 2)
    moved = cv2.warpAffine(behind, np.column_stack([np.eye(2), creep]), (width, height), borderMode=cv2.BORDER_REFLECT)
    moved = cv2.GaussianBlur(moved, (3, 3), random.uniform(0.3, 0.8))
    spread = cv2.blur(cv2.addWeighted(_difference(behind, moved), random.uniform(0.5, 2), restless, 1, 0), (3, 3))
    background = cv2.cvtColor(moved, cv2.COLOR_BGR2RGBA)
    background[..., 3] = np.minimum(spread, 240) + round(log_uniform(1, 10))
    return replace(scene, background=background)


def _smeared(patch: np.ndarray) -> np.ndarray:
    """The patch's top and bottom rows, drawn across it."""
    rim = cv2.blur(patch[[0, -1]], (patch.shape[1] // 4 + 1, 1))
    return cv2.resize(rim, patch.shape[1::-1])


def _oval(height: int, width: int) -> np.ndarray:
    down, across = (np.abs(np.linspace(-1, 1, side, dtype=np.float32)) ** 3 for side in (height, width))
    return ((1 - down[:, None] - across) * 3).clip(0, 1)


def _difference(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cv2.absdiff(one, other), cv2.COLOR_BGR2GRAY)
