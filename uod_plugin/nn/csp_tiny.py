"""The cross-stage partial block of YOLOv4-tiny (Wang et al. 2021, Scaled-YOLOv4)."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Conv

from uod_plugin.nn.row import Row


class CSPTiny(nn.Module):
    """(B, c1, H, W) to (B, c2, H, W): a 3×3's output joined with a mix of two more 3×3s on half of its channels.

    The second half of the output's channels is that mix, which a neck takes as its feature map (`CSPRoute`).
    The stage's max pool is a row of its own in the YAML.
    """

    repeatable = True

    def __init__(self, c1: int, c2: int, act: nn.Module | bool = True) -> None:
        super().__init__()
        self.quarter = c2 // 4
        self.cv1 = Conv(c1, 2 * self.quarter, 3, act=act)
        self.cv2 = Conv(self.quarter, self.quarter, 3, act=act)
        self.cv3 = Conv(self.quarter, self.quarter, 3, act=act)
        self.mix = Conv(2 * self.quarter, 2 * self.quarter, 1, act=act)

    @classmethod
    def from_row(cls, row: Row, width: int) -> tuple[nn.Module, int]:
        c2 = row.scaled(width)
        return cls(row.width, c2, row.activation()), c2

    def forward(self, x: Tensor) -> Tensor:
        whole = self.cv1(x)
        first = self.cv2(_channels_from(whole, self.quarter))
        return torch.cat((whole, self.mix(torch.cat((self.cv3(first), first), 1))), 1)


class CSPRoute(nn.Module):
    """The second half of the channels: of a `CSPTiny`, its 1×1's output."""

    def __init__(self, c1: int) -> None:
        super().__init__()
        self.start = c1 // 2

    @classmethod
    def from_row(cls, row: Row) -> tuple[nn.Module, int]:
        return cls(row.width), row.width - row.width // 2

    def forward(self, x: Tensor) -> Tensor:
        return _channels_from(x, self.start)


def _channels_from(x: Tensor, start: int) -> Tensor:
    if x.requires_grad and not x.is_contiguous():
        # A slice's gradient is contiguous in the order of its axes. Mixing layouts costs a tenth of a training step.
        return x.permute(0, 2, 3, 1)[..., start:].permute(0, 3, 1, 2)
    return x[:, start:]
