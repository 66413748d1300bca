"""What Ultralytics' optimisation lacks: Muon, a step schedule, a backbone's own rate, a long average of weights."""

from __future__ import annotations

from typing import Any

import torch
from ultralytics.models.yolo.detect import DetectionTrainer
from ultralytics.utils import LOGGER

from uod_plugin.integration.options import is_muon
from uod_plugin.train.muon import Muon


class Optimising(DetectionTrainer):
    """For a trainer that has `options` and `network`."""

    def _setup_scheduler(self) -> None:
        steps, gamma = self.options["lr_steps"], self.options["lr_gamma"]
        if not steps:
            return super()._setup_scheduler()
        self.lf = lambda epoch: gamma ** sum(epoch >= step for step in steps)
        self.scheduler = torch.optim.lr_scheduler.LambdaLR(self.optimizer, self.lf)
        return None

    def optimizer_step(self) -> None:
        share = self.options["averaging"]
        if share and self.ema:  # here, because a resume makes a new average
            # Ultralytics' own average spans about a seventeenth of the steps so far.
            self.ema.decay = lambda steps: max(1 - 1 / (share * steps), 0.0)
        super().optimizer_step()

    def build_optimizer(self, model: Any, name: str = "auto", *args: Any, **kwargs: Any) -> Any:
        share = self.options["backbone_lr"]
        optimizer = super().build_optimizer(model, "AdamW" if is_muon(name) else name, *args, **kwargs)
        if is_muon(name) and type(optimizer) is torch.optim.AdamW:  # a user's trainer may have built its own
            optimizer = Muon([{**group, "fused": None} for group in optimizer.param_groups])
            LOGGER.info("optimizer=Muon: it takes the filters, and leaves the other weights to that AdamW")
        if share == 1:
            return optimizer
        # Not the first convolution, which has the most to learn: with motion=True, four new channels.
        _, *weights = self.network.model[: len(self.network.yaml["backbone"])].parameters()
        slow = set(map(id, weights))
        for group in list(optimizer.param_groups):
            taken = [weight for weight in group["params"] if id(weight) in slow]
            group["params"] = [weight for weight in group["params"] if id(weight) not in slow]
            optimizer.add_param_group({**group, "params": taken, "lr": group["lr"] * share})
        return optimizer
