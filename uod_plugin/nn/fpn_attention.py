"""The symmetric FPN-Attention neck: section 3.2 of the YOLO-UOD paper.

The paper's prose and its equation 5 disagree on where attention sits on the top-down path. This follows the prose.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Conv

from uod_plugin.nn.cbam import FullCBAM
from uod_plugin.nn.row import Row


class FPNAttention(nn.Module):
    """[F3, F4, F5] at strides 8, 16 and 32, to [P4, P5].

    P5 is `c2` wide. P4 joins three maps at F4's size: F3 brought down, F4 itself and P5 brought up, so it is
    F4's width plus `c2` wide.
    """

    def __init__(self, ch: list[int], c2: int, act: nn.Module | bool = True) -> None:
        super().__init__()
        c3, c4, c5 = ch
        half = c2 // 2
        self.widths = (c4 + 2 * half, c2)
        self.deep = nn.Sequential(FullCBAM(c5), Conv(c5, c2, 3, act=act))
        # A 1×1 commutes with nearest upsampling, and costs a quarter before it.
        self.top_down = nn.Sequential(FullCBAM(c2), Conv(c2, half, 1, act=act), nn.Upsample(scale_factor=2))
        self.bottom_up = nn.Sequential(Conv(c3, c3, 3, 2, act=act), FullCBAM(c3), Conv(c3, half, 1, act=act))

    @classmethod
    def from_row(cls, row: Row, width: int) -> tuple[nn.Module, int]:
        neck = cls(row.three_levels, row.scaled(width), row.activation())
        return neck, neck.widths[0]

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        f3, f4, f5 = features
        p5 = self.deep(f5)
        return [torch.cat((self.bottom_up(f3), f4, self.top_down(p5)), 1), p5]
