"""A trained network with a dataset's classes in place of its own."""

from __future__ import annotations

import copy
from typing import Any, Sequence

import torch
from torch import nn

from uod_plugin.common.classes import match_classes

APART = 0.15  # the noise in new classes' weights; equal ones would give the layers below no reason to tell them apart


def with_classes(network: Any, names: Sequence[str]) -> Any:
    """A copy. A class that the network knows keeps its weights, and a new one starts near the mean of those."""
    network = copy.deepcopy(network)
    head, known = network.model[-1], match_classes(names, network.names.values())
    unknown = [index for index, row in enumerate(known) if row < 0]
    for branch in head.cv3:
        old, new = branch[-1], nn.Conv2d(branch[-1].in_channels, len(names), 1)
        for theirs, ours in zip(old.parameters(), new.parameters()):
            ours.data = torch.stack([theirs.data[row] if row >= 0 else theirs.data.mean(0) for row in known])
        if unknown:
            noise = APART * torch.randn_like(new.weight[unknown])
            new.weight.data[unknown] += noise - noise.mean(0)
        branch[-1] = new
    network.names = dict(enumerate(names))
    network.nc = network.yaml["nc"] = head.nc = len(names)
    head.no = head.nc + 4
    return network


def drawn_together(network: Any, spread: float) -> Any:
    """A copy whose classes' logits lie that share as far from their mean. A cell's best class stays the same."""
    network = copy.deepcopy(network)
    for weight in network.model[-1].cv3.parameters():
        weight.data = weight.data.mean(0).lerp(weight.data, spread).half().float()
    return network
