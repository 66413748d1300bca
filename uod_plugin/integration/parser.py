"""Puts our layers into Ultralytics' YAML parser, without copying it.

The parser cannot know the widths of foreign layers. So each row of ours is replaced by an `Index` stand-in, whose
width is whatever its row says, and the real layer is swapped in at the end. To build that layer, the rows before it
are parsed with a few probe rows, from which we read the widths, repeats and activation that the parser would use.
"""

from __future__ import annotations

from copy import deepcopy
from typing import Any, Callable, Sequence

from torch import nn
from ultralytics.nn.modules import Conv, Index
from ultralytics.utils import LOGGER

from uod_plugin.common.errors import UodError
from uod_plugin.integration.ownership import LAYERS
from uod_plugin.nn import (
    AnchorDetect,
    CSPRoute,
    CSPTiny,
    FPNAttention,
    FullCBAM,
    LightDetect,
    LightFPN,
    RetinaDetect,
    RetinaFPN,
    SymDilaConv,
    TimmBackbone,
)


def parse(stock: Callable[..., Any], spec: dict[str, Any], channels: int, verbose: bool) -> tuple[nn.Sequential, Any]:
    """What `parse_model` returns: the layers, and the indices of those whose output is used again."""
    rows = spec["backbone"] + spec["head"]
    network = _Network(stock, spec, channels)
    default_act = Conv.default_act
    try:
        for index, row in enumerate(rows):
            try:
                network.add(*row)
            except (TypeError, ValueError, IndexError) as error:
                raise UodError(f"{spec.get('yaml_file', 'model')}: layer {index}, {row}: {error}") from None
        layers, saved = network.parse(network.rows)
    finally:
        Conv.default_act = default_act  # the parser leaves the YAML's behind when it fails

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
        widths = [self.probe(source, 1, "nn.BatchNorm2d", []).num_features for source in _listed(sources)]
        layer, width = self._build(name, sources, widths, arguments)
        if repeats > 1:
            if name not in ("CSPTiny", "FullCBAM", "SymDilaConv"):
                raise ValueError("this layer cannot be repeated")
            more = len(list(self.probe(-1, repeats, "nn.Identity", []).children())) - 1
            layer = nn.Sequential(layer, *(self._build(name, sources, [width], arguments)[0] for _ in range(more)))
        self.ours[index] = layer
        self.rows.append([-1, 1, "Index", [width, 0]])

    def _scaled(self, width: int) -> tuple[int, nn.Module]:
        """`width` at the YAML's scale, and the YAML's activation."""
        conv = self.probe(-1, 1, "Conv", [width, 1])
        return conv.conv.out_channels, conv.act

    def _build(self, name: str, sources: Any, widths: list[int], arguments: list[Any]) -> tuple[nn.Module, int]:
        """One layer of ours, and its output width."""
        if name == "AnchorDetect":
            if isinstance(sources, int):
                raise ValueError("it reads from a list of layers, finest first")
            optional: list[Any] = [3, None]
            nc, anchors, hidden = arguments + optional[len(arguments) - 1 :]
            anchors = 3 if anchors == "anchors" else anchors
            if hidden == "bare":
                return AnchorDetect(widths, nc, anchors, bare=True), 1
            if isinstance(hidden, str):
                raise ValueError(f"its widths are a list or the word bare, not '{hidden}'")
            scaled = hidden and [self._scaled(width)[0] for width in hidden]
            return AnchorDetect(widths, nc, anchors, scaled, self._scaled(8)[1]), 1
        if name == "LightDetect":
            [nc] = arguments
            return LightDetect(widths, nc, self._scaled(8)[1]), 1
        if name == "LightFPN":
            [wanted] = arguments
            pyramid = LightFPN(widths, [self._scaled(width)[0] for width in wanted], self._scaled(8)[1])
            return pyramid, pyramid.widths[0]
        if name in ("FPNAttention", "RetinaFPN"):
            if len(widths) != 3:
                raise ValueError("it reads from three layers: [F3, F4, F5]")
            [width] = arguments
            width, act = self._scaled(width)
            neck = FPNAttention(widths, width, act) if name == "FPNAttention" else RetinaFPN(widths, width)
            return neck, neck.widths[0]
        if not isinstance(sources, int):
            raise ValueError("it reads from one layer")
        if name == "Level":
            levels: Any = self.ours.get(sources % len(self.rows))
            if not hasattr(levels, "widths"):
                raise ValueError("it reads from an FPNAttention, or another layer that gives several maps")
            return Index(*arguments), levels.widths[arguments[0]]
        if name == "RetinaDetect":
            if not isinstance(self.ours.get(sources % len(self.rows)), RetinaFPN):
                raise ValueError("it reads from a RetinaFPN")
            return RetinaDetect(widths[0], *arguments), 1
        if name == "TimmBackbone":
            backbone = TimmBackbone(widths[0], *arguments)
            return backbone, backbone.widths[0]
        if name == "CSPRoute":
            return CSPRoute(widths[0]), widths[0] - widths[0] // 2
        if name == "FullCBAM":
            return FullCBAM(widths[0], *arguments), widths[0]
        width, act = self._scaled(arguments[0])
        block: Any = {"CSPTiny": CSPTiny, "SymDilaConv": SymDilaConv}[name]
        return block(widths[0], width, *arguments[1:], act=act), width
