"""TensorRT 8.2 to 11. GPU memory goes through the CUDA runtime's C interface, because JetPack has no PyCUDA."""

import ctypes
import json
import os
import sys
import threading
from ctypes.util import find_library
from pathlib import Path
from typing import Any, Dict, Iterator, List, NamedTuple, Tuple

import numpy as np

from ..common.errors import UodError
from .backends import Backend, describe

TO_DEVICE, TO_HOST = 1, 2  # cudaMemcpyKind
# Where pip installs packages: NVIDIA's wheels for CUDA 13 and for earlier ones, and PyTorch's for Windows.
_FROM_PIP = (
    "nvidia/*/lib/libcudart.so.*",
    "nvidia/*/bin/**/cudart64_*.dll",
    "torch/lib/cudart64_*.dll",
)


class TensorRtBackend(Backend):
    runtime = "TensorRT"

    def __init__(self, path: Path, workers: int) -> None:
        import tensorrt

        metadata, plan = _split_header(path.read_bytes())
        self._logger = tensorrt.Logger(tensorrt.Logger.WARNING)  # it and the runtime must outlive the engine
        tensorrt.init_libnvinfer_plugins(self._logger, "")
        self._runtime = tensorrt.Runtime(self._logger)
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        if self._engine is None:
            raise UodError("is damaged, or was built by another TensorRT or for another GPU; build it again here")
        self._context = self._engine.create_execution_context()
        if self._context is None:
            raise UodError("does not fit in the GPU's free memory")

        tensors = _tensors(tensorrt, self._engine)
        if sorted(tensor.is_input for tensor in tensors) != [False, True]:
            raise UodError("must have one input and one output")
        if any(tensor.dtype != tensorrt.float32 or min(tensor.shape) < 1 for tensor in tensors):
            raise UodError("must have a fixed shape, and FP32 at its input and output")
        self._cuda = _Cuda()
        self._addresses = [self._cuda.allocate(4 * int(np.prod(tensor.shape))) for tensor in tensors]
        self._input = 0 if tensors[0].is_input else 1
        self.output_name, self._output_shape = tensors[1 - self._input].name, tensors[1 - self._input].shape
        info = describe(tensors[self._input].shape, metadata)
        self.info = info if metadata else info._replace(precision="as built")
        self.path, self.workers, self._lock = path, workers, threading.Lock()

    def __call__(self, tensor: np.ndarray) -> np.ndarray:
        tensor, output = np.ascontiguousarray(tensor, np.float32), np.empty(self._output_shape, np.float32)
        if tensor.shape != (1, self.info.channels, *self.info.imgsz):
            raise ValueError(f"the engine takes {self.info.imgsz}, not {tensor.shape}")
        with self._lock:
            self._cuda.copy(self._addresses[self._input], tensor.ctypes.data, tensor.nbytes, TO_DEVICE)
            self._cuda.wait()  # a copy from pageable memory can return before the GPU has it
            if not self._context.execute_v2(self._addresses):
                raise UodError("TensorRT could not run the engine; its own message is above")
            self._cuda.copy(output.ctypes.data, self._addresses[1 - self._input], output.nbytes, TO_HOST)
        return output[0]


def _split_header(data: bytes) -> Tuple[Dict[str, Any], bytes]:
    """An engine from `yolo export` starts with a length and JSON; one from trtexec does not."""
    end = 4 + int.from_bytes(data[:4], "little")
    if end < len(data) and data[4:5] == b"{":
        return json.loads(data[4:end].decode()), data[end:]
    return {}, data


class _Tensor(NamedTuple):
    name: str
    is_input: bool
    shape: Tuple[int, ...]
    dtype: Any


def _tensors(tensorrt: Any, engine: Any) -> List[_Tensor]:
    """In the order in which `execute_v2` takes their addresses."""
    if hasattr(engine, "num_io_tensors"):  # from 8.5; TensorRT 10 has no other way
        return [
            _Tensor(
                name,
                engine.get_tensor_mode(name) == tensorrt.TensorIOMode.INPUT,
                tuple(engine.get_tensor_shape(name)),
                engine.get_tensor_dtype(name),
            )
            for name in map(engine.get_tensor_name, range(engine.num_io_tensors))
        ]
    return [
        _Tensor(
            engine.get_binding_name(index),
            engine.binding_is_input(index),
            tuple(engine.get_binding_shape(index)),
            engine.get_binding_dtype(index),
        )
        for index in range(engine.num_bindings)
    ]


class _Cuda:
    def __init__(self) -> None:
        """With the first runtime that reaches the GPU: one may be newer than the driver."""
        cause = "no CUDA runtime was found; install CUDA, or run: pip install nvidia-cuda-runtime"
        for library in _runtimes():
            try:
                self._library = ctypes.CDLL(library)
                self._library.cudaGetErrorString.restype = ctypes.c_char_p
                self.wait()
                return
            except OSError:
                continue
            except UodError as error:
                cause = f"{library}: {error}"
        raise UodError(cause)

    def allocate(self, size: int) -> int:
        """Device memory that lasts as long as the process."""
        address = ctypes.c_void_p()
        self._check(self._library.cudaMalloc(ctypes.byref(address), ctypes.c_size_t(size)))
        return address.value or 0

    def copy(self, target: int, source: int, size: int, kind: int) -> None:
        pointer = ctypes.c_void_p
        self._check(self._library.cudaMemcpy(pointer(target), pointer(source), ctypes.c_size_t(size), kind))

    def wait(self) -> None:
        self._check(self._library.cudaDeviceSynchronize())

    def _check(self, status: int) -> None:
        if status:
            raise UodError(f"CUDA failed: {self._library.cudaGetErrorString(status).decode()}")


def _runtimes() -> Iterator[str]:
    """Where the CUDA runtime may be. The system's comes first, since on a Jetson no other works."""
    yield from ("libcudart.so", "/usr/local/cuda/lib64/libcudart.so")
    yield from filter(None, [find_library("cudart")])
    if os.environ.get("CUDA_PATH"):  # set by the installer for Windows
        yield from map(str, Path(os.environ["CUDA_PATH"]).glob("bin/**/cudart64_*.dll"))
    for folder in sys.path:
        yield from (str(file) for pattern in _FROM_PIP for file in sorted(Path(folder).glob(pattern), reverse=True))
