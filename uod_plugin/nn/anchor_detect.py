"""An anchor-based YOLO head: a box, an objectness and class scores for each prior in each cell."""

from __future__ import annotations

import math
from types import SimpleNamespace
from typing import Any, Callable, Sequence

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Conv, Detect
from ultralytics.utils import LOGGER

from uod_plugin.nn.row import Row

MAX_SCALE = 4.0
"""A box's side is at most this many times its prior's."""


def decode(xy: Tensor, wh: Tensor, cells: Tensor, priors: Tensor, stride: Tensor | float) -> tuple[Tensor, Tensor]:
    """Centres and sizes in pixels, from sigmoid outputs, cell indices and priors in pixels; all broadcast.

    This is the bounded coding of Scaled-YOLOv4. Unlike exp() it cannot overflow in FP16, and a cell reaches
    half a cell past its edges.
    """
    return xy * (2 * stride) + (cells - 0.5) * stride, wh * wh * (MAX_SCALE * priors)


def cell_indices(like: Tensor, kind: Tensor) -> Tensor:
    """The (1, 2, 1, H·W) columns and rows of a (…, H, W) map, of the type and device of `kind`."""
    height, width = like.shape[-2:]
    # `type_as`, because a trace would fix a `device=` for good.
    rows = torch.arange(height).type_as(kind).view(-1, 1).expand(height, width)
    columns = torch.arange(width).type_as(kind).view(1, -1).expand(height, width)
    return torch.stack((columns, rows)).reshape(1, 2, 1, -1)


