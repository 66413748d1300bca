"""How a trainer of ours finds its data and builds its datasets."""

from __future__ import annotations

from typing import Any

from ultralytics.engine import trainer as engine
from ultralytics.models.yolo.detect import DetectionTrainer

from uod_plugin.common.errors import UodError
from uod_plugin.train.data_yaml import load_data
from uod_plugin.train.dataset import build_dataset


class Loading(DetectionTrainer):
    """For a trainer that has `dataset_options`.

    These methods replace Ultralytics' and do not call them. So a user's own trainer goes above this class, where
    its calls of `super()` arrive here.
    """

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
