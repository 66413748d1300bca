"""Sheets of a model's worst misses and most confident false boxes."""

from __future__ import annotations

import warnings
from collections import Counter
from pathlib import Path
from typing import Mapping, Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from uod_plugin.common.images import read_image
from uod_plugin.data.plots import shortened
from uod_plugin.evaluate.matching import Matches, areas
from uod_plugin.evaluate.truth import Truth
from uod_plugin.restore.arrays import shrunk

_TILES, _COLUMNS = 12, 4
_TILE_INCHES, _TILE_PIXELS = 4.5, 640
_FOUND, _MISSED, _FALSE = "#00e5ff", "#ffe000", "#ff2d95"


def worst_misses(truth: Truth, matches: Sequence[Matches], conf: float) -> dict[int, str]:
    """Images and their captions: the most labels missed, then the largest."""
    badness, captions = {}, {}
    for image, (labels, one) in enumerate(zip(truth.labels, matches)):
        missed = labels[one.missed(conf)]
        if len(missed):
            badness[image] = (len(missed), areas(missed).max())
            captions[image] = f"{len(missed)} of {len(labels)} missed"
    return {image: captions[image] for image in _worst(badness, truth.clips)}


def worst_false_boxes(truth: Truth, matches: Sequence[Matches], conf: float) -> dict[int, str]:
    """Images and their captions: the highest score of a false box."""
    false = {image: one.boxes[one.false(conf), 4] for image, one in enumerate(matches)}
    badness = {image: (scores[0], len(scores)) for image, scores in false.items() if len(scores)}
    return {i: f"{len(false[i])} false, scoring up to {false[i][0]:.2f}" for i in _worst(badness, truth.clips)}


def draw_gallery(folder: Path, model: str, truth: Truth, matches: Sequence[Matches], conf: float) -> None:
    """Write misses.jpg and false-boxes.jpg. A sheet with nothing to show says so."""
    names = truth.image_names()
    legend = {"label, found": _FOUND, "label, missed": _MISSED, "false box": _FALSE}
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for mistake, choose in (("misses", worst_misses), ("false boxes", worst_false_boxes)):
            captions = choose(truth, matches, conf)
            images = [shrunk(read_image(truth.images[image]), _TILE_PIXELS)[..., ::-1] for image in captions]
            rows = -(-len(captions) // _COLUMNS)
            tall = min(max((pixels.shape[0] / pixels.shape[1] for pixels in images), default=0), 1)
            height = 0.6 + rows * (_TILE_INCHES * tall + 0.45)
            figure = Figure((_COLUMNS * _TILE_INCHES, height))
            figure.subplots_adjust(0.005, 0.05 / height, 0.995, 1 - min(0.9 / height, 0.5), 0.02, 0.11 / (tall or 1))
            title = (
                f"{shortened(model, 80)}: {'the worst' if captions else 'no'} {mistake} at a score of {conf:g} or more"
            )
            figure.text(0.005, 1 - 0.3 / height, title, size=13)
            figure.legend(handles=[Patch(color=colour, label=text) for text, colour in legend.items()], ncol=3)
            for tile, ((image, caption), pixels) in enumerate(zip(captions.items(), images), 1):
                axes = figure.add_subplot(rows, _COLUMNS, tile)
                axes.set_title(f"{shortened(names[image], 56)}\n{caption}", size=9)
                _draw(axes, pixels, truth.labels[image], matches[image], truth.classes, conf)
            figure.savefig(folder / f"{mistake.replace(' ', '-')}.jpg", dpi=100, pil_kwargs={"quality": 90})


def _worst(badness: Mapping[int, tuple[float, float]], clips: Sequence[str]) -> list[int]:
    """Clips take turns, or else one fish would fill the sheet."""
    turns = {}
    seen: Counter[str] = Counter()
    for image in sorted(badness, key=badness.__getitem__, reverse=True):
        seen[clips[image]] += 1
        turns[image] = seen[clips[image]]
    return sorted(turns, key=turns.__getitem__)[:_TILES]


def _draw(axes: Axes, pixels: np.ndarray, labels: np.ndarray, one: Matches, names: Sequence[str], conf: float) -> None:
    axes.imshow(pixels, extent=(0, 1, 1, 0), aspect=pixels.shape[0] / pixels.shape[1])
    axes.set_axis_off()
    missed, false = one.missed(conf), one.boxes[one.false(conf)]
    for rows, colour in ((labels[~missed], _FOUND), (labels[missed], _MISSED), (false, _FALSE)):
        for left, top, right, bottom in rows[:, :4]:
            axes.add_patch(Rectangle((left, top), right - left, bottom - top, fill=False, color=colour, linewidth=1.1))
    # Only a few are named: a shoal's names would hide it.
    largest = labels[missed][np.argsort(-areas(labels[missed]))[:3]]
    tags = [(row[0], row[3], shortened(names[int(row[4])], 20), _MISSED) for row in largest]
    tags += [(row[0], row[1], f"{shortened(names[int(row[5])], 20)} {row[4]:.2f}", _FALSE) for row in false[2::-1]]
    for x, y, text, colour in tags:
        side = "top" if y < 0.06 or (colour == _MISSED and y < 0.94) else "bottom"
        backing = {"facecolor": "black", "alpha": 0.7, "pad": 1, "linewidth": 0}
        axes.text(min(x, 0.85), y, text, color=colour, size=8, va=side, bbox=backing, clip_on=True)
