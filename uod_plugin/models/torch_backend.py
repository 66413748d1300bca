"""Checkpoints in PyTorch, and whatever else only Ultralytics can run: other formats, batches, tasks and devices."""

from __future__ import annotations

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from ultralytics.nn.autobackend import AutoBackend
from ultralytics.utils.ops import xywh2xyxy
from ultralytics.utils.torch_utils import select_device

from uod_plugin.common.cores import usable_cores
from uod_plugin.common.errors import UodError
from uod_plugin.infer.backends import Backend
from uod_plugin.infer.nms import Nms, is_final
from uod_plugin.models.export_cache import onnx_copy
from uod_plugin.models.info import info_of, restorer
from uod_plugin.models.restoration import mark_input
from uod_plugin.nn.timm_backbone import with_norms_folded


class TorchBackend(Backend):
    """`model` is a network, which this takes over, or an export's path. `threads` is for the whole process."""

    def __init__(self, path: Path, model: Any, device: str = "cpu", threads: int = 1) -> None:
        self.path, self.info = path, info_of(model)
        if self.info.task not in ("detect", "segment", "pose"):
            raise UodError(f"{path}: is a model for {self.info.task}, and gives no upright boxes")
        try:
            self.device = select_device(device, verbose=False)
        except (ValueError, RuntimeError) as error:
            raise UodError(f"--device {device}: {str(error).strip().splitlines()[0]}") from None
        try:
            self.engine = AutoBackend(for_inference(model), self.device, verbose=False, end2end=False).eval()
        except Exception as error:  # each runtime has error types of its own
            raise UodError(f"{path}: cannot be loaded: {' '.join(str(error).split())}") from error
        torch.set_num_threads(threads)
        self.runtime = "PyTorch" if self.info.is_checkpoint else self.engine.format
        self.restore = restorer(self.info)
        self._lock = threading.Lock()  # a head keeps its grid between calls

    def __call__(self, tensor: np.ndarray) -> np.ndarray:
        with self._lock, torch.inference_mode():
            output = _first(self.engine(torch.from_numpy(tensor).to(self.device)))[0].float().cpu().numpy().copy()
        if self.info.head == "RTDETRDecoder":  # its centres and sizes are shares of the input
            output[:, :4] = xywh2xyxy(output[:, :4]) * np.tile(tensor.shape[:1:-1], 2)
        # Masks and key points follow the boxes.
        return output[:, :6] if self.engine.end2end or is_final(output) else output[: 4 + len(self.info.names)]


class BoxesAndScores(torch.nn.Module):
    """A network's (B, 4 + classes, candidates) output alone."""

    def __init__(self, network: torch.nn.Module, classes: int) -> None:
        super().__init__()
        self.network, self.rows = network, 4 + classes

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return _first(self.network(images))[:, : self.rows]


def for_inference(model: Any) -> Any:
    """A network that is the caller's own copy, made faster, and told that its images come restored."""
    model = with_norms_folded(model)
    mark_input(model, restored=True)
    return model


def suppressed(predictions: Any, nms: Nms) -> torch.Tensor:
    """A batch's boxes as an NMS-free head gives them, (B, n, 6), which Ultralytics then only filters by score."""
    outputs = _first(predictions)
    kept = [torch.from_numpy(nms(output)) for output in outputs.detach().float().cpu().numpy()]
    return torch.nn.utils.rnn.pad_sequence(kept, batch_first=True).to(outputs.device)


def hand_to_onnx(engine: Any, args: Any, batch: int) -> None:
    """Have a predictor's or validator's `AutoBackend` run its checkpoint in ONNX Runtime, if that is on the CPU.

    The images of a batch run side by side, which keeps more cores busy than several threads on one image do.
    An argument that tunes PyTorch keeps PyTorch, and so does any call that needs the network's insides.
    """
    network = engine.model
    if engine.format != "pt" or engine.device.type != "cpu" or args.compile or args.channels_last is not None:
        return
    layers, workers = list(network.modules()), min(batch, usable_cores())
    if _has_hooks(layers):  # a trace would call them, and the cached copy would keep what they change
        return
    copy = onnx_copy(network, info_of(network), workers, usable_cores() // workers)
    if copy:
        network.forward = partial(_forward, copy, ThreadPoolExecutor(workers), network.forward, layers)


def _has_hooks(layers: list[Any]) -> bool:
    return any(layer._forward_hooks or layer._forward_pre_hooks for layer in layers)


def _forward(copy: Backend, pool: Any, in_torch: Any, layers: list[Any], images: Any, *args: Any, **kwargs: Any) -> Any:
    if _has_hooks(layers) or args or any(kwargs.values()) or images.requires_grad:
        return in_torch(images, *args, **kwargs)
    return torch.from_numpy(np.stack(list(pool.map(copy, images.numpy()[:, None]))))


def _first(output: Any) -> torch.Tensor:
    return output if isinstance(output, torch.Tensor) else _first(output[0])
