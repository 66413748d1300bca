"""Any trained detector as a `Backend`. No code in the file runs, and nothing is sent, installed or downloaded."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from uod_plugin.common.cores import usable_cores
from uod_plugin.common.errors import UodError
from uod_plugin.common.files import sha256_of
from uod_plugin.infer.backends import Backend, open_backend, silence_runtimes
from uod_plugin.integration.lookup import packaged
from uod_plugin.models import export_cache
from uod_plugin.models.info import export_metadata, network_metadata, restorer

if TYPE_CHECKING:
    from uod_plugin.models.torch_backend import TorchBackend

_CPU_FOLDERS = ("_openvino_model", "_ncnn_model")


def load_backend(
    model: str | Path, device: str | None = None, *, workers: int | None = None, threads: int = 1, onnx: bool = True
) -> Backend:
    """A checkpoint or an export, ours or stock, on the CPU unless `device` names another as `yolo` would.

    It runs `workers` frames at once, by default one a core, with `threads` each. On a CPU a checkpoint runs in ONNX
    Runtime, from a cached copy, unless `onnx` is off.
    """
    path, workers = find_model(model), workers or usable_cores()
    on_cpu, suffix = device in (None, "cpu"), path.suffix.lower()
    backend: Backend
    if suffix == ".pt" and onnx and on_cpu:
        backend = _in_onnx(path, workers, threads)
    elif suffix == ".engine" and (on_cpu or device == "0"):
        backend = _natively(path, "0", workers, threads)
    elif on_cpu and (suffix == ".onnx" or path.name.endswith(_CPU_FOLDERS)):
        backend = _natively(path, "cpu", workers, threads)
    else:
        backend = _in_torch(path, device or "cpu", workers * threads)
        if not on_cpu:
            _refuse_cpu(backend, str(device))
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
    if re.search(r"\.(torchscript|pt2)(?!.*\.(pt|onnx|engine)$)", path.name.lower()):  # Ultralytics goes by the last
        raise UodError(f"{name}: this export is code, which `uod` does not run; give the checkpoint or an ONNX file")
    return path


def model_digest(path: Path) -> str:
    """SHA-256 of the file, or of a folder's files in the order of their names."""
    return sha256_of(*sorted(filter(Path.is_file, path.rglob("[!.]*")))) if path.is_dir() else sha256_of(path)


def default_device(model: str | Path) -> str:
    """The first GPU, if there is one and this model can use it."""
    silence_runtimes()
    import onnxruntime
    import torch

    suffix = Path(model).suffix.lower()
    can = suffix in (".pt", ".engine") or (
        suffix == ".onnx" and "CUDAExecutionProvider" in onnxruntime.get_available_providers()
    )
    return "0" if can and torch.cuda.is_available() else "cpu"


def _natively(path: Path, device: str, workers: int, threads: int) -> Backend:
    """In our own back end, or else in Ultralytics', which can run a larger batch or another kind of head."""
    try:
        return open_backend(path, workers, threads)
    except UodError:
        if export_metadata(path):
            with suppress(UodError):  # the first error names the cause
                return _in_torch(path, device, workers * threads)
        raise


def _refuse_cpu(backend: TorchBackend, device: str) -> None:
    """Ultralytics falls back to the CPU where a runtime cannot use the device."""
    kind = backend.engine.format
    if kind == "onnx" and backend.engine.session.get_providers()[0] == "CPUExecutionProvider":
        advice = "install onnxruntime-gpu in the place of onnxruntime, give the checkpoint"
    elif kind in ("openvino", "ncnn") and not device.startswith("vulkan"):
        advice = "give the checkpoint"
    else:
        return
    raise UodError(f"{backend.path}: cannot run on --device {device} here; {advice}, or use --device cpu")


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
