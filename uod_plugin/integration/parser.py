"""Puts our layers into Ultralytics' YAML parser, without copying it.

The parser cannot know the widths of foreign layers. So each row of ours is replaced by an `Index` stand-in, whose
width is whatever its row says, and the real layer is swapped in at the end. To build that layer, the rows before it
are parsed with a few probe rows, from which we read the widths, repeats and activation that the parser would use.
"""

from __future__ import annotations

import inspect
from copy import deepcopy
from dataclasses import replace
from typing import Any, Callable, Sequence

from torch import nn
from ultralytics.utils import LOGGER

from uod_plugin import nn as our_layers
from uod_plugin.common.errors import UodError
from uod_plugin.integration.ownership import LAYERS
from uod_plugin.nn.row import Row


def parse(stock: Callable[..., Any], spec: dict[str, Any], channels: int, verbose: bool) -> tuple[nn.Sequential, Any]:
    """What `parse_model` returns: the layers, and the indices of those whose output is used again."""
    rows = spec["backbone"] + spec["head"]
    network = _Network(stock, spec, channels)
    for index, row in enumerate(rows):
        try:
            network.add(*row)
        except (TypeError, ValueError, IndexError, ZeroDivisionError) as error:
            raise UodError(f"{spec.get('yaml_file', 'model')}: layer {index}, {row}: {error}") from None
    layers, saved = network.parse(network.rows)

    for index, layer in network.ours.items():
        sources = rows[index][0]
        vars(layer).update(i=index, f=sources, type=rows[index][2], np=sum(p.numel() for p in layer.parameters()))
        layers[index] = layer
        saved += [source % index for source in _listed(sources) if source != -1]
    if verbose:
        LOGGER.info(f"\n{'':>3}{'from':>20}{'n':>3}{'params':>10}  {'module':<20}arguments")
        for layer, (sources, repeats, name, arguments) in zip(layers, rows):
            LOGGER.info(f"{layer.i:>3}{sources!s:>20}{repeats:>3}{layer.np:>10}  {name:<20}{arguments}")
    return layers, sorted(set(saved))


def _listed(sources: int | Sequence[int]) -> list[int]:
    return [sources] if isinstance(sources, int) else list(sources)


class _Network:
    """The rows so far, with stand-ins, and our layers by row."""

    def __init__(self, stock: Callable[..., Any], spec: dict[str, Any], channels: int) -> None:
        self.stock, self.spec, self.channels = stock, spec, channels
        self.rows: list[list[Any]] = []
        self.ours: dict[int, nn.Module] = {}

    def parse(self, rows: list[list[Any]]) -> Any:
        try:
            return self.stock({**self.spec, "backbone": deepcopy(rows), "head": []}, self.channels, False)
        except KeyError as error:
            raise UodError(f"{self.spec.get('yaml_file', 'model')}: unknown layer or scale {error}") from None

    def probe(self, *row: Any) -> Any:
        """The layer that the parser makes of `row`, as the next row."""
        return self.parse([*self.rows, list(row)])[0][-1]

    def add(self, sources: int | list[int], repeats: int, name: str, arguments: list[Any]) -> None:
        index = len(self.rows)
        if any(not -max(index, 1) <= source < index for source in _listed(sources)):
            raise ValueError("it reads from a layer that does not come before it")
        if name not in LAYERS:
            self.rows.append([sources, repeats, name, arguments])
            return
        arguments = [self.spec.get(word, word) if isinstance(word, str) else word for word in arguments]
        kind = getattr(our_layers, name)
        signature = inspect.signature(kind.from_row)
        try:
            signature.bind(None, *arguments)
        except TypeError:
            raise ValueError(f"its arguments are [{', '.join(list(signature.parameters)[1:])}]") from None
        row = Row(
            widths=[self.probe(source, 1, "nn.BatchNorm2d", []).num_features for source in _listed(sources)],
            reads_a_list=not isinstance(sources, int),
            source=self.ours.get(sources % max(index, 1)) if isinstance(sources, int) else None,
            scaled=lambda width: self.probe(-1, 1, "Conv", [width, 1]).conv.out_channels,
            activation=lambda: self.probe(-1, 1, "Conv", [8, 1]).act,
        )
        layer, width = kind.from_row(row, *arguments)
        if repeats > 1:
            if not getattr(kind, "repeatable", False):
                raise ValueError("this layer cannot be repeated")
            more = len(list(self.probe(-1, repeats, "nn.Identity", []).children())) - 1
            row = replace(row, widths=[width])
            layer = nn.Sequential(layer, *(kind.from_row(row, *arguments)[0] for _ in range(more)))
        self.ours[index] = layer
        self.rows.append([-1, 1, "Index", [width, 0]])
