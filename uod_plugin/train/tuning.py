"""`model.tune()` for our models and options."""

from __future__ import annotations

import copy
from typing import Any, Mapping

from ultralytics.engine.tuner import Tuner

from uod_plugin.common.errors import UodError
from uod_plugin.integration.options import DEFAULTS
from uod_plugin.train.pretrained import start_from
from uod_plugin.train.trainer import NOT_WITH_CROPS, uses_crops

IDLE_WITH_CROPS = ("hsv_h", "hsv_s", "hsv_v", "translate", "mosaic", "close_mosaic")


class UodTuner(Tuner):
    """A trial is a stock command on a checkpoint, with every argument spelt out. Our options go in its recipe."""

    args: Any
    space: dict[str, tuple[float, ...]]

    def __init__(self, yolo: Any, arguments: Mapping[str, Any], options: Mapping[str, Any]) -> None:
        for name in DEFAULTS.keys() & (arguments.get("space") or {}):
            raise UodError(f"tune() cannot search {name}; compare its values with the grid of `uod study`")
        model = copy.deepcopy(yolo.model)
        model.yaml["recipe"] = {**(model.yaml.get("recipe") or {}), **options}
        if not yolo.ckpt and arguments.get("pretrained", True) is True:
            start_from(model, None, True)  # a trial on a checkpoint would not fetch a backbone's weights
        super().__init__({**yolo.overrides, **arguments, "mode": "train"}, yolo.callbacks, model=model)
        if not arguments.get("space"):
            left_out = (*NOT_WITH_CROPS, *IDLE_WITH_CROPS) if uses_crops({**DEFAULTS, **model.yaml, **options}) else ()
            self.space = {name: self._widened(name) for name in self.space if name not in left_out}

    def _widened(self, name: str) -> tuple[float, ...]:
        """Ultralytics' range, stretched to hold the starting value, which it would otherwise clip."""
        (low, high, *gain), start = self.space[name], getattr(self.args, name)
        if not isinstance(start, (int, float)):
            return self.space[name]
        ceiling = 1.0 if start <= 1 else 2 * start  # a share stays a share
        return (min(low, start), high if start <= high else min(2 * start, ceiling), *gain)
