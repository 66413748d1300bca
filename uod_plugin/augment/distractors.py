"""Drawn things that are no animals: debris, gear, litter, text on the image, sun flicker and marine snow.

Without them, pasting teaches that any patch of another colour, or anything that moves, is an animal.
"""

from __future__ import annotations

import random
import string
from dataclasses import replace

import cv2
import numpy as np

from uod_plugin.augment.scene import Scene, blended, log_uniform, shared_areas, smooth_noise
from uod_plugin.motion.background import UNKNOWN

MOST_PIECES = 3
SMALLEST, LARGEST = 12, 150  # sides, in pixels


def with_debris(scene: Scene) -> Scene:
    """The same few objects in frame and background, clear of the animals."""
    frame, background = scene.frame.copy(), None if scene.background is None else scene.background.copy()
    for _ in range(random.randint(1, MOST_PIECES)):
        size = log_uniform(SMALLEST, LARGEST)
        height, width = (min(round(size * 1.5 ** random.uniform(-1, 1)), side) for side in frame.shape[:2])
        top, left = random.randint(0, frame.shape[0] - height), random.randint(0, frame.shape[1] - width)
        if shared_areas(np.array([left, top, left + width, top + height]), scene.xyxy).any():
            continue
        place = np.s_[top : top + height, left : left + width]
        shape = random.choice((_blob, _blob, _litter, _litter, _rope, _cage, _text))
        opacity = shape(height, width)
        drawn = blended(frame[place], _surface(frame[place], is_bright=shape is _text), opacity)
        if background is not None:  # by the frame's own change, so that the noise between the two gives nothing away
            added = cv2.subtract(drawn, frame[place], dtype=cv2.CV_16S)[..., ::-1]
            background[(*place, slice(3))] = (background[(*place, slice(3))] + added).clip(0, 255)
        frame[place] = drawn
    return replace(scene, frame=frame, background=background)


def with_flicker(scene: Scene) -> Scene:
    """The moving net of light that waves throw, over a part of the scene or all of it."""
    height, width = scene.frame.shape[:2]
    waves = smooth_noise(height, width, max(round(np.sqrt(height * width) / log_uniform(12, 70)), 3)) - random.uniform(
        0, 1
    )
    strength = (smooth_noise(height, width, 3) + random.uniform(0, 3)).clip(0, 1) * random.uniform(15, 80)
    light = np.exp(-((np.abs(waves) / random.uniform(0.1, 0.5)) ** random.uniform(1, 2))) * strength
    frame = cv2.add(scene.frame, cv2.cvtColor(light, cv2.COLOR_GRAY2BGR), dtype=cv2.CV_8U)
    if scene.background is None:
        return replace(scene, frame=frame)
    unrest = strength * (smooth_noise(height, width, 24) * 0.2 + random.uniform(0, 0.6)).clip(0)
    background = cv2.add(scene.background, cv2.merge([unrest / 6] * 3 + [unrest]), dtype=cv2.CV_8U)
    background[..., 3] = np.minimum(background[..., 3], UNKNOWN - 1)
    return replace(scene, frame=frame, background=background)


def with_marine_snow(scene: Scene) -> Scene:
    """Drifting specks, some out of focus or streaked, as a vehicle's lamps show them."""
    height, width = scene.frame.shape[:2]
    light = np.zeros((height, width), np.uint8)
    streak = np.random.normal(0, random.choice((0, 1, 4)), 2)
    for start in np.random.rand(random.randint(3, 40), 2) * (width, height):
        ends = [point.astype(int).tolist() for point in (start, start + streak)]
        cv2.line(light, ends[0], ends[1], random.randint(20, 140), round(log_uniform(1, 3) ** 1.8), cv2.LINE_AA)
    specks = cv2.GaussianBlur(light, (5, 5), random.uniform(0.5, 1.5))
    return replace(scene, frame=cv2.add(scene.frame, cv2.cvtColor(specks, cv2.COLOR_GRAY2BGR)))


def _surface(patch: np.ndarray, *, is_bright: bool) -> np.ndarray:
    """An object's colours: near the water's own, or painted."""
    tone = np.random.normal(0, 30) + np.random.normal(0, random.choice((6, 6, 40)), 3) + cv2.mean(patch)[:3]
    if is_bright and random.random() < 0.8:
        tone = np.array(random.choice(((255, 255, 255), (255, 255, 255), (0, 0, 0), (0, 255, 255), (0, 255, 0))))
    shading = smooth_noise(len(patch), patch.shape[1], random.randint(2, 14)) * random.uniform(0, 18)
    return cv2.add(cv2.cvtColor(shading, cv2.COLOR_GRAY2BGR), (*tone.tolist(), 0), dtype=cv2.CV_8U)


def _blob(height: int, width: int) -> np.ndarray:
    """(height, width) opacity: a disc with a ragged edge, sharp or soft."""
    radius = np.hypot(*np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]).astype(np.float32)
    edge = np.minimum(0.7 + smooth_noise(height, width, random.randint(3, 6)) * random.uniform(0.1, 0.35), 1)
    return ((edge - radius) * min(height, width) / random.uniform(2, 8)).clip(0, 1)


def _litter(height: int, width: int) -> np.ndarray:
    """A can, a box or a crumpled bag."""
    corners: np.ndarray = np.random.rand(random.randint(4, 8), 2) * (width, height)
    if random.random() < 0.6:
        length = 0.9 * min(height, width)
        sides = (length, length * random.uniform(0.15, 0.6))
        corners = cv2.boxPoints(((width / 2, height / 2), sides, random.uniform(0, 180)))
    return _softened(cv2.fillPoly(np.zeros((height, width), np.uint8), [corners.astype(np.int32)], 255, cv2.LINE_AA))


def _rope(height: int, width: int) -> np.ndarray:
    """A rope, or a pole where it is straight."""
    knots = np.random.rand(random.randint(2, 5), 2) * 0.8 + 0.1
    path = cv2.resize(knots, (2, 32), interpolation=cv2.INTER_CUBIC) * (width, height)
    thickness = round(log_uniform(1, max(min(height, width) / 7, 1)))
    mask = np.zeros((height, width), np.uint8)
    return _softened(cv2.polylines(mask, [path.astype(np.int32)], False, 255, thickness, cv2.LINE_AA))


def _cage(height: int, width: int) -> np.ndarray:
    mesh, bar = random.randint(4, 12), random.randint(1, 2)
    down, across = np.ogrid[:height, :width]
    slant = random.uniform(-0.5, 0.5)
    bars = ((down + slant * across) % mesh < bar) | ((across - slant * down) % mesh < bar)
    return _litter(height, width) * np.maximum(bars, random.uniform(0, 0.7)).astype(np.float32)


def _text(height: int, width: int) -> np.ndarray:
    mask, size = np.zeros((height, width), np.uint8), log_uniform(0.3, 1.1)
    for row in range(1, random.randint(2, 4)):
        words = "".join(random.choices(string.ascii_letters + string.digits * 4 + " :.-/" * 3, k=random.randint(1, 16)))
        cv2.putText(mask, words, (1, round(row * 28 * size)), random.randrange(5), size, 255, random.randint(1, 2))
    return _softened(mask)


def _softened(mask: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(mask.astype(np.float32) / 255, (5, 5), random.uniform(0.3, 1.2))
