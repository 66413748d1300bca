"""The export formats that we have tried, what each needs, and what it can carry."""

from __future__ import annotations

import shutil
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Callable

import numpy as np
import torch
from ultralytics.utils import LOGGER

from uod_plugin.common.errors import UodError
from uod_plugin.infer.backends import NcnnBackend

WITH_RESTORATION = ("onnx", "openvino", "torchscript", "engine")
TRIED = (*WITH_RESTORATION, "ncnn")
"""These trace the whole model. Others rebuild or cut it."""
ENGINE = ("engine", "tensorrt", "trt")
_MODULES = {"engine": ("tensorrt",), "openvino": ("openvino",), "ncnn": ("ncnn", "pnnx")}
"""Each format's are in the extra of its name."""


def require_gpu(device: object) -> None:
    if not torch.cuda.is_available() or device == "cpu":
        raise UodError(
            "format=engine needs an NVIDIA GPU, and "
            + ("device=cpu has none" if torch.cuda.is_available() else "PyTorch finds none here")
            + ". An engine runs only on the kind of GPU that built it. For a Jetson, run "
            "`uod jetson MODEL --board nano|xavier|orin|thor --out DIR`, and build the engine from DIR on the board."
        )


def check_format(name: str, has_motion: bool, restores: bool) -> None:
    """Refuse what cannot be exported, before the work is done. `name` is Ultralytics' own name for the format."""
    if has_motion and name not in TRIED:
        raise UodError(f"format={name} cannot carry a motion model; use {', '.join(TRIED)}, or pass motion=False")
    if restores and name not in WITH_RESTORATION:
        raise UodError(f"format={name} cannot carry restoration; use {', '.join(WITH_RESTORATION)}")
    if name not in TRIED:
        LOGGER.warning(
            f"format={name} has not been tried with uod_plugin, which installs no package for it. Compare the export "
            f"with its checkpoint in `yolo val`, or use {', '.join(TRIED)}."
        )
    missing = [module for module in _MODULES.get(name, ()) if not find_spec(module)]
    if missing:
        raise UodError(
            f"format={name} needs {' and '.join(missing)}, which the {name} extra installs. "
            f'In a clone of uod_plugin, run: pip install ".[{name}]"'
        )


def checked_ncnn(export: Callable[[], str], network: Any, example: torch.Tensor) -> str:
    """PNNX reports success also for a graph that NCNN cannot load, or that computes something else."""
    image = np.random.default_rng(0).random((1, *example.shape[1:]), np.float32)
    try:
        folder = export()
        found = NcnnBackend(Path(folder), 1, fp16=False)(image)
    except (UodError, SyntaxError):  # PNNX writes an operator that it does not know into a Python file, and loads that
        raise UodError("format=ncnn: the model has an operator that NCNN lacks; use format=onnx") from None
    wanted = network(torch.from_numpy(image).to(example.device))[0].cpu().numpy()
    tolerance = 0.02 * np.abs(wanted).max(1, keepdims=True) + 0.005  # the weights may be stored in FP16
    if found.shape != wanted.shape or not (np.abs(found - wanted) <= tolerance).all():
        raise UodError("format=ncnn: NCNN computes other boxes than the checkpoint does; use format=onnx")
    Path(folder, "model_ncnn.py").unlink(missing_ok=True)  # a sample program, with this computer's paths in it
    shutil.rmtree(Path(folder, "__pycache__"), ignore_errors=True)
    return folder
