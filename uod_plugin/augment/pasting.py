"""Animals pasted into other scenes: a few strays, a school, or a clump such as gathers at a bait."""

from __future__ import annotations

import random
from dataclasses import replace
from typing import Iterator, Sequence

import cv2
import numpy as np

from uod_plugin.augment.cutouts import SMALLEST_CUT, Cutout
from uod_plugin.augment.scene import Scene, log_uniform, shared_areas

SMALLEST_PASTE = 12  # long side, in pixels
MARGIN = 0.03  # of a pasted animal's size, on each side: people leave about this much in the boxes that they draw
FAINTEST = 7  # grey levels from the water, on average; a label on what cannot be seen teaches guessing
AGAINST_A_BACKGROUND = 0.65  # of that contrast is enough, and teaches a model to trust what moves
SCHOOLS, CLUMPS = 0.12, 0.15  # shares of scenes; the others get strays
MOST_STRAYS, MOST_IN_A_SCHOOL, MOST_IN_A_CLUMP = 4, 30, 10
MOST_HIDDEN = 0.3  # of a box's area by later animals, which is about half of the animal in it
# Shares of pasted animals that are only in the background, at one place in both images, or at two places.
GHOSTS, RESTING, SLOW = 0.1, 0.04, 0.3

Groups = Sequence[Sequence[Cutout]]


def with_pasted(scene: Scene, cutouts: Groups, *, disguise: bool) -> Scene:
    """`scene` with more animals. `cutouts` are by clip or photo, so that a long clip does not supply them all.

    `disguise` changes their colours and marks, which suits one class and would teach wrong species.
    """
    frame, background = scene.frame.copy(), None if scene.background is None else scene.background.copy()
    xyxy, classes, hidden = scene.xyxy, scene.classes, np.zeros(len(scene.xyxy))
    room = np.array(frame.shape[1::-1])
    light = np.array(cv2.mean(frame)[:3]) if disguise else None
    for layers, class_id, centre in _arrivals(cutouts, room, light, 1 if background is None else AGAINST_A_BACKGROUND):
        size = np.array(layers.shape[1::-1])
        if size.min() < 2 or (size > room).any():
            continue
        left, top = (centre - size / 2).clip(0, room - size).astype(int)
        box = np.array([left, top, left + size[0], top + size[1]])
        covered = hidden + _hidden_by(layers[..., 3], box, xyxy)
        if (covered > MOST_HIDDEN).any():
            continue
        place = np.s_[top : box[3], left : box[2]]
        water = np.array(cv2.mean(scene.frame[place])[:3], np.float32)
        added = (layers[..., :3] + water - frame[place]) * layers[..., 3:]
        role = random.random() if background is not None else 1
        if background is not None and role < GHOSTS + RESTING + SLOW:
            _linger(background, added, left, top, is_resting=GHOSTS <= role < GHOSTS + RESTING)
        if role >= GHOSTS:
            frame[place] = cv2.add(frame[place], added, dtype=cv2.CV_8U)
            drawn = (box + np.outer((-1, 1), 0.5 + MARGIN * size).ravel()).clip(0, np.tile(room, 2))
            xyxy, classes, hidden = np.vstack([xyxy, drawn]), np.append(classes, class_id), np.append(covered, 0)
    return replace(scene, frame=frame, background=background, xyxy=xyxy, classes=classes)


def _arrivals(
    cutouts: Groups, room: np.ndarray, water: np.ndarray | None, visibility: float
) -> Iterator[tuple[np.ndarray, float, np.ndarray]]:
    """Each animal's layers, class and centre, the farthest first. With the colour of `water`, they are disguised."""

    def one(length: float) -> Cutout:
        cutout = random.choice(random.choice(cutouts))
        layers = _resized(cutout.layers, min(length, 2 * max(cutout.layers.shape[:2])))
        layers = layers if water is None else _disguised(layers, water)
        return replace(cutout, layers=_in_the_distance(layers, visibility))

    kind, middle, longest = random.random(), np.random.rand(2) * room, max(0.6 * room.min(), SMALLEST_PASTE)
    if kind < SCHOOLS:
        length, heading, facing = log_uniform(SMALLEST_PASTE, 60), random.gauss(0, 20), random.choice((1, -1))
        fish, reach = one(length), length * random.uniform(1.2, 4)
        for zoom in np.sort(np.random.uniform(0.6, 1.1, random.randint(5, MOST_IN_A_SCHOOL))):
            layers = _posed(fish.layers, zoom, heading + random.gauss(0, 10))[:, ::facing]
            yield layers, fish.class_id, middle + np.random.normal(0, reach, 2)
    elif kind < SCHOOLS + CLUMPS:
        length = log_uniform(min(40, longest), longest)
        kinds = [one(length) for _ in range(3)]
        for zoom in np.sort(np.random.uniform(0.6, 1.1, random.randint(3, MOST_IN_A_CLUMP))):
            fish = random.choice(kinds)
            layers = _posed(fish.layers, zoom, random.gauss(0, 35))[:, :: random.choice((1, -1))]
            yield layers, fish.class_id, middle + np.random.normal(0, (0.55 * length, 0.35 * length))
    else:
        for _ in range(random.randint(1, MOST_STRAYS)):
            fish = one(log_uniform(SMALLEST_PASTE, longest))
            layers = _posed(fish.layers, 1, random.gauss(0, 20))[:, :: random.choice((1, -1))]
            yield layers, fish.class_id, np.random.rand(2) * room


