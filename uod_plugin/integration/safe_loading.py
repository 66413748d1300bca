"""Models for `uod` commands: no code in the file runs, and nothing is sent, installed or downloaded."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Callable

from ultralytics import YOLO
from ultralytics.nn import tasks
from ultralytics.utils import downloads

from uod_plugin.common.errors import UodError
from uod_plugin.common.files import sha256_of
from uod_plugin.integration.lookup import WEIGHTS, located
from uod_plugin.integration.privacy import go_private
from uod_plugin.integration.seams import diverted


def load_model(path: str | Path) -> YOLO:
    """A checkpoint, an export or a model YAML, ours or stock. Only a YAML or our own weights need not be local."""
    path = located(str(path).strip())  # stripped, as Ultralytics will
    is_yaml = path.suffix.lower() in (".yaml", ".yml")
    if not (path.exists() or is_yaml):
        raise UodError(f"{path}: no such model file; nothing is downloaded")
    if path.suffix.lower() == ".pt" and not (tasks._SafeLoad.SUPPORTED or _is_packaged(path)):
        raise UodError(
            f"{path}: cannot be loaded safely by PyTorch before 2.6. "
            "Upgrade it, or run `yolo export format=onnx opset=13` and give the ONNX file."
        )
    go_private()
    # Ultralytics would replace a damaged `yolo26n.pt` with a download.
    with diverted(downloads, "attempt_download_asset", lambda _stock, file: str(file)):  # noqa: SIM117  (Python 3.8)
        with diverted(tasks, "torch_safe_load", _weights_only):
            try:
                return YOLO(str(path.absolute() if path.exists() else path))
            except UodError:
                raise
            except Exception as error:  # a damaged pickle can fail with any type of error
                raise UodError(f"{path}: {_cause(error)}") from error


def _is_packaged(path: Path) -> bool:
    """Whether it has the very bytes of weights that ship with the package, and so is as trusted as our code."""
    return path.is_file() and sha256_of(path) in map(sha256_of, WEIGHTS.glob("*.pt"))


def _weights_only(stock: Callable[..., Any], weight: str) -> Any:
    return stock(weight, safe_only=tasks._SafeLoad.SUPPORTED)  # an older PyTorch gets only our own weights


def _cause(error: Exception) -> str:
    if "outside the supported" in str(error):
        return "is not a checkpoint, or holds more than weights and known layers; it was not loaded"
    if isinstance(error, FileNotFoundError):
        return "no such model file; nothing is downloaded"
    return "cannot be loaded as a model: " + str(error).replace("ERROR ❌️ ", "").strip().split("\n")[0]
