"""Any of timm's image classifiers as a backbone."""

from __future__ import annotations

import copy
import re
from typing import Any, Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from uod_plugin.common.errors import UodError
from uod_plugin.common.startup import collector_paused
from uod_plugin.nn.row import Row

# timm's blocks in which a norm directly follows a convolution, and the names of the two.
_NORMED = {"ConvNormAct": ("conv", "bn"), "ConvBnAct": ("conv", "bn1"), "MobileNetV3Features": ("conv_stem", "bn1")}


class TimmBackbone(nn.Module):
    """A (B, c1, H, W) RGB batch from 0 to 1, to a list of feature maps: timm's `out_indices` of the model `name`.

    `without` names a part to leave out, such as a last block that only widens the features for a classifier.
    It is built with random weights, and only `load_pretrained` touches the network. A pickle holds the name and the
    weights but none of timm's classes, so a checkpoint loads safely, and outlives changes to those classes.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, c1: int, name: str, indices: Sequence[int], without: str | None = None) -> None:
        super().__init__()
        if not isinstance(indices, (list, tuple)) or not indices or list(indices) != sorted(set(indices)):
            raise ValueError(f"the stages must be a rising list such as [2, 3, 4], not {indices}")
        self.c1, self.name, self.indices, self.without = c1, name, list(indices), without
        self.network = self._create(pretrained=False)
        self.widths = list(self.network.feature_info.channels())
        if without:
            with torch.no_grad():
                self.widths = [level.shape[1] for level in self.network.eval()(torch.zeros(1, c1, 64, 64))]
            self.network.train()
        for key in ("mean", "std"):
            self.register_buffer(key, torch.tensor(self.network.pretrained_cfg[key]).view(1, -1, 1, 1))

    @classmethod
    def from_row(cls, row: Row, name: str, stages: Sequence[int], without: str | None = None) -> tuple[nn.Module, int]:
        backbone = cls(row.width, name, stages, without)
        return backbone, backbone.widths[0]

    def forward(self, x: Tensor) -> list[Tensor]:
        # The published statistics are of RGB. Any other input is left to the first batch norm.
        return list(self.network((x - self.mean) / self.std if self.c1 == 3 else x))

    def load_pretrained(self) -> None:
        """Take the published weights from Hugging Face's cache, which downloads them the first time."""
        try:
            published = self._create(pretrained=True)
        except Exception as error:  # the hub's client, its HTTP library and the file's reader each have their own
            cause = str(error).strip().split("\n")[0][:200]
            raise UodError(
                f"{self.name}: its pretrained weights could not be fetched from huggingface.co ({cause}). Connect "
                "once, or pass pretrained=CHECKPOINT.pt, or pretrained=False to start from random weights."
            ) from error
        self.network.load_state_dict(published.state_dict())

    def _create(self, pretrained: bool) -> Any:
        with collector_paused():
            import timm  # slow, and most models do without it

        # A prefix such as `hf-hub:` would have timm download a model's definition, also for a name in a checkpoint.
        if not (re.fullmatch(r"[\w.-]+", str(self.name)) and timm.is_model(str(self.name))):
            raise ValueError(f"timm {timm.__version__} has no model '{self.name}'")
        network = timm.create_model(
            self.name, pretrained=pretrained, features_only=True, out_indices=self.indices, in_chans=self.c1
        )
        if self.without:
            parent, _, part = self.without.rpartition(".")
            if self.without not in dict(network.named_modules()):
                raise ValueError(f"{self.name} has no part '{self.without}'")
            setattr(network.get_submodule(parent), part, nn.Identity())
        for module in network.modules():
            if type(module) is nn.BatchNorm2d:
                module.__class__ = _KeptBatchNorm
        return network

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_modules": {}, "weights": dict(self.network.state_dict(keep_vars=True))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        weights = state.pop("weights")
        super().__setstate__(state)
        with torch.random.fork_rng(devices=[]):  # loading a file must not move a seeded run's random numbers
            self.network = self._create(pretrained=False).to(self.mean).train(self.training)
        self.network.load_state_dict(weights)
        for name, parameter in self.network.named_parameters():
            parameter.requires_grad_(weights[name].requires_grad)

    def __deepcopy__(self, memo: dict[int, Any]) -> TimmBackbone:
        """A plain copy: going through the pickled form would be slow, and lose hooks and memory layout."""
        clone = memo[id(self)] = type(self).__new__(type(self))
        vars(clone).update(copy.deepcopy(vars(self), memo))
        return clone


def with_norms_folded(model: Any) -> Any:
    """`model`, or a faster copy for prediction alone: Ultralytics folds batch norms into its own convolutions only.

    The copy cannot be saved, since its weights no longer fit timm's network.
    """
    if not (isinstance(model, nn.Module) and any(isinstance(layer, TimmBackbone) for layer in model.modules())):
        return model
    model = copy.deepcopy(model).eval()
    for block in list(model.modules()):
        if type(block).__module__.startswith("timm.") and (names := _NORMED.get(type(block).__name__)):
            conv, norm = (getattr(block, name) for name in names)
            if type(conv) is nn.Conv2d and isinstance(norm, nn.BatchNorm2d):
                setattr(block, names[0], fuse_conv_bn_eval(conv, norm))
                setattr(block, names[1], getattr(norm, "act", nn.Identity()))  # timm's norms may hold the activation
    return model


class _KeptBatchNorm(nn.BatchNorm2d):
    """Ultralytics overwrites `eps` and `momentum` in layers of exactly the base class. Trained weights need theirs."""
