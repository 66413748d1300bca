"""A model's boxes on a split, in the dataset's classes."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Sequence

import numpy as np

from uod_plugin.common.classes import match_classes
from uod_plugin.common.errors import UodError
from uod_plugin.common.images import read_image
from uod_plugin.common.progress import watched
from uod_plugin.common.text import quoted
from uod_plugin.data.clips import clips_of
from uod_plugin.data.dataset import Dataset
from uod_plugin.evaluate.truth import Truth
from uod_plugin.infer import Backend, Detections, Detector, ModelInfo, TimedImage
from uod_plugin.infer.detector import Prepared
from uod_plugin.infer.nms import scoring_limit
from uod_plugin.motion.background import UNKNOWN
from uod_plugin.motion.stills import SHORTEST_CLIP

LOWEST_SCORE = 0.001


class _CountingDetector(Detector):
    backgrounds: list[bool]

    def infer(self, prepared: Prepared) -> Detections:
        if self.info.motion:
            self.backgrounds.append(bool(prepared[0].image[0, 0, -1] != UNKNOWN))
        return super().infer(prepared)


def detect_all(
    backend: Backend, truth: Truth, classes: np.ndarray, **options: Any
) -> tuple[list[np.ndarray], list[tuple[int, int]], list[bool]]:
    """Each image's rows of corners from 0 to 1, score and class, its width and height, and if it had a background.

    Each clip goes through the detector as a video. `classes` is from `dataset_classes`, and `options` are `Detector`'s.
    """
    options.setdefault("rect", not backend.info.scored_on_squares)
    limit = scoring_limit(max(map(len, truth.labels)))
    detector = _CountingDetector(backend, conf=LOWEST_SCORE, multi_label=True, max_det=limit, **options)
    detector.backgrounds = []
    place = {image: index for index, image in enumerate(truth.images)}
    clips = [clip for whole in clips_of(truth.images).values() for clip in _as_in_validation(whole)]
    videos = ((TimedImage(read_image(image), place[image]) for image in clip) for clip in clips)
    boxes, sizes = [], []
    for found in sorted(watched(detector.run(*videos), "Detecting", len(place)), key=lambda found: found.frame):
        sizes.append(found.shape[::-1])
        rows = np.column_stack((found.xyxy / np.tile(sizes[-1], 2), found.score, classes[found.class_id]))
        boxes.append(rows[rows[:, 5] >= 0].astype(np.float32))
    return boxes, sizes, detector.backgrounds


def _as_in_validation(clip: list[Path]) -> list[list[Path]]:
    """A short burst is photos."""
    return [clip] if len(clip) >= SHORTEST_CLIP else [[image] for image in clip]


def dataset_classes(model: str, info: ModelInfo, dataset: Dataset) -> np.ndarray:
    """For each of the model's classes, its number in the dataset, or -1."""
    places = match_classes(dataset.names, info.names, by_order=info.single_cls)
    unmatched = [name for name, place in zip(dataset.names, places) if place < 0 or places.count(place) > 1]
    if unmatched:
        raise UodError(
            f"{model}: its classes ({_some(info.names)}) do not match {_some(unmatched)} of {dataset.file}. "
            "Rename them with `uod data import --rename`, or score boxes alone with --single-cls."
        )
    return np.array([places.index(own) if own in places else -1 for own in range(len(info.names))])


def _some(names: Sequence[str]) -> str:
    return ", ".join(map(quoted, names[:8])) + (f" and {len(names) - 8} more" if names[8:] else "")
