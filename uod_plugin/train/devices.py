"""Where and how precisely a run trains: fast CPU arithmetic, and several CPU processes."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any

import torch
from torch import distributed
from ultralytics.engine import trainer as engine
from ultralytics.models.yolo.detect import DetectionTrainer
from ultralytics.utils import DEFAULT_CFG, LOCAL_RANK, LOGGER, RANK, WORLD_SIZE

from uod_plugin.common.errors import UodError
from uod_plugin.common.memory import memory_reused
from uod_plugin.integration.ownership import has_our_layers
from uod_plugin.train import cpu


class DeviceTuning(DetectionTrainer):
    """`device=cpu,cpu` trains in two processes over gloo, through the launcher that several GPUs use."""

    bfloat16 = False

    def __init__(self, cfg: Any = DEFAULT_CFG, overrides: Any = None, _callbacks: Any = None) -> None:
        overrides = dict(overrides or {})
        devices = engine.parse_device(overrides.get("device")).split(",")
        if set(devices) == {"cpu"}:
            overrides["device"] = "cpu"
        super().__init__(cfg, overrides, _callbacks)
        processes = WORLD_SIZE if RANK > -1 else len(devices)
        if self.device.type == "cpu" and processes > 1:
            self.world_size, self.ddp = processes, LOCAL_RANK == -1

    def _setup_ddp(self) -> None:
        if self.device.type == "cpu":
            distributed.init_process_group("gloo", rank=RANK, world_size=self.world_size)
        else:
            super()._setup_ddp()

    def _do_train(self) -> None:
        with ExitStack() as self._while_training:
            super()._do_train()

    def setup_model(self) -> Any:
        checkpoint = super().setup_model()
        if self.device.type == "cpu":
            self._tune_cpu()
        return checkpoint

    def _tune_cpu(self) -> None:
        asked = self.args.amp == "bf16"
        if asked and not cpu.has_bfloat16():
            raise UodError("amp=bf16: this CPU has no bfloat16 instructions; leave amp out")
        # A stock network keeps stock arithmetic, so that a run with one of our options compares with one without.
        if asked or has_our_layers(getattr(self.model, "yaml", {})):
            cpu.use_all_cores(max(self.world_size, 1))
            self._while_training.enter_context(memory_reused())
            self.bfloat16 = self.args.amp not in (False, "fp32") and cpu.has_bfloat16()
            if self.args.channels_last is not False:
                self.model.to(memory_format=torch.channels_last)
                self.args.channels_last = None  # or Ultralytics warns that it ignores it
            precision = "bfloat16" if self.bfloat16 else "FP32"
            LOGGER.info(f"CPU training in {precision}, threads: {torch.get_num_threads()}")
