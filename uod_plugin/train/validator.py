"""Validation for our models and options."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Callable, ClassVar

import numpy as np
from ultralytics.engine import validator as engine
from ultralytics.models.yolo.detect import DetectionValidator
from ultralytics.utils import LOGGER
from ultralytics.utils.metrics import Metric

from uod_plugin.common.classes import match_classes
from uod_plugin.common.errors import UodError
from uod_plugin.integration.ownership import head_name
from uod_plugin.integration.seams import diverted
from uod_plugin.integration.suppression import no_time_limit
from uod_plugin.models import motion, restoration
from uod_plugin.models.motion import Motion
from uod_plugin.motion.background import CHANNELS
from uod_plugin.train.clip_dataset import ClipDataset
from uod_plugin.train.data_yaml import load_data, our_datasets
from uod_plugin.train.restoring import restore_dataset


class UodValidator(DetectionValidator):
    uod_options: ClassVar[dict[str, Any]] = {}
    data: dict[str, Any]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.metrics.box = HonestMetric()

    def __call__(self, trainer: Any = None, model: Any = None, **kwargs: Any) -> Any:
        if self.dataloader is None:  # a trainer brings its own, which already restores
            self.restore = restoration.requested(self.uod_options, model)
            self.motion, self.head = motion.requested(self.uod_options, model), head_name(model)
        with diverted(engine, "check_det_dataset", load_data), diverted(engine, "AutoBackend", _backend):
            return super().__call__(trainer, model, **kwargs)

    def build_dataset(self, img_path: str, mode: str = "val", batch: int | None = None) -> Any:
        size = -(-int(np.max(self.args.imgsz)) // self.stride) * self.stride
        if not isinstance(self.args.imgsz, list):
            self.args.imgsz = size
        with our_datasets(**scoring_set(self.motion, self.head)):
            dataset = super().build_dataset(img_path, mode, batch)
        restore_dataset(dataset, restoration.fixed(self.restore, size))
        if not self.args.single_cls:
            model_class = self._classes_by_name()
            for label in dataset.labels:
                label["cls"] = model_class[label["cls"].astype(int)]
        self.data = {**self.data, "names": self.names, "nc": len(self.names)}
        if self.motion:
            self.data["channels"] = CHANNELS  # for the warm-up
        return dataset

    def _classes_by_name(self) -> np.ndarray:
        """The model's index for each class of the dataset."""
        places = match_classes(self.data["names"].values(), self.names.values())
        wanted = range(len(places)) if self.args.classes is None else np.ravel(self.args.classes)
        unmatched = [name for index, name in self.data["names"].items() if index in wanted and places[index] < 0]
        if unmatched:
            raise UodError(
                f"{self.args.data}: the classes {unmatched} do not match the model's, {list(self.names.values())}. "
                "Rename them, leave them out with classes=, or score boxes alone with single_cls=True."
            )
        return np.array(places, dtype=np.float32)

    def init_metrics(self, model: Any) -> None:
        super().init_metrics(model)
        self.image_root = os.path.commonpath([os.path.dirname(file) for file in self.dataloader.dataset.im_files])

    def postprocess(self, preds: Any) -> Any:
        with no_time_limit():
            return super().postprocess(preds)

    def _prepare_batch(self, si: int, batch: dict[str, Any]) -> dict[str, Any]:
        self.metrics.box.image = Path(batch["im_file"][si]).relative_to(self.image_root).as_posix()
        return super()._prepare_batch(si, batch)

    def print_results(self) -> None:
        super().print_results()
        if not self.training and not self.args.single_cls:
            for index, name in self.names.items():
                if not self.metrics.nt_per_class[index]:
                    LOGGER.info(f"{name:>22}     absent from the labels, and left out of the mean")


def scoring_set(moving: Motion | None, head: str) -> dict[str, Any]:
    """Arguments for `our_datasets`. Ultralytics pads more in validation than in prediction; our newer models do not."""
    if moving:
        return {"kind": ClipDataset, "look_ahead": moving.look_ahead, "pad": 0.0}
    return {"pad": 0.0} if head == "LightDetect" else {}


def adopted(validator: DetectionValidator) -> UodValidator:
    """`validator`, which may be of a user's own class, with ours on top."""
    if not isinstance(validator, UodValidator):
        own = type(validator)
        validator.__class__ = UodValidator if own is DetectionValidator else type(own.__name__, (UodValidator, own), {})
        validator.metrics.box = HonestMetric()
    return validator


def _backend(stock: Callable[..., Any], **arguments: Any) -> Any:
    backend = stock(**arguments)
    restoration.mark_input(backend.model, restored=True)
    return backend


class HonestMetric(Metric):
    """A class with no labels has no AP, and `day/0001.jpg` is not `night/0001.jpg`."""

    image = ""

    @property
    def maps(self) -> np.ndarray:
        maps = np.full(self.nc, np.nan)
        maps[self.ap_class_index] = self.ap
        return maps

    def update_image_metrics(self, tp: np.ndarray, target_cls: np.ndarray, pred_cls: np.ndarray, im_name: str) -> None:
        super().update_image_metrics(tp, target_cls, pred_cls, self.image or im_name)
