"""A network as a function from a (1, C, H, W) tensor to its output for that image."""

import functools
import os
import sys
import threading
from pathlib import Path
from typing import Any, Callable, Mapping, Optional, Sequence, Union

import numpy as np

from ..common.errors import UodError
from ..motion.background import CHANNELS
from .info import ModelInfo

NCNN_FOLDER = "model_ncnn_model"  # in a board's folder


class Backend:
    """Up to `workers` threads may call it at once, and any number of detectors may share it."""

    path: Path
    info: ModelInfo
    runtime: str
    workers = 1
    output_name = ""
    restore: Optional[Callable[[np.ndarray], np.ndarray]] = None  # what a checkpoint wants done to each scaled image

    def __call__(self, tensor: np.ndarray) -> np.ndarray:
        raise NotImplementedError


def describe(dimensions: Sequence[Any], metadata: Mapping[str, Any]) -> ModelInfo:
    """An export's metadata, with the input's dimensions wherever the graph fixes them."""
    info = ModelInfo.read(metadata)
    if info.task != "detect" or info.head == "RTDETRDecoder":
        raise UodError("is not a YOLO detection model")
    stated, fixed = (1, info.channels, *info.imgsz), [isinstance(side, int) and side > 0 for side in dimensions]
    shape = [side if is_fixed else other for side, is_fixed, other in zip(dimensions, fixed, stated)]
    # An engine from trtexec has no metadata. Its folder's self-test shows that it is the right one.
    allowed = [[1, 3], [1, CHANNELS]] if info.motion or not metadata else [[1, 3]]
    if len(dimensions) != 4 or shape[:2] not in allowed or not all(shape):
        raise UodError(f"takes {list(dimensions)}, not one colour image; export it with batch=1")
    return info._replace(channels=shape[1], imgsz=(shape[2], shape[3]), static=any(fixed[2:]), motion=shape[1] > 3)


def silence_runtimes() -> None:
    """ONNX Runtime and OpenVINO report their use to their makers, from their import on, unless told not to."""
    os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    # Older versions have no such switch. OpenVINO does without this package if it cannot be imported.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]


class OnnxBackend(Backend):
    runtime = "ONNX Runtime"

    def __init__(self, path: Path, workers: int, threads: int, info: Optional[ModelInfo] = None) -> None:
        silence_runtimes()
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the decoder needs those cycles
        self._session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
        if len(self._session.get_inputs()) != 1:
            raise UodError("takes more inputs than an image")
        self._input, self.output_name = self._session.get_inputs()[0], self._session.get_outputs()[0].name
        self.path, self.workers = path, workers
        self.info = info or describe(self._input.shape, self._session.get_modelmeta().custom_metadata_map)

    def __call__(self, tensor: np.ndarray) -> np.ndarray:
        dtype = np.float16 if "float16" in self._input.type else np.float32
        output = self._session.run(None, {self._input.name: np.ascontiguousarray(tensor, dtype)})[0]
        return np.asarray(output[0], np.float32)


class OpenVinoBackend(Backend):
    runtime = "OpenVINO"

    def __init__(self, folder: Path, workers: int, threads: int) -> None:
        silence_runtimes()
        import openvino

        metadata, core = _metadata_in(folder), openvino.Core()
        model = core.read_model(next(folder.glob("*.xml")))
        info = describe([side.get_length() if side.is_static else -1 for side in model.input().partial_shape], metadata)
        settings = {"NUM_STREAMS": workers, "INFERENCE_NUM_THREADS": workers * threads, "ENABLE_CPU_PINNING": False}

        @functools.lru_cache(maxsize=4)
        def compiled(*shape: int) -> Any:
            """For one shape, which runs faster than a dynamic graph."""
            model.reshape(list(shape))
            return core.compile_model(model, "CPU", settings), threading.local()

        self.path, self.workers, self._compiled, self._lock = folder, workers, compiled, threading.Lock()
        if info.precision != "INT8":  # the CPU decides, whatever the file stores
            arithmetic = core.get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name()
            info = info._replace(precision={"bf16": "bfloat16", "f16": "FP16"}.get(arithmetic, "FP32"))
        self.info = info

    def __call__(self, tensor: np.ndarray) -> np.ndarray:
        with self._lock:
            compiled, own = self._compiled(*tensor.shape)
            if not hasattr(own, "request"):
                own.request = compiled.create_infer_request()
                # OpenVINO lets go of the GIL halfway through setting up its NumPy types, in a process's first
                # inference. A second thread that arrives then keeps the GIL while it waits, and both wait for ever.
                return np.asarray(own.request.infer(tensor, share_inputs=True)[0][0])
        return np.asarray(own.request.infer(tensor, share_inputs=True)[0][0])


class NcnnBackend(Backend):
    """An FP16 export computes in FP16 where the CPU can, as a Raspberry Pi 5's does, unless `fp16` is off."""

    runtime = "NCNN"

    def __init__(self, folder: Path, threads: int, fp16: bool = True) -> None:
        import ncnn

        metadata = _metadata_in(folder)
        self.path, self.info = folder, describe((1, metadata["channels"], *metadata["imgsz"]), metadata)
        self._net, self._mat = ncnn.Net(), ncnn.Mat
        options = self._net.opt
        options.num_threads, options.use_vulkan_compute, options.use_bf16_storage = threads, False, False
        fp16 = fp16 and self.info.precision == "FP16"
        options.use_fp16_packed = options.use_fp16_storage = options.use_fp16_arithmetic = fp16
        graph = next(folder.glob("*.param"))
        if self._net.load_param(str(graph)) or self._net.load_model(str(graph.with_suffix(".bin"))):
            raise UodError("NCNN cannot load it: it is damaged, or has a layer that NCNN lacks")

    def __call__(self, tensor: np.ndarray) -> np.ndarray:
        image = np.ascontiguousarray(tensor[0], np.float32)  # NCNN reads this very memory
        with self._net.create_extractor() as extractor:
            extractor.input(self._net.input_names()[0], self._mat(image))
            failed, output = extractor.extract(self._net.output_names()[0])
        if failed:
            raise UodError("NCNN could not run the network")
        return np.array(output)


def _metadata_in(folder: Path) -> Mapping[str, Any]:
    import yaml

    return dict(yaml.safe_load((folder / "metadata.yaml").read_text(encoding="utf-8")))


def open_backend(path: Union[str, Path], workers: int = 1, threads: int = 1) -> Backend:
    """An ONNX file, an engine, or an OpenVINO or NCNN folder, for `workers` frames at once with `threads` each."""
    from .engine import TensorRtBackend

    path = Path(path)
    if not path.exists():
        raise UodError(f"{path}: no such model")
    try:
        if path.is_dir() and any(path.glob("*.param")):
            return NcnnBackend(path, workers * threads)
        if path.is_dir():
            return OpenVinoBackend(path, workers, threads)
        if path.suffix.lower() == ".onnx":
            return OnnxBackend(path, workers, threads)
        if path.suffix.lower() == ".engine":
            return TensorRtBackend(path, workers)
        raise UodError("is not an ONNX file, a TensorRT engine, or an OpenVINO or NCNN folder")
    except ImportError as error:
        raise UodError(f"{path}: needs a package that this Python lacks: {error}") from None
    except Exception as error:  # each runtime has error types of its own
        cause = str(error) if isinstance(error, UodError) else "cannot be loaded: " + " ".join(str(error).split())
        raise UodError(f"{path}: {cause}") from None
