"""An exported network as a function from (1, C, H, W) to its first output, which several threads may call at once."""

import ast
import os
import sys
import threading
from pathlib import Path
from typing import Any, List, Mapping, Sequence, Tuple

import numpy as np

from .background import CHANNELS
from .boxes import IOU
from .errors import RunnerError


class Network:
    runtime: str
    precision: str
    shape: Tuple[int, int]  # the input's height and width
    channels = 3  # or CHANNELS, for a model that takes a background
    names: List[str]  # empty where the file holds none
    output_name = ""
    iou = IOU  # the most overlap between its boxes, by default

    def __call__(self, tensor: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _describe(self, dimensions: Sequence[Any], metadata: Mapping[str, Any]) -> None:
        """Take shape and names from the input's dimensions, where they are fixed, and from Ultralytics' metadata."""
        if metadata.get("task", "detect") != "detect" or metadata.get("head") == "RTDETRDecoder":
            raise RunnerError("is not a YOLO detection model")
        stated = [1, 3, *_literal(metadata.get("imgsz", [0, 0]))]
        shape = [side if isinstance(side, int) and side > 0 else other for side, other in zip(dimensions, stated)]
        # An engine from trtexec has no metadata, and is vouched for by its folder's self-test.
        allowed = [[1, 3], [1, CHANNELS]] if metadata.get("motion") or not metadata else [[1, 3]]
        if len(dimensions) != 4 or shape[:2] not in allowed or not all(shape):
            raise RunnerError(f"takes {list(dimensions)}, not one colour picture; export it with batch=1")
        self.channels, self.shape = shape[1], (shape[2], shape[3])
        self.names = [str(name) for name in _literal(metadata.get("names", {})).values()]
        self.iou = float(metadata.get("iou", IOU))
        self.precision = {8: "INT8", 16: "FP16"}.get(_literal(metadata.get("args", {})).get("quantize"), "FP32")


def _literal(value: Any) -> Any:
    return ast.literal_eval(value) if isinstance(value, str) else value  # ONNX stores metadata as text


class OnnxNetwork(Network):
    runtime = "ONNX Runtime"

    def __init__(self, path: Path, threads: int) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the decoder needs those cycles
        self._session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
        if len(self._session.get_inputs()) != 1:
            raise RunnerError("takes more inputs than a picture")
        self._input, self.output_name = self._session.get_inputs()[0], self._session.get_outputs()[0].name
        self._describe(self._input.shape, self._session.get_modelmeta().custom_metadata_map)

    def __call__(self, tensor: np.ndarray) -> np.ndarray:
        dtype = np.float16 if "float16" in self._input.type else np.float32
        output = self._session.run(None, {self._input.name: tensor.astype(dtype, copy=False)})[0]
        return np.asarray(output[0], np.float32)


class OpenVinoNetwork(Network):
    runtime = "OpenVINO"

    def __init__(self, folder: Path, workers: int, threads: int) -> None:
        sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]  # or the import is reported
        import openvino
        import yaml

        metadata = yaml.safe_load((folder / "metadata.yaml").read_text(encoding="utf-8"))
        core = openvino.Core()
        model = core.read_model(next(folder.glob("*.xml")))
        self._describe([side.get_length() if side.is_static else -1 for side in model.input().partial_shape], metadata)
        model.reshape([1, self.channels, *self.shape])
        settings = {"NUM_STREAMS": workers, "INFERENCE_NUM_THREADS": workers * threads, "ENABLE_CPU_PINNING": False}
        self._compiled = core.compile_model(model, "CPU", settings)
        if self.precision != "INT8":  # the CPU decides, whatever the file stores
            arithmetic = self._compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()
            self.precision = {"bf16": "bfloat16", "f16": "FP16"}.get(arithmetic, "FP32")
        self._local = threading.local()

    def __call__(self, tensor: np.ndarray) -> np.ndarray:
        if not hasattr(self._local, "request"):
            self._local.request = self._compiled.create_infer_request()
        return np.asarray(self._local.request.infer(tensor, share_inputs=True)[0][0])


def open_network(path: Path, workers: int = 1, threads: int = 1) -> Network:
    """An ONNX file, a TensorRT engine or an OpenVINO folder, for `workers` callers that each get `threads`."""
    from .engine import TensorRtNetwork

    if not path.exists():
        raise RunnerError(f"{path}: no such model")
    try:
        if path.is_dir():
            return OpenVinoNetwork(path, workers, threads)
        if path.suffix.lower() == ".onnx":
            return OnnxNetwork(path, threads)
        if path.suffix.lower() == ".engine":
            return TensorRtNetwork(path)
        raise RunnerError("is not an ONNX file, a TensorRT engine or an OpenVINO folder")
    except ImportError as error:
        raise RunnerError(f"{path}: needs a package that this Python lacks: {error}") from None
    except Exception as error:  # each runtime has error types of its own
        cause = str(error) if isinstance(error, RunnerError) else "cannot be loaded: " + " ".join(str(error).split())
        raise RunnerError(f"{path}: {cause}") from None
