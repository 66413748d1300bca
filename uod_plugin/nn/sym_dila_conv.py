"""The symmetric dilated convolution module: section 3.1 of the YOLO-UOD paper."""

from __future__ import annotations

from torch import Tensor, nn
from ultralytics.nn.modules import Conv

from uod_plugin.nn.row import Row


class SymDilaConv(nn.Module):
    """1×1 down, 3×3s with dilation 1, 2 and 3, 1×1 up: (B, c1, H, W) to (B, c2, H, W).

    The receptive field grows 3, 7, 13 with no holes. The paper gives no bottleneck width; `e` is its share of `c2`.
    """

    repeatable = True

    def __init__(self, c1: int, c2: int, e: float = 0.5, act: nn.Module | bool = True) -> None:
        super().__init__()
        hidden = max(round(c2 * e), 1)
        self.down = Conv(c1, hidden, 1, act=act)
        self.dilated = nn.Sequential(*(Conv(hidden, hidden, 3, p=rate, d=rate, act=act) for rate in (1, 2, 3)))
        self.up = Conv(hidden, c2, 1, act=act)

    @classmethod
    def from_row(cls, row: Row, width: int, share: float = 0.5) -> tuple[nn.Module, int]:
        c2 = row.scaled(width)
        return cls(row.width, c2, share, row.activation()), c2

    def forward(self, x: Tensor) -> Tensor:
        return self.up(self.dilated(self.down(x)))
