"""Whether a board's TensorRT can read an ONNX graph."""

from __future__ import annotations

from typing import Iterator

import onnx
from onnx import numpy_helper

from uod_plugin.deploy.boards import OPSET, Board

_RESIZE_SETTINGS = {
    "mode": ("nearest", "linear"),
    "coordinate_transformation_mode": (
        "half_pixel",
        "pytorch_half_pixel",
        "tf_half_pixel_for_nn",
        "asymmetric",
        "align_corners",
    ),
}
_CONSTANT_INPUTS = {
    "CumSum": (1,),
    "InstanceNormalization": (1, 2),
    "Slice": (3,),
    "Squeeze": (1,),
    "TopK": (1,),
    "Unsqueeze": (1,),
}


def obstacles(model: onnx.ModelProto, board: Board) -> list[str]:
    """What the board lacks for this graph, each once and by name. Empty if nothing is known to stand in the way."""
    if not board.tensorrt:
        return []
    opset = max((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), default=0)
    found = [f"opset {opset} (export with opset={OPSET})"] if opset > board.max_opset else []
    if not board.has_int8 and any(node.op_type == "QuantizeLinear" for node in model.graph.node):
        found.append("INT8 on this GPU")
    return found + sorted(set(_in_graph(model.graph, board, {})))


def _in_graph(graph: onnx.GraphProto, board: Board, outer: dict[str, onnx.TensorProto]) -> Iterator[str]:
    constants = {**outer, **{tensor.name: tensor for tensor in graph.initializer}}
    for node in graph.node:
        if node.op_type == "Constant":
            constants[node.output[0]] = node.attribute[0].t
        if node.domain not in ("", "ai.onnx"):
            yield f"the operator {node.domain}.{node.op_type}"
        elif node.op_type not in board.operators:
            yield f"the operator {node.op_type}"
        else:
            yield from (f"{node.op_type} with {form}" for form in _unsupported_forms(node, constants))
        for attribute in node.attribute:
            if attribute.type == onnx.AttributeProto.GRAPH:
                yield from _in_graph(attribute.g, board, constants)


def _unsupported_forms(node: onnx.NodeProto, constants: dict[str, onnx.TensorProto]) -> Iterator[str]:
    inputs = dict(enumerate(node.input))
    for index in _CONSTANT_INPUTS.get(node.op_type, ()):
        if inputs.get(index) and inputs[index] not in constants:
            yield f"a computed value as input {index}"
    if node.op_type == "Resize":
        for attribute in node.attribute:
            if attribute.name in _RESIZE_SETTINGS and attribute.s.decode() not in _RESIZE_SETTINGS[attribute.name]:
                yield f"{attribute.name}={attribute.s.decode()}"
    elif node.op_type == "MaxPool" and len(node.output) > 1:
        yield "indices"
    elif node.op_type in ("QuantizeLinear", "DequantizeLinear") and inputs.get(2) in constants:
        zero = numpy_helper.to_array(constants[inputs[2]])
        if zero.any() or zero.dtype != "int8":
            yield "a zero point other than an INT8 zero"
