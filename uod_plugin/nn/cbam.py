"""CBAM (Woo et al. 2018), as in equations 7 and 8 of the YOLO-UOD paper.

Ultralytics' own `CBAM` has neither the max branch nor the MLP in its channel attention, hence the name here.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn

from uod_plugin.nn.row import Row


class ChannelAttention(nn.Module):
    """Scale each channel by σ(MLP(mean) + MLP(max)), with one shared MLP."""

    def __init__(self, channels: int, reduction: int = 16) -> None:
        super().__init__()
        hidden = max(channels // reduction, 4)
        self.mlp = nn.Sequential(
            nn.Conv2d(channels, hidden, 1, bias=False), nn.ReLU(), nn.Conv2d(hidden, channels, 1, bias=False)
        )

    def forward(self, x: Tensor) -> Tensor:
        # Not adaptive pooling: its max form has no deterministic CUDA backward.
        pooled = torch.cat((x.mean((2, 3), keepdim=True), x.amax((2, 3), keepdim=True)), 2)
        of_mean, of_max = self.mlp(pooled).split(1, 2)  # in one pass: at this size, each call costs more than its sums
        return x * (of_mean + of_max).sigmoid()


class SpatialAttention(nn.Module):
    """Scale each position by σ(convolution of the mean and the max over channels)."""

    def __init__(self, kernel: int = 7) -> None:
        super().__init__()
        if kernel < 1 or kernel % 2 != 1:
            raise ValueError(f"the spatial kernel must be an odd number, not {kernel}")
        self.conv = nn.Conv2d(2, 1, kernel, padding=kernel // 2, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.conv(torch.cat((x.mean(1, keepdim=True), x.amax(1, keepdim=True)), 1)).sigmoid()


class FullCBAM(nn.Module):
    """Channel attention, then spatial attention. The shape is kept."""

    repeatable = True

    def __init__(self, channels: int, reduction: int = 16, kernel: int = 7) -> None:
        super().__init__()
        self.channel = ChannelAttention(channels, reduction)
        self.spatial = SpatialAttention(kernel)

    @classmethod
    def from_row(cls, row: Row, reduction: int = 16, kernel: int = 7) -> tuple[nn.Module, int]:
        return cls(row.width, reduction, kernel), row.width

    def forward(self, x: Tensor) -> Tensor:
        return self.spatial(self.channel(x))
