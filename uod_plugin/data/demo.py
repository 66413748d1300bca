"""A seeded synthetic underwater dataset, so that training works with no data at hand."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np

from uod_plugin.common.errors import UodError
from uod_plugin.common.files import atomic_folder

NAMES = ("fish", "starfish", "jellyfish")
SIZE = 128
IMAGES = {"train": 320, "val": 64}
FOLDER = "demo-1"  # count up when the drawing changes


def demo_dataset(cache: Path) -> Path:
    """The demo's dataset YAML, drawn under `cache` on first use."""
    file = cache / FOLDER / "uod-demo.yaml"
    if not file.exists():
        try:
            with atomic_folder(file.parent) as draft:
                _write(draft / file.name)
        except (OSError, UodError):
            if not file.exists():  # else another process drew it meanwhile
                raise
    return file


def _write(file: Path) -> None:
    for seed, (split, count) in enumerate(IMAGES.items()):
        rng = np.random.default_rng(seed)
        images, labels = (file.parent / kind / split for kind in ("images", "labels"))
        images.mkdir(parents=True)
        labels.mkdir(parents=True)
        for index in range(count):
            image, boxes = draw_scene(rng, SIZE)
            cv2.imencode(".png", image)[1].tofile(images / f"{split}{index}.png")
            np.savetxt(labels / f"{split}{index}.txt", boxes, fmt="%d %.5f %.5f %.5f %.5f")
    file.write_text(f"train: images/train\nval: images/val\nnames: [{', '.join(NAMES)}]\n")


def draw_scene(rng: np.random.Generator, size: int) -> tuple[np.ndarray, np.ndarray]:
    """A square BGR image, and (n, 5) rows of class, centre x, centre y, width, height, from 0 to 1."""
    water = rng.uniform((110, 100, 15), (170, 160, 60))
    scene = _seabed(rng, size, water)
    taken = np.zeros((size, size), bool)
    boxes = []
    for _ in range(rng.integers(2, 6)):
        kind = int(rng.integers(len(NAMES)))
        radius = rng.uniform(0.1, 0.22) * size
        mask = np.zeros((size, size), np.uint8)
        turn = rng.uniform(0, 2 * np.pi) if NAMES[kind] == "starfish" else rng.uniform(-0.4, 0.4)
        pose = radius * np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
        pose[0] *= rng.choice((-1, 1))
        centre = rng.uniform(radius, size - radius, 2)
        for outline in _outlines(NAMES[kind]):
            cv2.fillPoly(mask, [(outline @ pose + centre).round().astype(np.int32)], 255, cv2.LINE_AA)
        x, y, width, height = cv2.boundingRect(mask)
        if taken[y : y + height, x : x + width].mean() > 0.15:
            continue
        taken[y : y + height, x : x + width] = True
        clarity = mask[..., None] / 255 * rng.uniform(0.6, 0.95)
        scene += clarity * (np.clip(_COLOURS[kind] + rng.normal(0, 25, 3), 0, 255) - scene)
        boxes.append((kind, (x + width / 2) / size, (y + height / 2) / size, width / size, height / size))
    scene = cv2.GaussianBlur(scene, (0, 0), rng.uniform(0.4, 0.9)) + rng.normal(0, 3, scene.shape)
    return scene.clip(0, 255).astype(np.uint8), np.array(boxes)


_COLOURS = np.array([(70, 200, 230), (60, 70, 210), (235, 190, 220)])


def _seabed(rng: np.random.Generator, size: int, water: np.ndarray) -> np.ndarray:
    depth = np.linspace(0, 1, size)[:, None, None]
    coarse, fine = (cv2.resize(rng.normal(size=(n, n)), (size, size), interpolation=cv2.INTER_CUBIC) for n in (5, 40))
    sand = np.clip((depth + 0.06 * coarse[..., None] - rng.uniform(0.5, 0.8)) * 8, 0, 0.6)
    lit = water * (1.2 - 0.6 * depth) + 8 * coarse[..., None]
    return lit + sand * (np.array([110, 140, 130]) + 18 * fine[..., None] - lit)


def _outlines(name: str) -> list[np.ndarray]:
    """Polygons of (x, y) points within the unit circle."""
    angle = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    circle = np.stack((np.cos(angle), np.sin(angle)), 1)
    if name == "fish":
        tail = np.array([(-0.4, 0), (-0.92, -0.35), (-0.8, 0), (-0.92, 0.35)])
        fin = np.array([(0.4, -0.3), (0, -0.55), (-0.15, -0.25)])
        return [circle * (0.75, 0.36) + (0.22, 0), tail, fin]
    if name == "starfish":
        return [circle[::4] * np.tile((1, 0.38), 5)[:, None]]
    tentacles = [np.array([(x - 0.07, -0.2), (x + 0.07, -0.2), (x * 1.1, 0.85)]) for x in (-0.45, -0.15, 0.15, 0.45)]
    return [circle[20:] * (0.65, 0.75) + (0, -0.15), *tentacles]
