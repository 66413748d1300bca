"""The weights from which a new run starts, beyond the checkpoints that Ultralytics reads itself."""

from __future__ import annotations

from typing import Any

from ultralytics.utils import LOGGER, RANK

from uod_plugin.integration.ownership import has_our_layers
from uod_plugin.nn import TimmBackbone


def start_from(model: Any, checkpoint: Any, pretrained: Any) -> None:
    """Load what `pretrained` asks for, and say how much of the backbone stays random. `checkpoint` is loaded."""
    source = checkpoint.state_dict() if checkpoint else {}
    loaded = {id(p) for name, p in model.named_parameters() if name in source and source[name].shape == p.shape}
    if not checkpoint and pretrained is not False:
        for backbone in (module for module in model.modules() if isinstance(module, TimmBackbone)):
            backbone.load_pretrained()
            loaded.update(map(id, backbone.parameters()))
            LOGGER.info(f"{backbone.name}: starts from its published weights")
    if RANK <= 0 and has_our_layers(model.yaml):
        _warn_of_random_backbone(model, loaded)


def _warn_of_random_backbone(model: Any, loaded: set[int]) -> None:
    weights = list(model.model[: len(model.yaml["backbone"])].parameters())
    total, random = sum(w.numel() for w in weights), sum(w.numel() for w in weights if id(w) not in loaded)
    if random:
        part = f"{max(random / total, 0.01):.0%} of the backbone" if random < total else "the backbone"
        LOGGER.warning(f"{part} starts from random weights; the paper's began from ImageNet. See pretrained=.")
