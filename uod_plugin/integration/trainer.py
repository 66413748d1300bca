"""The steps of Ultralytics' training that neither a subclass nor a callback reaches."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Callable

import torch
from ultralytics.engine import trainer as engine
from ultralytics.engine import validator

from uod_plugin.common.files import atomic_file
from uod_plugin.integration.privacy import go_private
from uod_plugin.integration.seams import diverted
from uod_plugin.nn import depthwise
from uod_plugin.train.data_yaml import load_data
from uod_plugin.train.trainer import UodTrainer


class DivertedTrainer(UodTrainer):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        go_private()  # a DDP worker starts here
        super().__init__(*args, **kwargs)

    def _do_train(self) -> None:
        diversions: list[tuple[Any, str, Callable[..., Any]]] = [
            (engine, "autocast", self._autocast),  # stock refuses bfloat16 on a CPU
            (validator, "check_det_dataset", load_data),  # in the final validation
        ]
        if self.device.type == "cpu" and self.world_size > 1:  # Ultralytics takes any process of a group to have a GPU
            diversions += [
                (validator, "get_torch_device_backend", lambda *_: SimpleNamespace(current_device=lambda: 0)),
                (validator, "AutoBackend", lambda stock, **kwargs: stock(**{**kwargs, "device": self.device})),
            ]
        with ExitStack() as stack:
            for diversion in diversions:
                stack.enter_context(diverted(*diversion))
            super()._do_train()

    def _setup_train(self) -> None:
        if self.device.type != "cpu" or self.world_size < 2:
            return super()._setup_train()
        with diverted(torch.nn.parallel, "DistributedDataParallel", _ddp_on_cpu):
            return super()._setup_train()

    def final_eval(self) -> None:
        with diverted(torch, "save", self._save):  # Ultralytics strips each checkpoint's optimiser in place
            super().final_eval()

    def _autocast(self, stock: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if not self.bfloat16:
            return stock(*args, **kwargs)
        stack = ExitStack()
        stack.enter_context(diverted(torch.nn.functional, "conv2d", depthwise.conv2d))
        stack.enter_context(torch.autocast("cpu", dtype=torch.bfloat16))
        return stack

    def _save(self, stock: Callable[..., None], value: Any, file: Any, *args: Any, **kwargs: Any) -> None:
        if file not in (self.last, self.best):
            return stock(value, file, *args, **kwargs)
        with atomic_file(Path(file)) as draft:
            return stock(value, draft, *args, **kwargs)


def _ddp_on_cpu(stock: Callable[..., Any], model: Any, **kwargs: Any) -> Any:
    return stock(model, **{**kwargs, "device_ids": None})
