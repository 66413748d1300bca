"""A light backbone on every pixel, and a strong one on the frame at half size."""

from __future__ import annotations

from typing import Any, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from ultralytics.nn.modules import Conv

from uod_plugin.nn.row import Row
from uod_plugin.nn.timm_backbone import TimmBackbone


class TwoViews(nn.Module):
    """A (B, c1, H, W) batch to the maps of `detail`, of which the coarsest ones are amended by those of `overview`.

    Small and moving animals need the pixels, and telling a fish from a rock needs the knowledge. The overview costs a
    quarter of what it would at full size. It sees colour alone and is never trained, so it keeps what it knows.
    """

    def __init__(self, detail: TimmBackbone, overview: TimmBackbone, act: nn.Module) -> None:
        super().__init__()
        strides = [backbone.network.feature_info.reduction() for backbone in (detail, overview)]
        if strides[0][-len(strides[1]) :] != [2 * stride for stride in strides[1]]:
            raise ValueError(f"the overview's strides, {strides[1]}, must be half of the last ones of {strides[0]}")
        self.detail, self.overview, self.widths = detail, overview, detail.widths
        pairs = zip(self.widths[-len(overview.widths) :], overview.widths)
        self.joins = nn.ModuleList(Join(width, other, act) for width, other in pairs)

    @classmethod
    def from_row(cls, row: Row, detail: Sequence[Any], overview: Sequence[Any]) -> tuple[nn.Module, int]:
        backbone = cls(TimmBackbone(row.width, *detail), TimmBackbone(3, *overview), row.activation())
        return backbone, backbone.widths[0]

    def train(self, mode: bool = True) -> TwoViews:
        super().train(mode)
        self.overview.eval()  # or its batch norms, if it has any, would learn
        return self

    def forward(self, x: Tensor) -> list[Tensor]:
        with torch.no_grad():
            colour = x[:, :3] if self.detail.c1 >= 3 else x[:, :1].expand(-1, 3, -1, -1)
            seen = self.overview(F.avg_pool2d(colour, 2))
        levels = self.detail(x)
        return levels[: -len(seen)] + [join(*maps) for join, *maps in zip(self.joins, levels[-len(seen) :], seen)]


class Join(nn.Module):
    """It adds nothing at first, so a trained model can be given an overview and lose none of its score."""

    def __init__(self, width: int, other: int, act: nn.Module) -> None:
        super().__init__()
        self.narrow = Conv(other, width, act=False)
        last = Conv(width, width, act=False)
        nn.init.zeros_(last.bn.weight)
        self.mix = nn.Sequential(Conv(2 * width, width, act=act), Conv(width, width, 3, act=act), last)

    def forward(self, level: Tensor, seen: Tensor) -> Tensor:
        return level + self.mix(torch.cat([level, self.narrow(seen)], 1))
