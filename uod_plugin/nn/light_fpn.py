"""A top-down feature pyramid (Lin et al. 2017) of separable convolutions, which sums levels and does not join them."""

from __future__ import annotations

from typing import Sequence

from torch import Tensor, nn
from torch.nn import functional as F
from ultralytics.nn.modules import Conv

from uod_plugin.nn.row import Row


class LightFPN(nn.Module):
    """Feature maps of widths `c1`, finest first and each half the size of the last, to maps of `widths`."""

    def __init__(self, c1: Sequence[int], widths: Sequence[int], act: nn.Module) -> None:
        super().__init__()
        if len(c1) != len(widths):
            raise ValueError(f"it reads from {len(c1)} layers, and has {len(widths)} widths")
        self.widths = list(widths)
        self.lateral = nn.ModuleList(Conv(c, width, act=False) for c, width in zip(c1, widths))
        self.narrow = nn.ModuleList(Conv(above, width, act=False) for width, above in zip(widths, widths[1:]))
        # The finest level has most of the cells, so it gets the smaller kernel.
        self.mix = nn.ModuleList(separable(width, 5 if level else 3, act) for level, width in enumerate(widths))

    @classmethod
    def from_row(cls, row: Row, widths: Sequence[int]) -> tuple[nn.Module, int]:
        neck = cls(row.levels, list(map(row.scaled, widths)), row.activation())
        return neck, neck.widths[0]

    def forward(self, x: Sequence[Tensor]) -> list[Tensor]:
        levels = [self.mix[-1](self.lateral[-1](x[-1]))]
        for level in reversed(range(len(x) - 1)):
            above = F.interpolate(self.narrow[level](levels[0]), scale_factor=2.0)
            levels.insert(0, self.mix[level](self.lateral[level](x[level]) + above))
        return levels


def separable(width: int, kernel: int, act: nn.Module) -> nn.Sequential:
    return nn.Sequential(Conv(width, width, kernel, g=width, act=act), Conv(width, width, act=act))
