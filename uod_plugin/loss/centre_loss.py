"""The loss of `LightDetect`: the cells around a box's centre learn it, with quality focal loss (Li et al. 2020).

Ultralytics' own assignment follows the model's predictions, which are of little use early in a short run.
"""

from __future__ import annotations

from typing import Any, Iterable, Sequence

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, binary_cross_entropy_with_logits, cross_entropy, one_hot
from ultralytics.utils.metrics import bbox_iou

from uod_plugin.loss.assignment import cheapest_of_each
from uod_plugin.loss.smoothing import smooth
from uod_plugin.nn.light_detect import LightDetect

FEWEST_CELLS, MOST_CELLS = 2.0, 8.0  # across a box, at the levels that learn it


class CentreLoss:
    naming_gain: float | None = None
    """If set, the mean of a cell's logits finds any animal, and a softmax term of this gain chooses the class.

    An animal whose species is in doubt then keeps its score, as it must when there are few examples of each.
    """

    def __init__(
        self, head: LightDetect, box_gain: float, cls_gain: float, smoothing: float, class_weights: Tensor | None
    ) -> None:
        self.head, self.gains, self.smoothing, self.class_weights = head, (box_gain, cls_gain), smoothing, class_weights

    def __call__(self, outputs: Any, batch: dict[str, Tensor]) -> tuple[Tensor, dict[str, Tensor]]:
        """The two terms times the batch size, and the same by name, unscaled, for the log."""
        raw = outputs[1] if isinstance(outputs, tuple) else outputs
        distances, logits = (raw[key].float().transpose(1, 2).flatten(0, 1) for key in ("boxes", "scores"))
        strides, grids = self.head.stride.tolist(), [tuple(level.shape[2:]) for level in raw["feats"]]
        height, width = (cells * strides[0] for cells in grids[0])
        xywh = batch["bboxes"].to(logits) * logits.new_tensor([width, height, width, height])
        image, classes = (batch[key].to(logits.device).long().view(-1) for key in ("batch_idx", "cls"))
        slot, label, centre, stride = assign(xywh, image, strides, grids)
        classes, naming = classes[label], logits.new_zeros(len(slot))
        if self.naming_gain is not None:
            sharpness = self.head.calibration[0]
            naming = self.naming_gain * cross_entropy(sharpness * logits[slot], classes, reduction="none")
            logits, classes = logits.mean(1, keepdim=True), torch.zeros_like(classes)

        reach = distances[slot] * stride[:, None]
        boxes = torch.cat([centre + (reach[:, 2:] - reach[:, :2]) / 2, reach[:, :2] + reach[:, 2:]], 1)
        giou = bbox_iou(boxes, xywh[label], GIoU=True).view(-1)
        targets = torch.zeros_like(logits)
        quality = bbox_iou(boxes.detach(), xywh[label]).clamp(min=0.1)
        targets[slot] = smooth(one_hot(classes, logits.shape[1]) * quality, self.smoothing)
        focal = binary_cross_entropy_with_logits(logits, targets, reduction="none") * (logits.sigmoid() - targets) ** 2
        if self.class_weights is not None:
            focal = focal * self.class_weights.to(focal)

        # A small box has one cell and a large one up to 18, which would drown it.
        share = torch.bincount(label)[label].rsqrt()
        share = share / share.mean()
        images = len(raw["scores"])
        weights = (
            _of_cells(batch["negatives"], grids).to(focal) if "negatives" in batch else torch.ones_like(focal[:, 0])
        )
        weights[slot] = share
        sums = torch.stack((((1 - giou) * share).sum(), (focal.sum(1) * weights).sum() + (naming * share).sum()))
        terms = sums * sums.new_tensor(self.gains) / max(len(slot), images)
        return terms * images, dict(zip(("box_loss", "cls_loss"), terms.detach()))


def _of_cells(negatives: Iterable[Tensor], grids: Sequence[Any]) -> Tensor:
    """Each image's map of weights, as `augment.cropping.Mosaic` has it, averaged over every cell."""
    maps = torch.stack(list(negatives))[:, None]
    return torch.cat([adaptive_avg_pool2d(maps, grid).flatten(1) for grid in grids], 1).flatten()


def assign(
    xywh: Tensor, image: Tensor, strides: Sequence[float], grids: Sequence[tuple[int, ...]]
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """For each positive cell: its place among all cells of the batch, its box, its centre in pixels, and its stride.

    A box takes the cell under its centre, and those of the eight around it that lie inside the box.
    """
    steps = xywh.new_tensor([(x, y) for y in (-1, 0, 1) for x in (-1, 0, 1)])
    size, cells = xywh[:, 2:].prod(1).sqrt(), sum(rows * columns for rows, columns in grids)
    found, start = [], 0
    for stride, (rows, columns) in zip(strides, grids):
        fits = ((size >= FEWEST_CELLS * stride) | (stride == strides[0])) & (
            (size < MOST_CELLS * stride) | (stride == strides[-1])
        )
        cell = (xywh[:, None, :2] / stride).floor() + steps
        centre = (cell + 0.5) * stride
        away = ((centre - xywh[:, None, :2]).abs() / xywh[:, None, 2:].clamp(min=1)).amax(2)
        on_grid = ((cell >= 0) & (cell < cell.new_tensor([columns, rows]))).all(2)
        label, step = (fits[:, None] & on_grid & ((away < 0.4) | (steps == 0).all(1))).nonzero(as_tuple=True)
        x, y = cell[label, step].long().T
        slot = image[label] * cells + start + y * columns + x
        found.append((slot, label, centre[label, step], xywh.new_full((len(label),), stride), away[label, step]))
        start += rows * columns
    slot, label, centre, stride_of, away = map(torch.cat, zip(*found))
    kept = cheapest_of_each(slot, away)
    return slot[kept], label[kept], centre[kept], stride_of[kept]
