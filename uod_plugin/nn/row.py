"""What a layer is told about its row in a model YAML.

A layer that can be a row has a class method `from_row(row, *arguments)`, which returns the layer and its output
width, and raises ValueError for a mistake. `repeatable = True` allows a count above 1. A head also has `build_loss`.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Callable, Sequence

from torch import nn
from ultralytics.nn.modules import Index


@dataclass(frozen=True)
class Row:
    widths: Sequence[int]  # of its inputs
    reads_a_list: bool
    source: Any  # the layer of ours that it reads from, if that is one layer
    scaled: Callable[[int], int]  # a width at the YAML's scale
    activation: Callable[[], nn.Module]

    @property
    def width(self) -> int:
        """Of its only input."""
        if self.reads_a_list:
            raise ValueError("it reads from one layer")
        return self.widths[0]

    @property
    def levels(self) -> list[int]:
        """The widths of a list of inputs."""
        if not self.reads_a_list:
            raise ValueError("it reads from a list of layers, finest first")
        return list(self.widths)

    @property
    def three_levels(self) -> list[int]:
        if len(self.widths) != 3:
            raise ValueError("it reads from three layers: [F3, F4, F5]")
        return self.levels


class Level:
    """The row that picks one map of a layer that gives several. The layer is Ultralytics' own `Index`."""

    @classmethod
    def from_row(cls, row: Row, index: int) -> tuple[nn.Module, int]:
        if not hasattr(row.source, "widths"):
            raise ValueError("it reads from an FPNAttention, or another layer that gives several maps")
        return Index(index), row.source.widths[index]
