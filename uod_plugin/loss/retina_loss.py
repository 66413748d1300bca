"""The loss of `RetinaDetect`: focal loss for classes, and L1 on the offsets of boxes from their priors."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torchvision.ops import box_convert, box_iou, sigmoid_focal_loss

from uod_plugin.loss.smoothing import smooth
from uod_plugin.nn.retina import RetinaDetect

POSITIVE_IOU, BACKGROUND_IOU = 0.5, 0.4
"""A prior whose best overlap lies between these is not trained."""


class RetinaLoss:
    """Each term is a sum divided by the number of positives in the batch."""

    def __init__(
        self, head: RetinaDetect, box_gain: float, cls_gain: float, smoothing: float, class_weights: Tensor | None
    ) -> None:
        self.head, self.gains = head, (box_gain, cls_gain)
        self.smoothing, self.class_weights = smoothing, class_weights

    def __call__(self, outputs: Any, batch: dict[str, Tensor]) -> tuple[Tensor, dict[str, Tensor]]:
        """The two terms times the batch size, and the same by name, unscaled, for the log."""
        raw = [level.float() for level in (outputs[1] if isinstance(outputs, tuple) else outputs)["raw"]]
        values = torch.cat([level.permute(0, 1, 3, 4, 2).flatten(1, 3) for level in raw], 1)  # (B, N, 4 + nc)
        priors = torch.cat([self._priors(level, index) for index, level in enumerate(raw)])
        height, width = (cells * float(self.head.stride[0]) for cells in raw[0].shape[3:])
        xywh = batch["bboxes"].to(priors) * priors.new_tensor([width, height, width, height])
        image, classes = (batch[key].to(priors.device).long().view(-1) for key in ("batch_idx", "cls"))

        label = torch.full(values.shape[:2], -1, device=priors.device)
        trained = torch.ones_like(label, dtype=torch.bool)
        for index in image.unique().tolist():
            own = (image == index).nonzero().view(-1)
            best, positive, background = match(xywh[own], priors)
            label[index, positive], trained[index] = own[best[positive]], positive | background
        in_image, slot = (label >= 0).nonzero(as_tuple=True)
        box, prior = xywh[label[in_image, slot]], priors[slot]
        offsets = torch.cat(((box[:, :2] - prior[:, :2]) / prior[:, 2:], (box[:, 2:] / prior[:, 2:]).log()), 1)

        targets = torch.zeros_like(values[..., 4:])
        targets[in_image, slot, classes[label[in_image, slot]]] = 1
        focal = sigmoid_focal_loss(values[..., 4:], smooth(targets, self.smoothing), alpha=0.25, gamma=2)
        if self.class_weights is not None:
            focal = focal * self.class_weights.to(focal)

        sums = torch.stack(((values[in_image, slot, :4] - offsets).abs().sum(), (focal.sum(-1) * trained).sum()))
        terms = sums * sums.new_tensor(self.gains) / max(len(slot), 1)
        return terms * len(values), dict(zip(("box_loss", "cls_loss"), terms.detach()))

    def _priors(self, level: Tensor, index: int) -> Tensor:
        """(9·H·W, 4) centres and sizes."""
        return torch.cat(torch.broadcast_tensors(*self.head.prior_boxes(level, index)), 1).reshape(4, -1).t()


def match(xywh: Tensor, priors: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each prior: the box that it overlaps most, whether it is a positive, and whether it is background.

    The priors that overlap a box most are positives at any overlap, so that small boxes are trained too.
    """
    overlaps = box_iou(*(box_convert(boxes, "cxcywh", "xyxy") for boxes in (xywh, priors)))
    overlap, best = overlaps.max(0)
    closest = ((overlaps == overlaps.amax(1, keepdim=True)) & (overlaps > 0)).any(0)
    return best, (overlap >= POSITIVE_IOU) | closest, overlap < BACKGROUND_IOU
