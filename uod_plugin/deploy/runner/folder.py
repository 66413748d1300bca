"""The folder that `uod jetson` writes."""

import json
from importlib.util import find_spec
from pathlib import Path
from typing import Optional, Union

from ...common.errors import UodError
from ...infer import ModelInfo
from ...infer.backends import NCNN_FOLDER

FORMAT = 1
MANIFEST, ONNX, ENGINE, SAMPLES = "bundle.json", "model.onnx", "model.engine", "samples"
STAMPED_OUTPUT = (
    "output0_of_"  # then the graph's hash: an engine keeps its tensors' names, and nothing else of its past
)


class Folder:
    def __init__(self, path: Union[str, Path]) -> None:
        self.path = path = Path(path)
        try:
            manifest = json.loads((path / MANIFEST).read_text(encoding="utf-8"))
            if manifest["format"] != FORMAT:
                raise UodError(f"{path / MANIFEST}: is in format {manifest['format']}; this runner reads {FORMAT}")
            self.info = ModelInfo.read({**manifest, "names": manifest["names"], "imgsz": manifest["input_shape"]})
            self.quantize: int = manifest["quantize"]
            self.onnx_sha256: str = manifest["onnx_sha256"]
            self.output_name: str = manifest["output_name"]
            self.samples = manifest["samples"]
        except (ValueError, KeyError, TypeError):
            raise UodError(f"{path / MANIFEST}: is damaged; copy the folder again") from None

    def model(self, backend: Optional[str] = None) -> Path:
        """By default the engine, wherever TensorRT is. A Jetson never falls back to its CPU unasked."""
        if backend is None and (self.path / NCNN_FOLDER).exists():  # only a Raspberry Pi's folder has one
            return self.path / NCNN_FOLDER
        if backend == "onnx" or (backend is None and not (self.path / ENGINE).exists() and not find_spec("tensorrt")):
            return self.path / ONNX
        if not (self.path / ENGINE).exists():
            raise UodError(f"{self.path / ENGINE}: is not built yet; run build_engine.sh, or pass --backend onnx")
        return self.path / ENGINE
