"""A trained network with a dataset's classes in place of its own."""

from __future__ import annotations

import copy
from typing import Any, Sequence

import torch
from torch import nn

from uod_plugin.common.classes import match_classes


def with_classes(network: Any, names: Sequence[str]) -> Any:
    """A copy. A class that the network knows keeps its weights, and a new one starts as the mean of the known ones."""
    network = copy.deepcopy(network)
    head, known = network.model[-1], match_classes(names, network.names.values())
    for branch in head.cv3:
        old, new = branch[-1], nn.Conv2d(branch[-1].in_channels, len(names), 1)
        for theirs, ours in zip(old.parameters(), new.parameters()):
            ours.data = torch.stack([theirs.data[row] if row >= 0 else theirs.data.mean(0) for row in known])
        branch[-1] = new
    network.names = dict(enumerate(names))
    network.nc = network.yaml["nc"] = head.nc = len(names)
    head.no = head.nc + 4
    return network
