"""ONNX export of `amax` and `amin` for PyTorch 1.11, the newest that a Jetson Nano's Ultralytics image has."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
from ultralytics.utils.checks import check_version


def register_missing_operators() -> None:
    if check_version(torch.__version__, "<1.12"):
        for name, operator in (("amax", "ReduceMax"), ("amin", "ReduceMin")):
            torch.onnx.register_custom_op_symbolic(f"::{name}", partial(_reduce, operator), 9)


def _reduce(operator: str, graph: Any, tensor: Any, dims: Any, keepdim: Any) -> Any:
    from torch.onnx.symbolic_helper import _parse_arg

    return graph.op(operator, tensor, axes_i=_parse_arg(dims, "is"), keepdims_i=_parse_arg(keepdim, "i"))
