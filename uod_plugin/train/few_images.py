"""Training a trained YOLO-UOD2 further on a few images, where its recipe's rate would undo what it knows."""

from __future__ import annotations

from typing import Any

from torch import nn

from uod_plugin.nn import LightDetect

FEW_IMAGES = 300
LOW_RATE = 0.0003
KEPT_STATISTICS = "kept_statistics"
"""In the model's YAML dict, for a resume: whether the run leaves the batch norms' statistics as they are."""


def carries_on(model: Any, weights: Any) -> bool:
    """Whether `model` is the trained YOLO-UOD2 `weights` again, with as many classes and input channels."""
    ours, theirs = ({name: w.shape for name, w in one.named_parameters()} if one else {} for one in (model, weights))
    return isinstance(model.model[-1], LightDetect) and ours == theirs


def keep_statistics(network: nn.Module) -> None:
    """A few images of one site would replace the statistics of every other. `train()` undoes this."""
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.eval()
