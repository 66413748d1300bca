"""Export a checkpoint in every format and precision that runs on a CPU, and score each on val.

    python benchmarks/deploy_accuracy.py uod-aquarium.pt ../shared/data/aquarium/data.yaml

`--only` picks rows by a part of their name. Further `key=value` arguments, such as restore=wiener, go to every row.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import torch
from ultralytics import YOLO
from ultralytics.cfg import parse_key_value_pair

from uod_plugin.infer.backends import silence_runtimes
from uod_plugin.integration.exporter import UodExporter

EXPORTS = {
    "TorchScript FP32": {"format": "torchscript"},
    "ONNX FP32": {"format": "onnx"},
    "ONNX FP16": {"format": "onnx", "quantize": 16},
    "ONNX INT8": {"format": "onnx", "quantize": 8},
    "ONNX INT8 for TensorRT": {"format": "onnx", "quantize": 8, "opset": 13},
    "OpenVINO FP32": {"format": "openvino"},
    "OpenVINO FP16": {"format": "openvino", "quantize": 16},
    "OpenVINO INT8": {"format": "openvino", "quantize": 8},
}
HALF = "PyTorch FP16 arithmetic"


def in_half(yolo: YOLO) -> YOLO:
    """Every layer computes in FP16, as on a GPU. The CPU runtimes only store FP16, and compute in something wider."""

    def to_half(module: torch.nn.Module, inputs: tuple) -> tuple:
        module.half()
        return (inputs[0].half(), *inputs[1:])

    yolo.model.register_forward_pre_hook(to_half)
    yolo.model.register_forward_hook(lambda _module, _inputs, output: output[0].float())
    return yolo


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("data")
    parser.add_argument("options", nargs="*", type=parse_key_value_pair)
    parser.add_argument("--only", default="")
    args = parser.parse_args()
    options = dict(args.options)
    silence_runtimes()

    scores = {}
    with tempfile.TemporaryDirectory() as scratch:
        model = shutil.copy(args.model, scratch)
        common = {"data": args.data, "plots": False, "verbose": False, "project": scratch, "batch": 1}
        scores["PyTorch FP32"] = YOLO(model).val(**common, **options).box
        if args.only in HALF:
            scores[HALF] = in_half(YOLO(model)).val(**common, **options).box
        for name, arguments in EXPORTS.items():
            if args.only in name:
                UodExporter.for_tensorrt = "TensorRT" in name
                calibration = {"data": args.data} if arguments.get("quantize") == 8 else {}
                file = YOLO(model).export(**arguments, **calibration, **options)
                scores[name] = YOLO(file).val(**common).box
    print("| export | mAP50 | change | mAP50-95 | change |\n|---|---|---|---|---|")
    base = scores["PyTorch FP32"]
    for name, box in scores.items():
        cells = (
            f"{100 * new:.2f} | {100 * (new - old):+.2f}" for new, old in ((box.map50, base.map50), (box.map, base.map))
        )
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
