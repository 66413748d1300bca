"""The folder that `uod jetson` writes."""

import hashlib
import json
from importlib.util import find_spec
from pathlib import Path
from typing import List, Optional

from .boxes import IOU
from .errors import RunnerError

FORMAT = 1
MANIFEST, ONNX, ENGINE, SAMPLES = "bundle.json", "model.onnx", "model.engine", "samples"
STAMPED_OUTPUT = (
    "output0_of_"  # then the graph's hash: an engine keeps its tensors' names, and nothing else of its past
)


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for block in iter(lambda: file.read(1 << 20), b""):
            digest.update(block)
    return digest.hexdigest()


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            manifest = json.loads((path / MANIFEST).read_text(encoding="utf-8"))
            if manifest["format"] != FORMAT:
                raise RunnerError(f"{path / MANIFEST}: is in format {manifest['format']}; this runner reads {FORMAT}")
            self.names: List[str] = manifest["names"]
            self.shape = tuple(manifest["input_shape"])
            self.quantize: int = manifest["quantize"]
            self.onnx_sha256: str = manifest["onnx_sha256"]
            self.output_name: str = manifest["output_name"]
            self.iou: float = manifest.get("iou", IOU)  # earlier folders have none
            self.samples = manifest["samples"]
        except (ValueError, KeyError, TypeError):
            raise RunnerError(f"{path / MANIFEST}: is damaged; copy the folder again") from None

    def model(self, backend: Optional[str]) -> Path:
        """By default the engine, wherever TensorRT is. A Jetson never falls back to its CPU unasked."""
        if backend == "onnx" or (backend is None and not (self.path / ENGINE).exists() and not find_spec("tensorrt")):
            return self.path / ONNX
        if not (self.path / ENGINE).exists():
            raise RunnerError(f"{self.path / ENGINE}: is not built yet; run build_engine.sh, or pass --backend onnx")
        return self.path / ENGINE
