"""Stands in for TensorRT's Python interface, in the version STAND_IN_TENSORRT. Its engines are ONNX files."""

import ctypes
import os
from types import SimpleNamespace

import numpy as np
import onnxruntime

__version__ = os.environ["STAND_IN_TENSORRT"] + ".0"
float32 = "float32"
TensorIOMode = SimpleNamespace(INPUT="input", OUTPUT="output")


class Logger:
    WARNING = 2

    def __init__(self, severity):
        pass


def init_libnvinfer_plugins(logger, namespace):
    return True


class Runtime:
    def __init__(self, logger):
        pass

    def deserialize_cuda_engine(self, plan):
        if not plan.startswith(b"ftrt"):
            return None
        session = onnxruntime.InferenceSession(plan[4:], providers=["CPUExecutionProvider"])
        return Engine8(session) if os.environ["STAND_IN_TENSORRT"] == "8.2" else Engine10(session)


class Engine:
    def __init__(self, session):
        self._session = session
        self._tensors = session.get_inputs() + session.get_outputs()

    def create_execution_context(self):
        return SimpleNamespace(execute_v2=self._execute)

    def _execute(self, addresses):
        images, output = (
            np.ctypeslib.as_array(ctypes.cast(address, ctypes.POINTER(ctypes.c_float)), tuple(tensor.shape))
            for address, tensor in zip(addresses, self._tensors)
        )
        output[:] = self._session.run(None, {"images": images})[0].astype(np.float16)
        return True


class Engine8(Engine):
    num_bindings = 2

    def get_binding_name(self, index):
        return self._tensors[index].name

    def binding_is_input(self, index):
        return index == 0

    def get_binding_shape(self, index):
        return self._tensors[index].shape

    def get_binding_dtype(self, index):
        return float32


class Engine10(Engine):
    num_io_tensors = 2

    def get_tensor_name(self, index):
        return self._tensors[index].name

    def get_tensor_mode(self, name):
        return TensorIOMode.INPUT if name == "images" else TensorIOMode.OUTPUT

    def get_tensor_shape(self, name):
        return {tensor.name: tensor.shape for tensor in self._tensors}[name]

    def get_tensor_dtype(self, name):
        return float32
