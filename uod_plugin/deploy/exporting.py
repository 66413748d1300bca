"""Exports a model into a folder of our own, and never beside the user's checkpoint."""

from __future__ import annotations

import logging
import sys
import warnings
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any, Iterator

import numpy as np
import torch

from uod_plugin.common.errors import UodError
from uod_plugin.deploy.runner.letterbox import Shape, input_shape
from uod_plugin.deploy.runner.networks import Network
from uod_plugin.integration.exporter import UodExporter
from uod_plugin.integration.runs import is_plain_detector
from uod_plugin.integration.safe_loading import load_model
from uod_plugin.integration.silence import quiet


class TorchNetwork(Network):
    """A PyTorch module in the place of an exported network."""

    runtime, precision = "PyTorch", "FP32"

    def __init__(self, module: Any, shape: Shape) -> None:
        self._module = module.to(memory_format=torch.channels_last)  # as `yolo predict` has it on a CPU
        self.shape, self.names = shape, list(module.names.values())
        self.iou = getattr(module.model[-1], "iou", self.iou)
        self.channels = module.yaml.get("channels", 3)

    def __call__(self, tensor: np.ndarray) -> np.ndarray:
        with torch.inference_mode():
            output = self._module(torch.from_numpy(tensor))
        return (output if isinstance(output, torch.Tensor) else output[0])[0].numpy()


def load_detector(path: Path) -> Any:
    """The network in a checkpoint or a model YAML."""
    with _quiet():
        yolo = load_model(path)
    if not isinstance(yolo.model, torch.nn.Module) or not is_plain_detector(yolo):
        raise UodError(f"{path}: is not a YOLO detection checkpoint")
    return yolo.model


def shape_for(model: Any, frame: Shape | None, imgsz: int | None) -> Shape:
    """The input that holds such a frame, or any frame, with the long side that the model was trained at by default."""
    long_side = int(np.max(imgsz or dict(model.args)["imgsz"]))
    return input_shape(frame or (1, 1), long_side, int(model.stride.max()))


def export_into(
    folder: Path, model: Any, shape: Shape, data: Path | None = None, tensorrt: bool = False, **arguments: Any
) -> tuple[Path, TorchNetwork]:
    """The exported file, and the network that it was traced from. `arguments` are those of `yolo export`."""
    if arguments.get("quantize") == 8:
        # Not the dataset that the checkpoint names: that could be one that Ultralytics downloads.
        if data is None or not data.exists():
            raise UodError(f"{data}: no such dataset" if data else "INT8 needs pictures to calibrate on: pass --data")
        arguments["data"] = str(data.absolute())
    model.pt_path = str(folder / "model.pt")
    with _quiet():
        exporter = UodExporter(overrides={"mode": "export", "imgsz": list(shape), "batch": 1, **arguments})
        exporter.for_tensorrt = tensorrt
        return Path(exporter(model)), TorchNetwork(exporter.model, shape)


@contextmanager
def _quiet() -> Iterator[None]:
    """Ultralytics' progress would name files that are about to be moved, and its errors are raised as well."""
    with quiet(logging.CRITICAL), warnings.catch_warnings(), redirect_stdout(sys.stderr):  # NNCF prints its progress
        warnings.simplefilter("ignore")
        yield
