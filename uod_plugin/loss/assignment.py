"""Which priors and cells answer for which labelled box."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from uod_plugin.nn.anchor_detect import MAX_SCALE


@dataclass(frozen=True)
class Matches:
    """The positives of one level. Each field has a row a positive; no output slot occurs twice."""

    box: Tensor  # index into the labelled boxes
    prior: Tensor
    cell: Tensor  # column, row
    slot: Tensor  # index into the flattened (B, na, H, W) outputs


def assign(
    xywh: Tensor, image: Tensor, priors: Tensor, strides: list[float], grids: list[tuple[int, int]]
) -> list[Matches]:
    """Match (n, 4) pixel boxes, in images `image`, to (levels, na, 2) priors on (H, W) grids.

    A box takes every prior within `MAX_SCALE` of its width and height, and always its closest prior, so that no
    label goes untrained. It takes them in its own cell and in the nearer neighbour along each axis. Where boxes
    compete for a slot, a box's own cell beats a neighbour, and then the closer shape wins.
    """
    ratios = xywh[:, None, None, 2:].clamp(min=1e-3) / priors
    misfit = ratios.log().abs().amax(-1)  # (n, levels, na)
    closest = misfit.flatten(1).amin(1)[:, None, None]
    fits = (misfit.exp() < MAX_SCALE) | (misfit == closest)
    steps = xywh.new_tensor([[0, 0], [1, 0], [0, 1]]).long()

    matches = []
    for level, (stride, (height, width)) in enumerate(zip(strides, grids)):
        box, prior = fits[:, level].nonzero(as_tuple=True)
        limit = steps.new_tensor([width, height])
        centre = xywh[box, :2] / stride
        own = torch.minimum(centre.long(), limit - 1)
        cells = own + steps[:, None] * torch.where(centre - own < 0.5, -1, 1)  # (3, m, 2)
        step, pair = ((cells >= 0) & (cells < limit)).all(-1).nonzero(as_tuple=True)
        box, prior, cell = box[pair], prior[pair], cells[step, pair]
        slot = ((image[box] * priors.shape[1] + prior) * height + cell[:, 1]) * width + cell[:, 0]
        keep = cheapest_of_each(slot, cost=misfit[box, level, prior] + 100 * (step > 0))
        matches.append(Matches(box[keep], prior[keep], cell[keep], slot[keep]))
    return matches


def cheapest_of_each(group: Tensor, cost: Tensor) -> Tensor:
    """The index of the lowest cost in each group, in the order of the groups."""
    by_cost = cost.sort(stable=True)[1]
    groups, order = group[by_cost].sort(stable=True)
    first = torch.ones_like(groups, dtype=torch.bool)
    first[1:] = groups[1:] != groups[:-1]
    return by_cost[order[first]]
