"""The neck and head of RetinaNet (Lin et al. 2017, Focal Loss for Dense Object Detection, section 4)."""

from __future__ import annotations

import math
from typing import Any, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from uod_plugin.nn.anchor_detect import AnchorDetect
from uod_plugin.nn.row import Row

MAX_LOG_SCALE = 4.0
"""A box's side is at most e⁴, or 55, times its prior's, which keeps the largest within FP16."""


class RetinaFPN(nn.Module):
    """[C3, C4, C5] to [P3, P4, P5, P6, P7], each `width` wide. P6 comes from C5."""

    def __init__(self, ch: Sequence[int], width: int) -> None:
        super().__init__()
        self.widths = [width] * 5
        self.lateral = nn.ModuleList(nn.Conv2d(c1, width, 1) for c1 in ch)
        self.smooth = nn.ModuleList(nn.Conv2d(width, width, 3, 1, 1) for _ in ch)
        self.p6, self.p7 = nn.Conv2d(ch[-1], width, 3, 2, 1), nn.Conv2d(width, width, 3, 2, 1)
        for name, parameter in self.named_parameters():
            nn.init.zeros_(parameter) if name.endswith("bias") else nn.init.kaiming_uniform_(parameter, a=1)

    @classmethod
    def from_row(cls, row: Row, width: int) -> tuple[nn.Module, int]:
        neck = cls(row.three_levels, row.scaled(width))
        return neck, neck.widths[0]

    def forward(self, x: list[Tensor]) -> list[Tensor]:
        maps = [lateral(feature) for lateral, feature in zip(self.lateral, x)]
        for level in (1, 0):
            maps[level] = maps[level] + interpolate(maps[level + 1], scale_factor=2.0)
        p6 = self.p6(x[-1])
        return [*(smooth(m) for smooth, m in zip(self.smooth, maps)), p6, self.p7(p6.relu())]


class ConvReLU(nn.Module):
    """A tower's 3×3. It has no normalisation, whose statistics would differ between the levels that share it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(width, width, 3, 1, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(x).relu()


class RetinaDetect(AnchorDetect):
    """The five maps of a `RetinaFPN` to detections, through a box tower and a class tower that all levels share.

    There is no objectness. A cell has 9 priors, 3 shapes at 3 sizes, from `size` pixels at P3. In training it returns
    {"raw": [(B, 9, 4 + nc, H, W) a level], "feats": P3 to P5}; at inference, what `AnchorDetect` does.
    """

    def __init__(self, width: int, nc: int, size: float = 32) -> None:
        nn.Module.__init__(self)  # AnchorDetect's own would build a branch for each level
        if size < 4:
            raise ValueError(f"the smallest anchor must be at least 4 px, not {size}")
        self.nc, self.nl, self.na, self.no, self.reg_max = nc, 5, 9, 4 + nc, 1
        self.stride = torch.zeros(3)
        self.fixed_priors = [_priors(size * 2**level) for level in range(self.nl)]
        self.register_buffer("priors", torch.tensor(self.fixed_priors).view(self.nl, self.na, 2))
        # Nested so that the output convolution is at index 2, as in `AnchorDetect`.
        self.cv2 = nn.ModuleList(
            nn.Sequential(
                ConvReLU(width),
                nn.Sequential(*(ConvReLU(width) for _ in range(3))),
                nn.Conv2d(width, self.na * outputs, 3, 1, 1),
            )
            for outputs in (4, nc)
        )
        for name, parameter in self.named_parameters():
            nn.init.zeros_(parameter) if name.endswith("bias") else nn.init.normal_(parameter, std=0.01)

    @classmethod
    def from_row(cls, row: Row, nc: int, size: float = 32) -> tuple[nn.Module, int]:  # type: ignore[override]
        if not isinstance(row.source, RetinaFPN):
            raise ValueError("it reads from a RetinaFPN")
        return cls(row.width, nc, size), 1

    def build_loss(self, *settings: Any) -> Any:
        from uod_plugin.loss.retina_loss import RetinaLoss

        return RetinaLoss(self, *settings)

    def forward(self, x: list[Tensor]) -> Any:
        raw = [
            torch.cat([tower(m).reshape(m.shape[0], self.na, -1, m.shape[2], m.shape[3]) for tower in self.cv2], 2)
            for m in x
        ]
        # Ultralytics rounds imgsz to the strides of "feats". P6 and P7 take any size, so 416 px need not become 512.
        outputs = {"raw": raw, "feats": x[:3]}
        if self.training:
            return outputs
        detections = torch.cat([self._detections(values, level) for level, values in enumerate(raw)], 2)
        return detections if self.export else (detections, outputs)

    def prior_boxes(self, like: Tensor, level: int) -> tuple[Tensor, Tensor]:
        """In pixels, the (1, 2, 1, H·W) centres and (1, 2, 9, 1) sizes of the priors of a (…, H, W) map."""
        cells, sizes = self.grid(like, level)
        return cells * (self.stride.tolist()[0] * 2**level), sizes

    def _detections(self, logits: Tensor, level: int) -> Tensor:
        """(B, 9, 4 + nc, H, W) to (B, 4 + nc, 9·H·W)."""
        batch = logits.shape[0]
        centres, sizes = self.prior_boxes(logits, level)
        xy, wh, classes = logits.reshape(batch, self.na, self.no, -1).transpose(1, 2).split((2, 2, self.nc), 1)
        xy, wh = xy * sizes + centres, wh.clamp(max=MAX_LOG_SCALE).exp() * sizes
        box = (xy - wh / 2, xy + wh / 2) if self.xyxy else (xy, wh)
        return torch.cat((*box, classes.sigmoid()), 1).reshape(batch, self.no, -1)

    def bias_init(self) -> None:
        """Start every score at 0.01, or the background would swamp the first steps."""
        self.cv2[1][-1].bias.data.fill_(-math.log(99))


def _priors(size: float) -> list[float]:
    """[w, h, w, h, …] in even pixels, which a checkpoint's FP16 holds exactly."""
    sides = [int(size * 2 ** (step / 3)) for step in range(3)]
    shapes = [(side / ratio**0.5, side * ratio**0.5) for ratio in (0.5, 1, 2) for side in sides]
    return [2.0 * round(length / 2) for shape in shapes for length in shape]
