"""The class of a checkpoint that was trained with `motion=True`."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from ultralytics.nn.tasks import DetectionModel

NOISE = 24 / 255  # a difference of this, where the scene is steady, is halfway to the greatest


class MotionModel(DetectionModel):
    """Takes (B, 7, H, W) from 0 to 1: the frame's RGB, the background's, and the background's spread.

    A plain (B, 3, H, W) batch is taken as photos, which have no background.
    """

    def predict(self, x: Tensor, *args: Any, **kwargs: Any) -> Any:
        return super().predict(motion_features(x), *args, **kwargs)


def motion_features(x: Tensor) -> Tensor:
    """The frame, its difference from the background, and the spread.

    The difference is measured against the spread, so weed that always waves counts for little. Both are squashed,
    because a fish may differ from the water by 3 grey levels or by 100.
    """
    if x.shape[1] == 3:
        return torch.cat([x, torch.zeros_like(x), torch.full_like(x[:, :1], 1 / (1 + NOISE))], 1)
    frame, background, spread = x.split([3, 3, 1], 1)
    difference, unrest = frame - background, spread + NOISE
    return torch.cat([frame, difference / (difference.abs() + unrest), spread / unrest], 1)
