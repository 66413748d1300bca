"""The class of a checkpoint that was trained on restored pictures."""

from __future__ import annotations

from typing import Any

from torch import Tensor
from ultralytics.nn.tasks import DetectionModel


class RestoringModel(DetectionModel):
    """Restores its own input, as `yaml["restore"]` says, unless its caller has.

    So the model is right wherever it ends up: in an exported graph, in a user's own loop, or with the plugin off.
    Our data loaders and predictor restore before they pad, and say so with `input_is_restored`.
    """

    input_is_restored = False

    def predict(self, x: Tensor, *args: Any, **kwargs: Any) -> Any:
        if not self.input_is_restored:
            x = restore_batch(x, self.yaml["restore"])
        return super().predict(x, *args, **kwargs)


def restore_batch(images: Tensor, record: dict[str, Any]) -> Tensor:
    """Restore a letterboxed (B, 3, H, W) RGB batch from 0 to 1."""
    from uod_plugin.nn.restoration import RestorationLayer
    from uod_plugin.restore import parse_restoration

    restoration = parse_restoration(record, max(images.shape[2:]))
    return RestorationLayer(restoration).to(images)(images) if restoration else images
