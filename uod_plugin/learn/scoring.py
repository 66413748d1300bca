"""A network's figures on the frames that were held out."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Sequence

import numpy as np
import torch

from uod_plugin.augment.scene import IGNORED, Scene, shared_areas
from uod_plugin.evaluate.detecting import LOWEST_SCORE
from uod_plugin.evaluate.matching import areas, box_iou, match_all
from uod_plugin.evaluate.metrics import Row, score
from uod_plugin.evaluate.truth import Truth
from uod_plugin.infer import Detector
from uod_plugin.infer.nms import scoring_limit
from uod_plugin.models.torch_backend import TorchBackend
from uod_plugin.motion.background import stacked


@dataclass(frozen=True)
class Figures:
    """Boxes count whatever their class, so that a model which knows no species compares with one that does."""

    map50: float
    animals: int
    found: int  # at the model's threshold, as are the false boxes
    false_boxes: int
    by_class: float | None  # mAP50 over the classes, if there are several and the model has them

    def is_no_worse_than(self, other: Figures) -> bool:
        return self.map50 >= other.map50 and (self.by_class or 0) >= (other.by_class or 0)


def figures_of(network: Any, scenes: Sequence[Scene], names: Sequence[str]) -> Figures:
    backend = TorchBackend(Path("the model"), copy.deepcopy(network), threads=torch.get_num_threads())
    info, limit = backend.info, scoring_limit(max(len(scene.xyxy) for scene in scenes))
    alike, apart = (
        Detector(backend, conf=LOWEST_SCORE, max_det=limit, agnostic=agnostic, multi_label=not agnostic)
        for agnostic in (True, False)
    )
    has_classes = len(names) > 1 and info.names == tuple(names)
    labels: list[np.ndarray] = []
    animals: list[np.ndarray] = []
    species: list[np.ndarray] = []
    for scene in scenes:
        letterbox = info.letterbox(scene.frame)
        letterbox.image = stacked(scene.frame, scene.background) if info.motion else scene.frame
        output = backend(letterbox.tensor())
        labels.append(np.column_stack([scene.xyxy, scene.classes])[scene.classes != IGNORED])
        for detector, rows in [(alike, animals), (apart, species)][: 1 + has_classes]:
            rows.append(_not_ignored(detector.decode((letterbox, 0, 0.0), output).rows, scene))
    row = _row(["animal"], _as_one_class(labels), _as_one_class(animals), info.threshold())
    by_class = _row(names, labels, species, info.threshold()).metrics["map50"].value if has_classes else None
    counts = row.counts
    return Figures(row.metrics["map50"].value or 0.0, counts.labels, counts.found, counts.false_boxes, by_class)


def _not_ignored(rows: np.ndarray, scene: Scene) -> np.ndarray:
    """Less the boxes that lie mostly in an ignored region, unless they are on a labelled animal."""
    ignored, inside = scene.classes == IGNORED, np.zeros(len(rows), bool)
    for region in scene.xyxy[ignored]:
        inside |= shared_areas(region, rows[:, :4]) > areas(rows) / 2
    return rows[~inside | (box_iou(rows[:, :4], scene.xyxy[~ignored]) >= 0.5).any(1)]


def _as_one_class(tables: Sequence[np.ndarray]) -> list[np.ndarray]:
    return [np.column_stack([rows[:, :-1], np.zeros(len(rows))]) for rows in tables]


def _row(names: Sequence[str], labels: Sequence[np.ndarray], boxes: Sequence[np.ndarray], conf: float) -> Row:
    return score(Truth(names, (), labels, [""] * len(labels)), match_all(labels, boxes), conf, resamples=0).row()
