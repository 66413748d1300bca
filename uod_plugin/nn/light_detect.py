"""An anchor-free head that is cheap enough for a level at stride 4."""

from __future__ import annotations

import math
from typing import Any, Sequence

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Detect

from uod_plugin.nn.light_fpn import separable
from uod_plugin.nn.row import Row

PRIOR = 0.01  # of a cell holding an animal, at the start
MAX_LOG_DISTANCE = 6.0  # 400 cells: at stride 32, FP16 still holds the box


class LightDetect(Detect):
    """Ultralytics' `Detect`, with its decoding, but one separable convolution for boxes and classes.

    Distances to a box's sides are predicted as logarithms, so that any level reaches any size in few steps.
    """

    calibration: tuple[float, ...] = (3.0, -0.4)
    """Slope and offset for the logits, unless the model's YAML has its own. Focal loss learns about the cube root of
    the odds, so empty water would score 0.25; this turns a score back into the chance that its box is right.

    A third number is the side of a speck, in input pixels. A smaller box's score shrinks with its area, since so few
    pixels cannot tell an animal from marine snow.
    """

    can_ignore_regions = True  # its loss takes the batch's `negatives`
    scored_on_rectangles = True  # the papers' networks are scored on squares

    def __init__(self, c1: Sequence[int], nc: int, act: nn.Module) -> None:
        super().__init__(nc, reg_max=1, ch=c1)
        # Ultralytics looks for each branch's first convolution at [0], and INT8 spares the one at [2].
        self.cv2: Any = nn.ModuleList(nn.Sequential(*separable(c, 3, act), nn.Conv2d(c, 4, 1)) for c in c1)
        self.cv3: Any = nn.ModuleList(nn.Sequential(nn.Identity(), nn.Identity(), nn.Conv2d(c, nc, 1)) for c in c1)

    @classmethod
    def from_row(cls, row: Row, nc: int) -> tuple[nn.Module, int]:
        return cls(row.levels, nc, row.activation()), 1

    def build_loss(self, *settings: Any) -> Any:
        from uod_plugin.loss.centre_loss import CentreLoss

        return CentreLoss(self, *settings)

    def forward_head(self, x: list[Tensor], **_branches: Any) -> dict[str, Any]:
        boxes, scores = [], []
        for level, (depthwise, pointwise, box), (_, _, score) in zip(x, self.cv2, self.cv3):
            shared = pointwise(depthwise(level))
            boxes.append(box(shared).flatten(2))
            scores.append(score(shared).flatten(2))
        distances = torch.cat(boxes, 2).clamp(max=MAX_LOG_DISTANCE).exp()
        return {"boxes": distances, "scores": torch.cat(scores, 2), "feats": x}

    def _inference(self, x: dict[str, Any]) -> Tensor:
        slope, offset, *speck = self.calibration
        decoded = super()._inference({**x, "scores": x["scores"] * slope + offset})
        if not speck:
            return decoded
        distances = x["boxes"] * (self.strides / speck[0])
        area = (distances[:, 0:1] + distances[:, 2:3]) * (distances[:, 1:2] + distances[:, 3:4])
        return torch.cat([decoded[:, :4], decoded[:, 4:] * area.clamp(max=1)], 1)

    def bias_init(self) -> None:
        for (_, _, box), (_, _, score) in zip(self.cv2, self.cv3):
            nn.init.constant_(box.bias, 0.7)  # boxes start four cells wide
            box.weight.data *= 0.1
            nn.init.constant_(score.bias, math.log(PRIOR / self.nc))
