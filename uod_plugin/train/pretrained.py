"""The weights from which a new run starts, beyond the checkpoints that Ultralytics reads itself."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Iterator

import numpy as np
import torch
from torch import nn
from ultralytics.nn.modules import Bottleneck, Conv
from ultralytics.utils import LOGGER, RANK

from uod_plugin.common.errors import UodError
from uod_plugin.integration.lookup import WEIGHTS
from uod_plugin.integration.ownership import has_our_layers
from uod_plugin.motion.background import CHANNELS
from uod_plugin.nn import AnchorDetect, CSPTiny
from uod_plugin.nn.darknet import EPS, Shape, is_darknet, read_darknet

CSP_TINY = WEIGHTS / "csp-tiny.npz"
"""The layers that YOLO-UOD, YOLOv4-tiny and both ablations share, as `scripts/backbone/build.py` trains them."""


def start_from(model: Any, checkpoint: Any, pretrained: Any) -> None:
    """Load what `pretrained` asks for, and say how much of the backbone stays random. `checkpoint` is loaded."""
    source = checkpoint.state_dict() if checkpoint else {}
    loaded = {id(p) for name, p in model.named_parameters() if name in source and source[name].shape == p.shape}
    loaded |= load_first_filters(model, source)
    if getattr(checkpoint, "yaml", {}).get("motion") and model.yaml["channels"] != CHANNELS:
        LOGGER.info("the starting weights have a background input, and this model has none; see motion=True")
    filled: list[nn.Module] = []
    if is_darknet(pretrained):
        filled += load_darknet(model, Path(pretrained).expanduser())
    elif not checkpoint and pretrained is not False:
        for backbone in (module for module in model.modules() if hasattr(module, "load_pretrained")):
            backbone.load_pretrained()
            filled.append(backbone)
            LOGGER.info(f"{backbone.name}: starts from its published weights")
        if count := load_csp_tiny(model):
            LOGGER.info(f"layers 0 to {count - 1} start from the packaged {CSP_TINY.name}; the others start afresh")
            return
    if RANK <= 0 and has_our_layers(model.yaml):
        _warn_of_random_backbone(model, loaded | {id(p) for module in filled for p in module.parameters()})


def load_first_filters(model: Any, source: dict[str, Any]) -> set[int]:
    """Between a model with a background input and one without, the filters for the frame itself carry over.

    A model for grey images takes their sum, which answers to grey as they did.
    """
    name, weight = next(model.named_parameters())
    given = source.get(name)
    if given is None or given.shape[:1] + given.shape[2:] != weight.shape[:1] + weight.shape[2:] or given.ndim != 4:
        return set()
    if weight.shape[1] == 1 and given.shape[1] in (3, CHANNELS):
        weight.data.copy_(given[:, :3].sum(1, keepdim=True))
    elif {given.shape[1], weight.shape[1]} == {3, CHANNELS}:
        weight.data.zero_()[:, :3] = given[:, :3]
    else:
        return set()
    return {id(weight)}


def load_csp_tiny(model: Any) -> int:
    """Fill the first layers if they are YOLOv4-tiny's, with any input channels, and return how many those are."""
    if not any(isinstance(layer, CSPTiny) for layer in model.model):
        return 0
    with np.load(CSP_TINY) as file:
        packaged = {f"model.{name}": torch.from_numpy(file[name]).float() for name in file.files}
    ours, (first, *others) = model.state_dict(), packaged
    if any(name not in ours or ours[name].shape != packaged[name].shape for name in others):
        return 0
    names = others if ours[first].shape != packaged[first].shape else packaged
    if names is others and not load_first_filters(model, packaged):
        return 0
    model.load_state_dict({name: packaged[name] for name in names}, strict=False)
    return int(others[-1].split(".")[1]) + 1


def load_darknet(model: Any, path: Path) -> list[Any]:
    """Fill the model's convolutions for as long as they are the file's, and return them.

    Output convolutions are left out: ours code boxes in another way, for other anchors, and a file names no classes.
    """
    network, layers = read_darknet(path)
    filled = []
    for ours, theirs in zip(_in_darknet_order(model), layers):
        conv, norm = ours.conv, ours.bn
        shape = Shape(conv.in_channels // conv.groups, conv.out_channels, conv.kernel_size[0], conv.stride[0])
        if shape != theirs.shape or getattr(ours.act, "negative_slope", None) != 0.1:
            break
        # Our larger eps goes into the scale, where it survives a resume, which builds the layers anew.
        scale = theirs.scale * np.sqrt((theirs.variance + norm.eps) / (theirs.variance + EPS))
        tensors = (conv.weight, norm.weight, norm.bias, norm.running_mean, norm.running_var)
        for tensor, values in zip(tensors, (theirs.weight, scale, theirs.shift, theirs.mean, theirs.variance)):
            tensor.data.copy_(torch.from_numpy(values))
        filled.append(ours)
    if len(filled) < network.trunk:
        raise UodError(f"{path}: holds {network.name}, whose backbone is not this model's")
    LOGGER.info(f"{path}: took {len(filled)} convolutions of Darknet's {network.name}; the others start afresh")
    return filled


def _in_darknet_order(model: Any) -> Iterator[Any]:
    """The `Conv`s, up to the first layer that Darknet's networks lack. A head's branch follows its input."""
    *layers, head = model.model
    branches = dict(zip(head.f, head.cv2)) if type(head) is AnchorDetect else {}
    for index, layer in enumerate(layers):
        block = layer[0] if type(layer) is nn.Sequential else layer
        if type(block) not in (Conv, Bottleneck, CSPTiny) and list(layer.parameters()):
            return
        for part in (layer, branches.get(index, nn.Identity())):
            yield from (module for module in part.modules() if isinstance(module, Conv))


def _warn_of_random_backbone(model: Any, loaded: set[int]) -> None:
    weights = list(model.model[: len(model.yaml["backbone"])].parameters())
    total, random = sum(w.numel() for w in weights), sum(w.numel() for w in weights if id(w) not in loaded)
    if random:
        part = f"{max(random / total, 0.01):.0%} of the backbone" if random < total else "the backbone"
        LOGGER.warning(f"{part} starts from random weights; the paper's began from ImageNet. See pretrained=.")
