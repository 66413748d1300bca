"""How our trainer and validator find their data and build their datasets.

These methods replace Ultralytics' and do not call them. So a user's own class goes above these classes, where its
calls of `super()` arrive here.
"""

from __future__ import annotations

from typing import Any

from ultralytics.engine import trainer as engine
from ultralytics.models.yolo.detect import DetectionTrainer, DetectionValidator

from uod_plugin.common.errors import UodError
from uod_plugin.train.data_yaml import load_data
from uod_plugin.train.dataset import build_dataset
from uod_plugin.train.scoring_dataset import scoring_set


class Loading(DetectionTrainer):
    """For a trainer that has `dataset_options`."""

    def get_dataset(self) -> dict[str, Any]:
        data = load_data(engine.check_det_dataset, self.args.data, self.args.split)
        if "train" not in data:
            raise UodError(f"{self.args.data}: has no 'train' split")
        self.args.data = data["yaml_file"]
        return {**data, "names": {0: "item"}, "nc": 1} if self.args.single_cls else data

    def build_dataset(self, img_path: str, mode: str = "train", batch: int | None = None) -> Any:
        stride = max(int(engine.unwrap_model(self.model).stride.max()), 32)
        own = {"rect": mode == "val" or self.args.rect, **self.dataset_options(mode)}
        return build_dataset(self.args, self.data, img_path, mode, batch_size=batch, stride=stride, **own)


class ValLoading(DetectionValidator):
    """For a validator that has `info` and `motion`."""

    def build_dataset(self, img_path: str, mode: str = "val", batch: int | None = None) -> Any:
        own = scoring_set(self.info, self.motion, self.args.rect)
        return build_dataset(self.args, self.data, img_path, mode, batch_size=batch, stride=self.stride, **own)