def _hidden_by(opacity: np.ndarray, box: np.ndarray, xyxy: np.ndarray) -> np.ndarray:
    """The share of each of `xyxy` that an animal in `box` would cover."""
    shares = np.zeros(len(xyxy))
    for index in np.flatnonzero(shared_areas(box, xyxy)):
        x1, y1, x2, y2 = (xyxy[index] - np.tile(box[:2], 2)).clip(0).astype(int)
        shares[index] = opacity[y1:y2, x1:x2].sum() / (xyxy[index, 2:] - xyxy[index, :2]).prod()
    return shares


def _linger(background: np.ndarray, added: np.ndarray, left: int, top: int, *, is_resting: bool) -> None:
    """An animal that stayed near here for much of the window is in the median, blurred, and in the spread."""
    height, width = added.shape[:2]
    if not is_resting:
        left = np.clip(left + round(random.gauss(0, 0.6) * width), 0, background.shape[1] - width)
        top = np.clip(top + round(random.gauss(0, 0.4) * height), 0, background.shape[0] - height)
    stayed = cv2.GaussianBlur(added, (0, 0), random.uniform(0.5, 2))
    unrest = np.abs(added - stayed if is_resting else stayed).mean(2) * random.uniform(0.3, 1.3)
    stayed *= 1 if is_resting else np.clip(random.uniform(-0.5, 1.5), 0, 1)
    behind = background[top : top + height, left : left + width]
    behind[:] = (behind + np.dstack([stayed[..., ::-1], unrest])).round().clip(0, 254)


def _resized(layers: np.ndarray, length: float) -> np.ndarray:
    zoom = length / max(layers.shape[:2])
    size = [max(round(side * zoom * random.uniform(0.8, 1.2)), 3) for side in layers.shape[1::-1]]
    while layers.shape[1] > 2 * size[0] and layers.shape[0] > 2 * size[1]:  # much faster than INTER_AREA in one step
        layers = cv2.resize(layers, (layers.shape[1] // 2, layers.shape[0] // 2))
    return cv2.resize(layers, size)


def _posed(layers: np.ndarray, zoom: float, tilt: float) -> np.ndarray:
    """Turned a little towards the camera, tilted by so many degrees, shaded, and trimmed to the animal."""
    size = np.array(layers.shape[1::-1])
    linear = cv2.getRotationMatrix2D((0, 0), tilt, zoom)[:, :2] * (random.uniform(0.6, 1.1), 1)
    shape = (np.abs(linear) @ size).astype(int) + 3
    layers = cv2.warpAffine(layers, np.column_stack([linear, (shape - linear @ size) / 2]), shape.tolist())
    left, top, across, down = cv2.boundingRect((layers[..., 3] >= 0.3 * layers[..., 3].max()).astype(np.uint8))
    shade = random.uniform(0.75, 1.25)
    return layers[top : top + down, left : left + across] * np.array([shade, shade, shade, 1], np.float32)


def _disguised(layers: np.ndarray, water: np.ndarray) -> np.ndarray:
    """As another species, in this water's light: a few sites hold only a few kinds of animal."""
    colour, opacity = layers[..., :3], layers[..., 3:]
    own = (colour * opacity).sum((0, 1)) / max(opacity.sum(), 1e-3)
    tone = own if random.random() < 0.5 else np.random.normal(-8, 25) + np.random.normal(0, 7, 3)
    colour = (colour - own) * random.uniform(0.4, 1.4) + np.float32(tone)
    if random.random() < 0.2:  # blotches, bars or stripes
        marks = np.random.normal(0, 14, (random.randint(1, 5), random.randint(1, 8))).astype(np.float32)
        colour = colour + cv2.resize(marks, opacity.shape[1::-1], interpolation=cv2.INTER_CUBIC)[..., None]
    if random.random() < 0.75:  # water that has lost its red shows none on a fish
        saturation = random.uniform(0.1, 0.7)
        light = (water + 5) / (water.max() + 5)
        colour = cv2.transform(colour, light[:, None] * (saturation * np.eye(3) + (1 - saturation) / 3))
    return np.dstack([colour, opacity])


def _in_the_distance(layers: np.ndarray, visibility: float) -> np.ndarray:
    colour, opacity = layers[..., :3], layers[..., 3:].copy()
    contrast = np.abs(colour * opacity).sum() / max(3 * opacity.sum(), 1e-3)
    colour = colour * np.float32(visibility * max(2 ** random.uniform(-1.2, 0.6), FAINTEST / max(contrast, 1e-3)))
    if opacity.shape[1] >= SMALLEST_CUT and random.random() < 0.1:  # it swims behind a root
        start = random.randrange(opacity.shape[1] // 6, opacity.shape[1] // 2)
        opacity[:, start : start + random.randint(2, opacity.shape[1] // 4)] = 0
    layers = np.dstack([colour, opacity])
    if min(layers.shape[:2]) >= SMALLEST_PASTE and random.random() < 0.6:
        layers = cv2.GaussianBlur(layers, (0, 0), random.uniform(0.5, 1.3))
    return layers