class NoConv(nn.Identity):
    """Takes the place of the 3×3 in a bare head, where Ultralytics looks up the width of the head's input."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    @property
    def conv(self) -> SimpleNamespace:
        return SimpleNamespace(in_channels=self.width)


class AnchorDetect(Detect):
    """Feature maps, finest first, to detections.

    In training it returns {"raw": [(B, na, 5 + nc, H, W) logits a level], "feats": its input}. At inference it
    returns (B, 4 + nc, N) as stock heads do, scored objectness × class, with N ordered by level, prior, row, column.

    `anchors` is a count a level, for training to fit, or fixed [w, h, w, h, …] pixel lists, one a level.
    `widths` are those of each level's 3×3. A `bare` head, as YOLOv5's, has only the 1×1.
    """

    cv2: Any
    priors: Tensor  # (levels, na, 2) in pixels; `anchors` is taken by Detect

    def __init__(
        self,
        ch: Sequence[int],
        nc: int,
        anchors: int | Sequence[Sequence[float]] = 3,
        widths: Sequence[int] | None = None,
        act: nn.Module | bool = True,
        bare: bool = False,
    ) -> None:
        nn.Module.__init__(self)  # Detect's own would build its anchor-free branches
        widths = ch if bare else widths or ch
        if len(widths) != len(ch):
            raise ValueError(f"{len(ch)} levels need {len(ch)} widths, not {len(widths)}")
        self.nc, self.nl, self.no, self.reg_max = nc, len(ch), 5 + nc, 1
        self.stride = torch.zeros(self.nl)
        self.fixed_priors = None if isinstance(anchors, int) else [list(level) for level in anchors]
        self.register_buffer("priors", _initial_priors(anchors, self.nl))
        self.na = self.priors.shape[1]
        # Ultralytics reads `cv2[i][0].conv`, and keeps the convolution at index 2 out of INT8.
        self.cv2 = nn.ModuleList(
            nn.Sequential(
                NoConv(c1) if bare else Conv(c1, c2, 3, act=act), nn.Identity(), nn.Conv2d(c2, self.na * self.no, 1)
            )
            for c1, c2 in zip(ch, widths)
        )

    @classmethod
    def from_row(cls, row: Row, nc: int, anchors: Any = 3, widths: Any = None) -> tuple[nn.Module, int]:
        anchors = 3 if anchors == "anchors" else anchors  # the YAML has no such key
        if widths == "bare":
            return cls(row.levels, nc, anchors, bare=True), 1
        if isinstance(widths, str):
            raise ValueError(f"its widths are a list or the word bare, not '{widths}'")
        return cls(row.levels, nc, anchors, widths and list(map(row.scaled, widths)), row.activation()), 1

    def build_loss(self, *settings: Any) -> Any:
        from uod_plugin.loss.anchor_loss import AnchorLoss

        return AnchorLoss(self, *settings)

    def fit_to_boxes(self, sizes: Callable[[], Any]) -> None:
        """Before a new run. `sizes` gives the (N, 2) widths and heights of the training boxes, in pixels."""
        from uod_plugin.loss.priors import fit_priors

        priors = self.fixed_priors or fit_priors(sizes(), self.nl * self.na)
        self.priors.copy_(torch.tensor(priors).view_as(self.priors))
        LOGGER.info(f"anchors: {self.priors.flatten(1).int().tolist()}")

    def forward(self, x: list[Tensor]) -> Any:
        maps = [branch(feature) for branch, feature in zip(self.cv2, x)]
        raw = [m.reshape(m.shape[0], self.na, self.no, m.shape[2], m.shape[3]) for m in maps]
        outputs = {"raw": raw, "feats": x}
        if self.training:
            return outputs
        detections = torch.cat([self._detections(m, level) for level, m in enumerate(maps)], 2)
        return detections if self.export else (detections, outputs)

    def grid(self, like: Tensor, level: int) -> tuple[Tensor, Tensor]:
        """The `cell_indices` of a level's map, and its (1, 2, na, 1) priors, in a form that every exporter folds.

        Nothing depends on the map's values, as NCNN has no `type_as`. And nothing is indexed: up to PyTorch 2.0, ONNX
        export fails to apply an index, which lies on the CPU, to a constant on a GPU.
        """
        priors = self.priors[level : level + 1].transpose(1, 2).unsqueeze(3)
        return cell_indices(like, self.priors), priors

    def _detections(self, logits: Tensor, level: int) -> Tensor:
        """(B, na·(5 + nc), H, W) to (B, 4 + nc, na·H·W)."""
        batch = logits.shape[0]
        values = logits.sigmoid().reshape(batch, self.na, self.no, -1).transpose(1, 2)
        xy, wh, objectness, classes = values.split((2, 2, 1, self.nc), 1)
        xy, wh = decode(xy, wh, *self.grid(logits, level), self.stride.tolist()[level])
        box = (xy - wh / 2, xy + wh / 2) if self.xyxy else (xy, wh)
        return torch.cat((*box, objectness * classes), 1).reshape(batch, 4 + self.nc, -1)

    def bias_init(self) -> None:
        """Start by expecting a few objects in a 416 px image, of any class."""
        for branch, stride in zip(self.cv2, self.stride.tolist()):
            bias = branch[-1].bias.data.view(self.na, self.no)
            bias[:, :4] = 0
            bias[:, 4] = math.log(4 / (416 / stride) ** 2)
            bias[:, 5:] = -math.log(max(self.nc - 1, 0.01))


def _initial_priors(anchors: int | Sequence[Sequence[float]], levels: int) -> Tensor:
    if isinstance(anchors, int):
        if anchors < 1:
            raise ValueError(f"anchors must be at least 1, not {anchors}")
        sides = torch.logspace(math.log10(12), math.log10(240), levels * anchors).round()
        return sides.view(levels, anchors, 1).repeat(1, 1, 2)
    priors = torch.tensor(anchors, dtype=torch.float32)
    if priors.ndim != 2 or len(priors) != levels or priors.shape[1] % 2 or not priors.numel() or priors.min() <= 0:
        raise ValueError(f"anchors must be a count, or {levels} lists of positive w, h pairs")
    return priors.view(levels, -1, 2)
