"""The class of a checkpoint that was trained on restored images."""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch import Tensor
from ultralytics.nn.tasks import DetectionModel

from uod_plugin.nn.restoration import RestorationLayer
from uod_plugin.restore import Restoration


class RestoringModel(DetectionModel):
    """Restores its own input, as `yaml["restore"]` says, unless its caller has.

    So the model is right wherever it ends up: in an exported graph, in a user's own loop, or with the plugin off.
    Our data loaders and predictor restore on the CPU, and say so with `input_is_restored`.
    """

    input_is_restored = False

    def predict(self, x: Tensor, *args: Any, **kwargs: Any) -> Any:
        if not self.input_is_restored:
            x = restore_batch(x, Restoration(**self.yaml["restore"]))
        return super().predict(x, *args, **kwargs)


def restore_batch(images: Tensor, restoration: Restoration) -> Tensor:
    """Restore a letterboxed (B, 3, H, W) RGB batch from 0 to 1."""
    return _layer(restoration, images.device, images.dtype)(images)


@functools.lru_cache(maxsize=16)
def _layer(restoration: Restoration, device: torch.device, dtype: torch.dtype) -> RestorationLayer:
    """Not a part of the model, so that checkpoints hold the parameters alone, and no kernel rounded to FP16."""
    with torch.inference_mode(False):
        return RestorationLayer(restoration).to(device, dtype)
