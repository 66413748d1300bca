"""The loss of `AnchorDetect`: CIoU for boxes, cross-entropy for objectness and classes."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, one_hot
from ultralytics.utils.metrics import bbox_iou

from uod_plugin.loss.assignment import assign, cheapest_of_each
from uod_plugin.loss.smoothing import SmoothedBCE
from uod_plugin.nn.anchor_detect import AnchorDetect, decode

OBJECTNESS_GAIN = 2.5


class AnchorLoss:
    """Each term is a sum divided by the number of positives, so the gains hold at any size and class count."""

    def __init__(
        self, head: AnchorDetect, box_gain: float, cls_gain: float, smoothing: float, class_weights: Tensor | None
    ) -> None:
        self.head = head
        self.gains = (box_gain, OBJECTNESS_GAIN, cls_gain)
        self.bce = SmoothedBCE(smoothing)
        self.class_weights = class_weights

    def __call__(self, outputs: Any, batch: dict[str, Tensor]) -> tuple[Tensor, dict[str, Tensor]]:
        """The three terms times the batch size, and the same by name, unscaled, for the log."""
        raw = (outputs[1] if isinstance(outputs, tuple) else outputs)["raw"]
        strides, priors = self.head.stride.tolist(), self.head.priors.float()
        grids = [tuple(level.shape[3:]) for level in raw]
        height, width = (cells * strides[0] for cells in grids[0])
        xywh = batch["bboxes"].to(priors) * priors.new_tensor([width, height, width, height])
        image, classes = (batch[key].to(priors.device).long().view(-1) for key in ("batch_idx", "cls"))
        matches = assign(xywh, image, priors, strides, grids)

        logits = [level.permute(0, 1, 3, 4, 2).reshape(-1, self.head.no).float() for level in raw]
        positives = [level[match.slot] for level, match in zip(logits, matches)]
        boxes = []
        for found, match, level_priors, stride in zip(positives, matches, priors, strides):
            xy, wh = found[:, :4].sigmoid().split(2, 1)
            boxes.append(torch.cat(decode(xy, wh, match.cell, level_priors[match.prior], stride), 1))
        label, found = torch.cat([match.box for match in matches]), torch.cat(positives)
        ciou = bbox_iou(torch.cat(boxes), xywh[label], CIoU=True).view(-1)

        # Cross-entropy is linear in its target: all slots as background, less the positives' share.
        everywhere = torch.cat([level[:, 4] for level in logits])
        background = binary_cross_entropy_with_logits(everywhere, torch.zeros_like(everywhere), reduction="sum")
        objectness = background - (_objectness_targets(ciou.detach(), label) * found[:, 4]).sum()

        class_loss = self.bce(found[:, 5:], one_hot(classes[label], self.head.nc).float())
        if self.class_weights is not None:
            class_loss = class_loss * self.class_weights.to(class_loss)

        sums = torch.stack(((1 - ciou).sum(), objectness, class_loss.sum()))
        terms = sums * sums.new_tensor(self.gains) / max(len(label), len(raw[0]))
        return terms * len(raw[0]), dict(zip(("box_loss", "obj_loss", "cls_loss"), terms.detach()))


def _objectness_targets(ciou: Tensor, label: Tensor) -> Tensor:
    """Each positive's overlap, lowered where another positive of the same label overlaps better.

    Loose duplicates would survive non-maximum suppression; this teaches them to score low.
    """
    overlap = ciou.clamp(min=1e-3)
    best = cheapest_of_each(label, -overlap)
    return overlap * (overlap / overlap[best][torch.searchsorted(label[best], label)]) ** 2
