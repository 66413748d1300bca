"""Exports a model into a folder of our own, and never beside the user's checkpoint."""

from __future__ import annotations

import logging
import warnings
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator

import torch

from uod_plugin.common.errors import UodError
from uod_plugin.infer.letterbox import Shape
from uod_plugin.integration.exporter import UodExporter
from uod_plugin.integration.lookup import packaged
from uod_plugin.integration.runs import is_plain_detector
from uod_plugin.integration.safe_loading import load_model
from uod_plugin.integration.silence import quiet
from uod_plugin.models.info import info_of


def load_network(path: Path) -> Any:
    """The network in a checkpoint or a model YAML."""
    with _quiet():
        yolo = load_model(path)
    if not isinstance(yolo.model, torch.nn.Module) or not is_plain_detector(yolo):
        raise UodError(f"{path}: is not a YOLO detection checkpoint")
    return yolo.model


def input_shape(network: Any, frame: Shape | None, imgsz: int | None) -> Shape:
    """The input that `yolo predict` gives such a frame. For an unknown frame, it is the model's largest square."""
    info = info_of(network)
    return info.layout(frame or (max(info.imgsz),) * 2, imgsz)[1]


def export_into(
    folder: Path, model: Any, shape: Shape, data: Path | None = None, tensorrt: bool = False, **arguments: Any
) -> Path:
    """The exported file. `arguments` are those of `yolo export`."""
    if arguments.get("quantize") == 8:
        # Not the dataset that the checkpoint names: that could be one that Ultralytics downloads.
        file = data and (data if data.exists() else packaged(data))
        if not file:
            raise UodError(f"{data}: no such dataset" if data else "INT8 needs images to calibrate on: pass --data")
        arguments["data"] = str(file.absolute())
    model.pt_path = str(folder / "model.pt")
    with _quiet():
        exporter = UodExporter(overrides={"mode": "export", "imgsz": list(shape), "batch": 1, **arguments})
        exporter.for_tensorrt = tensorrt
        return Path(exporter(model))


@contextmanager
def _quiet() -> Iterator[None]:
    """Ultralytics' progress would name files that are about to be moved, and its errors are raised as well."""
    with quiet(logging.CRITICAL), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield
