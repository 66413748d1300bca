"""Any trained detector as a `Backend`. No code in the file runs, and nothing is sent, installed or downloaded."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from uod_plugin.common.cores import usable_cores
from uod_plugin.common.errors import UodError
from uod_plugin.common.files import sha256_of
from uod_plugin.infer.backends import Backend, open_backend
from uod_plugin.integration.lookup import packaged
from uod_plugin.models import export_cache
from uod_plugin.models.info import export_metadata, network_metadata, restorer

if TYPE_CHECKING:
    from uod_plugin.models.torch_backend import TorchBackend


def load_backend(
    model: str | Path, device: str | None = None, *, workers: int | None = None, threads: int = 1, onnx: bool = True
) -> Backend:
    """A checkpoint or an export, ours or stock, on the CPU unless `device` names another as `yolo` would.

    It runs `workers` frames at once, by default one a core, with `threads` each. On a CPU a checkpoint runs in ONNX
    Runtime, from a cached copy, unless `onnx` is off.
    """
    path, workers = find_model(model), workers or usable_cores()
    on_cpu, suffix = device in (None, "cpu"), path.suffix.lower()
    backend = None
    if suffix == ".pt" and onnx and on_cpu:
        backend = _in_onnx(path, workers, threads)
    elif suffix == ".engine" or (on_cpu and (suffix == ".onnx" or path.name.endswith("_openvino_model"))):
        try:
            backend = open_backend(path, workers, threads)
        except UodError:
            if not export_metadata(path):  # with it, Ultralytics can run a larger batch, or another kind of head
                raise
    backend = backend or _in_torch(path, device or ("0" if suffix == ".engine" else "cpu"), workers * threads)
    if not backend.info.names:
        raise UodError(f"{path}: lacks the class names that `yolo export` records")
    return backend


def find_model(name: str | Path) -> Path:
    """The local or packaged file or folder behind a trained model's name."""
    path = Path(name) if os.path.exists(name) else packaged(Path(name))
    if path is None:
        raise UodError(f"{name}: no such model file; nothing is downloaded")
    if path.suffix.lower() in (".yaml", ".yml"):
        raise UodError(f"{name}: is a YAML file, not a trained model")
    if path.suffix.lower() == ".torchscript":
        raise UodError(f"{name}: TorchScript is code, which `uod` does not run; give the checkpoint or an ONNX file")
    return path


def model_digest(path: Path) -> str:
    """SHA-256 of the file, or of a folder's files in the order of their names."""
    return sha256_of(*sorted(filter(Path.is_file, path.rglob("[!.]*")))) if path.is_dir() else sha256_of(path)


def _in_onnx(path: Path, workers: int, threads: int) -> Backend:
    sha256 = model_digest(path)
    copy = export_cache.recall(sha256, workers, threads)
    if copy is None:
        loaded = _in_torch(path, "cpu", workers * threads)
        copy = export_cache.onnx_copy(loaded.engine.model, loaded.info, workers, threads)
        if copy is None:
            return loaded
        export_cache.remember(sha256, copy, network_metadata(loaded.engine.model))
    copy.path, copy.restore = path, restorer(copy.info)
    return copy


def _in_torch(path: Path, device: str, threads: int) -> TorchBackend:
    from uod_plugin.integration.safe_loading import load_model
    from uod_plugin.models.torch_backend import TorchBackend

    return TorchBackend(path, load_model(path).model, device, threads)
