"""The `ModelInfo` of a network in memory, or of an export in any of Ultralytics' formats."""

from __future__ import annotations

import functools
import os
from pathlib import Path
from typing import Any, Callable, Mapping

import numpy as np

from uod_plugin.common.errors import UodError
from uod_plugin.infer.info import STORED, ModelInfo

FITTED = ("conf", "calibration")
"""What was fitted to one set of weights, and does not hold once they are trained further."""


def info_of(model: Any) -> ModelInfo:
    """`model` is a network, or an export's path."""
    if isinstance(model, (str, Path)):
        return _read(export_metadata(model), model)
    return _read(network_metadata(model), getattr(model, "pt_path", None) or "the model")


def _read(metadata: Mapping[str, Any], name: object) -> ModelInfo:
    try:
        return ModelInfo.read(metadata)
    except UodError as error:
        raise UodError(f"{name}: {error}") from None


def network_metadata(network: Any) -> dict[str, Any]:
    """What an export's metadata would say, as JSON can hold it."""
    spec, arguments = getattr(network, "yaml", {}), dict(getattr(network, "args", {}))
    layers = list(getattr(network, "model", [None]))
    is_ours = any(type(part).__module__.startswith("uod_plugin.") for part in network.modules() if part is not network)
    return {
        **{key: spec.get(key) for key in (*STORED, "channels", "restore")},
        "checkpoint": True,
        "motion": spec.get("motion") and spec.get("channels") != 3,
        "names": getattr(network, "names", None),
        "imgsz": arguments.get("imgsz", 640),
        "stride": int(max(getattr(network, "stride", [32]))),
        "task": getattr(network, "task", None),
        "head": type(layers[-1]).__name__,
        "scored_on_squares": is_ours and not getattr(layers[-1], "scored_on_rectangles", False),
        "args": {"single_cls": arguments.get("single_cls")},
    }


def calibrate(network: Any, name: object) -> None:
    """Give the head the calibration that the network's YAML dict records, or else that of its class."""
    head = getattr(network, "model", [None])[-1]
    if hasattr(head, "calibration"):
        head.calibration = _read(
            {"head": type(head).__name__, "calibration": network.yaml.get("calibration")}, name
        ).calibration


def restorer(info: ModelInfo) -> Callable[[np.ndarray], np.ndarray] | None:
    """A checkpoint's restoration, for images that are scaled for its network."""
    if not (info.is_checkpoint and info.restore):
        return None
    from uod_plugin.restore import parse_restoration

    def restore(image: np.ndarray) -> np.ndarray:
        restoration = parse_restoration(info.restore, max(image.shape[:2]))
        return restoration(image) if restoration else image

    return restore


def export_metadata(path: Path | str) -> Mapping[str, Any]:
    """Cached, because prediction asks on every frame."""
    return _read_metadata(os.path.abspath(path), os.stat(path).st_mtime_ns) if os.path.exists(path) else {}


@functools.lru_cache(maxsize=32)
def _read_metadata(path: str, _version: int) -> dict[str, Any]:
    from ultralytics.nn.backends.base import BaseBackend

    return BaseBackend.read_metadata(path)
