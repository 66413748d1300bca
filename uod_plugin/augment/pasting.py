"""Animals cut out of one site's frames, by their difference from its background, and pasted into another's."""

from __future__ import annotations

import random
from dataclasses import dataclass
from typing import Iterator, Sequence

import cv2
import numpy as np

from uod_plugin.augment.scene import Scene

SMALLEST_CUT, SMALLEST_PASTE = 24, 10  # long sides, in pixels
MARGIN = 4
FAINTEST = 6  # grey levels from the water, on average; a label on what cannot be seen teaches guessing
MOST_PASTED = 4
# Shares of pasted animals that are only in the background, at one place in both pictures, or at two places.
GHOSTS, RESTING, SLOW = 0.1, 0.03, 0.3


@dataclass(frozen=True)
class Cutout:
    layers: np.ndarray  # (h, w, 4) float32: BGR less the colour of the water behind it, and opacity
    kind: float


def cut_out(scene: Scene) -> Iterator[Cutout]:
    """The animals that stand clear of the frame's edge, of each other and of the background."""
    if scene.background is None:
        return
    height, width = scene.frame.shape[:2]
    for box, kind in zip(scene.xyxy, scene.classes):
        x1, y1, x2, y2 = box.round().astype(int) + np.array([-1, -1, 1, 1]) * MARGIN
        inside = min(x1, y1, width - x2, height - y2) >= 0
        if not inside or (box[2:] - box[:2]).max() < SMALLEST_CUT or _overlapping(box, scene.xyxy) > 1:
            continue
        frame = scene.frame[y1:y2, x1:x2].astype(np.float32)
        behind = scene.background[y1:y2, x1:x2, 2::-1].astype(np.float32)
        outline = _outline(np.linalg.norm(cv2.GaussianBlur(frame - behind, (3, 3), 0), axis=2))
        if outline is not None:
            left, top, across, down = cv2.boundingRect(outline)
            layers = np.dstack([frame - behind.mean((0, 1)), cv2.blur(outline.astype(np.float32), (2, 2))])
            yield Cutout(layers[top : top + down + 1, left : left + across + 1], kind)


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


def with_pasted(scene: Scene, cutouts: Sequence[Sequence[Cutout]], *, disguise: bool) -> Scene:
    """`scene` with a few more animals. `cutouts` are by clip, so that a long clip does not supply them all.

    `disguise` changes their colours and marks, which suits one class and would teach wrong species.
    """
    frame, background = scene.frame.copy(), None if scene.background is None else scene.background.copy()
    xyxy, classes = scene.xyxy, scene.classes
    for _ in range(random.randint(1, MOST_PASTED)):
        cutout = random.choice(random.choice(cutouts))
        layers = _posed(cutout.layers, min(frame.shape[:2]))
        layers = _in_the_distance(_disguised(layers) if disguise else layers)
        height, width = layers.shape[:2]
        left, top = random.randint(0, frame.shape[1] - width), random.randint(0, frame.shape[0] - height)
        box = np.array([left, top, left + width, top + height])
        if _overlapping(box, xyxy) and random.random() < 0.8:
            continue
        if (_shared_areas(box, xyxy) > 0.3 * (xyxy[:, 2:] - xyxy[:, :2]).prod(1)).any():
            continue
        place = np.s_[top : top + height, left : left + width]
        added = (layers[..., :3] + cv2.mean(frame[place])[:3] - frame[place]) * layers[..., 3:]
        role = random.random() if background is not None else 1
        if background is not None and role < GHOSTS + RESTING + SLOW:
            _linger(background, added, left, top, is_resting=GHOSTS <= role < GHOSTS + RESTING)
        if role >= GHOSTS:
            frame[place] = (frame[place] + added).round().clip(0, 255)
            xyxy, classes = np.vstack([xyxy, box]), np.append(classes, cutout.kind)
    return Scene(frame, background, xyxy, classes)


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


def _posed(layers: np.ndarray, room: int) -> np.ndarray:
    """At a random size, build, tilt and heading, trimmed to the animal."""
    height, width = layers.shape[:2]
    longest = min(2 * max(height, width), 0.7 * room)
    zoom = SMALLEST_PASTE * (longest / SMALLEST_PASTE) ** random.random() ** 0.7 / max(height, width)
    size = (
        max(round(width * zoom * random.uniform(0.6, 1.1)), 3),
        max(round(height * zoom * random.uniform(0.6, 1.2)), 3),
    )
    layers = cv2.resize(layers, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR)
    side = min(int(np.hypot(*size)) + 2, room)
    matrix = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), random.gauss(0, 18), 1)
    matrix[:, 2] += (side - np.array(size)) / 2
    layers = cv2.warpAffine(layers, matrix, (side, side))
    left, top, across, down = cv2.boundingRect((layers[..., 3] >= 0.3 * layers[..., 3].max()).astype(np.uint8))
    return layers[top : top + down, left : left + across][:, :: random.choice((1, -1))]


def _disguised(layers: np.ndarray) -> np.ndarray:
    """As another species: a few sites hold only a few kinds of animal."""
    colour, opacity = layers[..., :3], layers[..., 3:]
    own = (colour * opacity).sum((0, 1)) / opacity.sum()
    tone = own if random.random() < 0.5 else np.random.normal(0, 20) + np.random.normal(0, 7, 3)
    colour = (colour - own) * random.uniform(0.4, 1.4) + tone
    if random.random() < 0.3:  # blotches, bars or stripes
        marks = np.random.normal(0, 14, (random.randint(1, 5), random.randint(1, 8)))
        colour = colour + cv2.resize(marks, opacity.shape[1::-1], interpolation=cv2.INTER_CUBIC)[..., None]
    return np.dstack([colour, opacity])


def _in_the_distance(layers: np.ndarray) -> np.ndarray:
    colour, opacity = layers[..., :3], layers[..., 3:].copy()
    contrast = np.abs(colour * opacity).sum() / (3 * opacity.sum())
    colour = colour * max(2 ** random.uniform(-1.2, 0.5), FAINTEST / max(contrast, 1e-3))
    if opacity.shape[1] >= SMALLEST_CUT and random.random() < 0.15:  # it swims behind a root
        start = random.randrange(opacity.shape[1] // 6, opacity.shape[1] // 2)
        opacity[:, start : start + random.randint(2, opacity.shape[1] // 3)] = 0
    layers = np.dstack([colour, opacity])
    if min(layers.shape[:2]) >= SMALLEST_PASTE and random.random() < 0.5:
        layers[..., 3] = cv2.GaussianBlur(layers[..., 3], (0, 0), random.uniform(0.5, 1.5))
    return layers


def _shared_areas(box: np.ndarray, xyxy: np.ndarray) -> np.ndarray:
    return (np.minimum(box[2:], xyxy[:, 2:]) - np.maximum(box[:2], xyxy[:, :2])).clip(0).prod(1)


def _overlapping(box: np.ndarray, xyxy: np.ndarray) -> int:
    return int(np.count_nonzero(_shared_areas(box, xyxy)))
