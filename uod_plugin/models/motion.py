"""Whether a run gives its model backgrounds, and the model that can take them."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterable, Mapping, Sequence

import numpy as np
from ultralytics.nn.tasks import DetectionModel
from ultralytics.utils import LOGGER
from ultralytics.utils.patches import imread

from uod_plugin.common.errors import UodError
from uod_plugin.common.images import fitted
from uod_plugin.infer.letterbox import resized
from uod_plugin.integration.options import restores
from uod_plugin.integration.ownership import FORMAT, FORMAT_KEY
from uod_plugin.models.info import info_of
from uod_plugin.motion.background import CHANNELS, LOOK_AHEAD, STEP, Sample
from uod_plugin.nn import MotionModel

MOST_PAIRS = 300  # of frames that are compared, in search of a fixed camera


@dataclass(frozen=True)
class Motion:
    """For a model with a background input. `look_ahead` is in frames, and None where every frame is a photo."""

    look_ahead: int | None


class LoopNote:
    """Says once how to give a video, when images that are predicted one by one turn out to show one view."""

    def __init__(self) -> None:
        self._last: Sample | None = None
        self._is_said = False

    def see(self, image: np.ndarray) -> None:
        if self._is_said or image.dtype != np.uint8:
            return
        last, self._last = self._last, Sample(image)
        if last and last.same_view(self._last):
            self._is_said = True
            LOGGER.warning(
                "each image given to model(image) is a photo with no background, so fewer animals are found. For "
                "video, call model.predict('dive.mp4', stream=True), or model.track(frame, persist=True) in a loop."
            )


def with_background(batch: Any) -> list[bool]:
    """For each input of a (B, 7, H, W) tensor from 0 to 1, whether it has one. Without, its spread is 1."""
    return (batch[:, -1].amax((1, 2)) < 0.998).tolist()


def requested(options: Mapping[str, Any], model: Any) -> Motion | None:
    """What the caller must give `model`, or None for plain images."""
    if not info_of(model).motion:
        if options.get("motion"):
            name = model if isinstance(model, (str, Path)) else getattr(model, "pt_path", None) or "the model"
            raise UodError(f"{name}: has no background input, so it cannot use motion=True; train with motion=True")
        return None
    refuse_restoration(options.get("restore"))
    return Motion(options.get("look_ahead", LOOK_AHEAD) if options.get("motion", True) else None)


def refuse_restoration(restore: Any) -> None:
    if restores(restore):
        raise UodError("restore= cannot be used with a motion model; `uod restore` can restore the footage first")


def record(model: DetectionModel) -> None:
    """Make a network that was built for `CHANNELS` a motion model."""
    if type(model) is not DetectionModel:
        raise UodError(f"motion=True cannot be recorded in a {type(model).__name__}")
    model.yaml.update({"motion": True, FORMAT_KEY: FORMAT})
    model.__class__ = MotionModel


def rebuild(yolo: Any) -> None:
    """Give the untrained network of a YAML its background input."""
    plain = yolo.model
    refuse_restoration(plain.yaml.get("restore"))
    yolo.model = DetectionModel(copy.deepcopy(plain.yaml), ch=CHANNELS, verbose=False)
    yolo.model.args, yolo.model.task = plain.args, plain.task
    record(yolo.model)


def has_a_fixed_view(clips: Iterable[Sequence[Path]], imgsz: int) -> bool:
    """Whether the camera ever keeps still. Names alone do not tell: photos may be numbered, and an ROV moves."""
    pairs = [pair for clip in clips for pair in zip(clip[::STEP], clip[STEP::STEP])]
    for pair in pairs[:: len(pairs) // MOST_PAIRS + 1]:
        images = (image for image in map(imread, map(str, pair)) if image is not None)
        samples = [Sample(resized(image, fitted(image.shape, imgsz))) for image in images]
        if len(samples) == 2 and samples[0].same_view(samples[1]):
            return True
    return False
