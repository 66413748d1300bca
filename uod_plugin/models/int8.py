"""Where INT8 calibration looks, and which layers stay in floating point.

Restoration stays: it sharpens differences of a few grey levels, which one INT8 step would swallow. So do the heads'
output convolutions, which cost little time and much accuracy, and attention, whose few sums take less time than
the conversions around them would.
"""

from __future__ import annotations

import re
from typing import Any, Callable

import numpy as np
from torch.utils.data import Subset

CALIBRATION_IMAGES = 500

_FIRST_LAYER = re.compile(r"[/.]model\.0[/.]")
_HEAD_OUTPUT_OR_CBAM = re.compile(r"cv[23]\.\d+\.2(_\d+)?/|[/.](dfl|channel|spatial)[/.]")


def spread(dataset: Any, fraction: float, batch: int) -> Subset:
    """Images from end to end of `dataset`, whose first ones may all be one clip. `fraction` is a share or a count.

    They fill at least one batch, with repeats if need be.
    """
    count = CALIBRATION_IMAGES if fraction == 1 else fraction if fraction > 1 else round(fraction * len(dataset))
    chosen = np.linspace(0, len(dataset) - 1, max(int(min(count, len(dataset))), batch)).round().astype(int)
    return Subset(dataset, chosen.tolist())


def _spared(inputs_of: dict[str, list[str]]) -> set[str]:
    """The names to leave in floating point, given each node's producers in the order in which nodes run."""
    first = next(
        (name for name in inputs_of if _FIRST_LAYER.search(name) and "conv" in name.split("/")[-1].lower()), ""
    )
    spared, waiting = set(), list(inputs_of.get(first, ()))
    while waiting:
        name = waiting.pop()
        if name not in spared:
            spared.add(name)
            waiting += inputs_of[name]
    return spared | set(filter(_HEAD_OUTPUT_OR_CBAM.search, inputs_of))


def quantize_onnx(
    stock: Callable[..., None], source: Any, target: Any, reader: Any, tensorrt: bool = False, **_: Any
) -> None:
    """Stands in for ONNX Runtime's `quantize_static`, which is `stock`."""
    import onnx
    from onnxruntime.quantization import QuantType

    nodes = onnx.load(source).graph.node
    producer = {output: node.name for node in nodes for output in node.output}
    spared = _spared({node.name: [producer[name] for name in node.input if name in producer] for node in nodes})
    # TensorRT takes only zero points of zero, no INT32 bias, and weights that it rounds itself.
    options = {
        "ActivationSymmetric": True,
        "QuantizeBias": False,
        "AddQDQPairToWeight": True,
        "DedicatedQDQPair": True,
        "OpTypesToExcludeOutputQuantization": ["Conv"],
    }
    stock(
        source,
        target,
        reader,
        per_channel=True,
        activation_type=QuantType.QInt8 if tensorrt else QuantType.QUInt8,
        op_types_to_quantize=["Conv"],
        nodes_to_exclude=sorted(spared),
        extra_options=options if tensorrt else {},
    )


def quantize_openvino(stock: Callable[..., None], model: Any, batches: Any, ignored: set[str], *args: Any) -> None:
    """Stands in for Ultralytics' quantiser, which is `stock`."""
    operations = [node for node in model.get_ordered_ops() if node.get_type_name() not in ("Constant", "Parameter")]
    inputs_of: dict[str, list[str]] = {}
    for node in operations:
        producers = (value.get_node().get_friendly_name() for value in node.input_values())
        inputs_of[node.get_friendly_name()] = [name for name in producers if name in inputs_of]
    stock(model, batches, ignored | _spared(inputs_of), *args)
