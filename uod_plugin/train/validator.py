"""Validation for our models and options."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
from torch.utils.data import DataLoader
from ultralytics.models.yolo.detect import DetectionValidator
from ultralytics.utils import LOGGER
from ultralytics.utils.metrics import Metric

from uod_plugin.common.classes import match_classes
from uod_plugin.common.errors import UodError
from uod_plugin.infer.nms import Nms, scoring_limit
from uod_plugin.integration.ownership import has_our_layers
from uod_plugin.models import motion, restoration
from uod_plugin.models.export_cache import WORTH_EXPORTING
from uod_plugin.models.info import info_of
from uod_plugin.models.torch_backend import for_inference, hand_to_onnx, suppressed
from uod_plugin.motion.background import CHANNELS
from uod_plugin.motion.stills import backgrounds_note
from uod_plugin.train.loading import ValLoading
from uod_plugin.train.restoring import network_of, restore_dataset


class UodValidator(ValLoading):
    uod_options: ClassVar[dict[str, Any]] = {}
    data: dict[str, Any]
    is_alone = may_export = suppress_parts = has_told_backgrounds = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.metrics.box = HonestMetric()

    def __call__(self, trainer: Any = None, model: Any = None, **kwargs: Any) -> Any:
        self.is_alone = self.is_alone or self.dataloader is None  # a trainer brings its own, which already restores
        if self.is_alone:
            self.info = info_of(model)._replace(min_imgsz=self.uod_options.get("min_imgsz"))
            self.restore = restoration.requested(self.uod_options, model)
            self.motion = motion.requested(self.uod_options, model)
            self.may_export = has_our_layers(getattr(model, "yaml", {}))
        if self.is_alone or trainer:
            self.suppress_parts = info_of(network_of(trainer.ema.ema) if trainer else model).suppress_parts
        return super().__call__(trainer, model, **kwargs)

    def get_model(self, *args: Any, **kwargs: Any) -> Any:
        model = super().get_model(*args, **kwargs)
        return for_inference(model) if self.is_alone else model

    def get_dataloader(self, *args: Any, **kwargs: Any) -> Any:
        loader = super().get_dataloader(*args, **kwargs)
        dataset = loader.dataset
        if len(set(getattr(dataset, "canvases", ()))) < 2:
            return loader
        batches = dataset.batches_of_one_shape()
        kept = {name: getattr(loader, name) for name in ("num_workers", "collate_fn", "multiprocessing_context")}
        return DataLoader(dataset, batch_sampler=batches, **kept)

    def build_dataset(self, img_path: str, mode: str = "val", batch: int | None = None) -> Any:
        size = -(-int(np.max(self.args.imgsz)) // self.stride) * self.stride
        if not isinstance(self.args.imgsz, list):
            self.args.imgsz = size
        dataset = super().build_dataset(img_path, mode, batch)
        restore_dataset(dataset, restoration.fixed(self.restore, size))
        self._match_classes(dataset)
        self.data = {**self.data, "names": self.names, "nc": len(self.names)}
        if self.motion:
            self.data["channels"] = CHANNELS  # for the warm-up
        return dataset

    def _match_classes(self, dataset: Any) -> None:
        """Turn the dataset's class numbers into the model's, by name: in the labels, and in `classes`."""
        places = match_classes(self.data["names"].values(), self.names.values())
        wanted = range(len(places)) if self.args.classes is None else np.ravel(self.args.classes)
        unmatched = [name for index, name in self.data["names"].items() if index in wanted and places[index] < 0]
        if unmatched and not self.args.single_cls:
            raise UodError(
                f"{self.args.data}: the classes {unmatched} do not match the model's, {list(self.names.values())}. "
                "Rename them, leave them out with classes=, or score boxes alone with single_cls=True."
            )
        if self.args.classes is not None:  # Ultralytics also drops the boxes of other classes
            self.args.classes = None if unmatched else [place for index, place in enumerate(places) if index in wanted]
        if not self.args.single_cls:
            for label in dataset.labels:
                label["cls"] = np.array(places, np.float32)[label["cls"].astype(int)]

    def init_metrics(self, model: Any) -> None:
        dataset = self.dataloader.dataset
        # A trainer has filled in Ultralytics' default by now.
        if self.args.max_det is None or (self.training and self.args.max_det == scoring_limit(0)):
            self.args.max_det = scoring_limit(
                max((len(one["cls"]) for one in getattr(dataset, "labels", ())), default=0)
            )
        if self.may_export and len(dataset) >= WORTH_EXPORTING:
            hand_to_onnx(model, self.args, self.args.batch)
        super().init_metrics(model)
        self.backgrounds: list[bool] = []

    def preprocess(self, batch: dict[str, Any]) -> dict[str, Any]:
        batch = super().preprocess(batch)
        if getattr(self.dataloader.dataset, "motion", None) and not (self.training and self.has_told_backgrounds):
            self.backgrounds += motion.with_background(batch["img"])
        return batch

    def postprocess(self, preds: Any) -> Any:
        """With the suppression that prediction has, which can also drop a box on part of an animal."""
        given, agnostic = self.args, self.args.single_cls or self.args.agnostic_nms
        nms = Nms(given.conf, given.iou, self.suppress_parts, given.max_det, agnostic, multi_label=True)
        return super().postprocess(suppressed(preds, nms))

    def print_results(self) -> None:
        super().print_results()
        if self.backgrounds:
            LOGGER.info(backgrounds_note(self.backgrounds))
            self.has_told_backgrounds = True
        if not self.training and not self.args.single_cls:
            for index, name in self.names.items():
                if not self.metrics.nt_per_class[index]:
                    LOGGER.info(f"{name:>22}     absent from the labels, and left out of the mean")


def adopted(validator: DetectionValidator) -> UodValidator:
    """`validator`, which may be of a user's own class, with ours on top."""
    if not isinstance(validator, UodValidator):
        own = type(validator)
        validator.__class__ = UodValidator if own is DetectionValidator else type(own.__name__, (UodValidator, own), {})
        validator.metrics.box = HonestMetric()
    return validator


class HonestMetric(Metric):
    """A class with no labels has no AP."""

    @property
    def maps(self) -> np.ndarray:
        maps = np.full(self.nc, np.nan)
        maps[self.ap_class_index] = self.ap
        return maps
