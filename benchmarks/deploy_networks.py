"""The time of each network alone, in each runtime: one thread, CPU time, the networks taking turns at every call.

    python benchmarks/deploy_networks.py ../shared/data/aquarium/data.yaml

The networks are untrained, which does not change their time. The dataset gives the class count and INT8's ranges.
It fails if YOLO-UOD takes over 15% longer than YOLOv4-tiny in any row.
"""

import argparse
import logging
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from ultralytics.nn.tasks import DetectionModel
from ultralytics.utils import LOGGER

from uod_plugin.data.dataset import read_dataset
from uod_plugin.deploy.exporting import export_into
from uod_plugin.infer import Backend, open_backend
from uod_plugin.models.torch_backend import TorchBackend

MODELS = ("yolo-uod.yaml", "yolov4-tiny.yaml", "yolo26n.yaml")
ROUTES = {
    "torch": None,
    "onnx": {"format": "onnx"},
    "openvino": {"format": "openvino"},
    "openvino-int8": {"format": "openvino", "quantize": 8, "fraction": 4},
}
LIMIT = 1.15


def untrained(name: str, classes: int, images: torch.Tensor) -> DetectionModel:
    """With batch-norm statistics from `images`: with none, the activations dwindle and INT8 finds no ranges."""
    model = DetectionModel(name, nc=classes, verbose=False)
    with torch.no_grad():
        for module in model.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1.0
        model.train()(images)
    model.args, model.task = {"imgsz": 416, "data": None}, "detect"
    return model.eval()


def network(name: str, route: str, shape: tuple, data: Path) -> Backend:
    model = untrained(name, len(read_dataset(data).names), torch.rand(2, 3, 128, 128))
    if ROUTES[route] is None:
        return TorchBackend(Path(name), model)
    folder = Path(tempfile.mkdtemp())
    return open_backend(export_into(folder, model, shape, data, **ROUTES[route]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--shape", type=int, nargs=2, default=(416, 416), metavar=("HEIGHT", "WIDTH"))
    parser.add_argument("--routes", nargs="+", choices=ROUTES, default=list(ROUTES))
    parser.add_argument("--calls", type=int, default=40)
    args = parser.parse_args()

    LOGGER.setLevel(logging.WARNING)
    tensor = np.random.default_rng(0).random((1, 3, *args.shape), np.float32)
    print("| runtime | YOLO-UOD, ms | YOLOv4-tiny, ms | YOLO26n, ms | ÷ YOLOv4-tiny | ÷ YOLO26n |\n" + "|---" * 6 + "|")
    worst = 0.0
    with tempfile.TemporaryDirectory() as tempfile.tempdir:
        for route in args.routes:
            networks = [network(name, route, tuple(args.shape), args.data) for name in MODELS]
            torch.set_num_threads(1)
            times_ms = np.zeros((args.calls, len(networks)))
            for call, index in np.ndindex(times_ms.shape):
                networks[index](tensor)  # as in a video, the weights are in the cache from the frame before
                start_s = time.process_time()
                networks[index](tensor)
                times_ms[call, index] = 1000 * (time.process_time() - start_s)
            ratios = np.median(times_ms[:, :1] / times_ms[:, 1:], 0)
            cells = [f"{ms:.1f}" for ms in np.median(times_ms, 0)] + [f"{ratio:.3f}" for ratio in ratios]
            print(f"| {networks[0].runtime}, {networks[0].info.precision} | {' | '.join(cells)} |", flush=True)
            worst = max(worst, ratios[0])
    if worst > LIMIT:
        sys.exit(f"YOLO-UOD takes {worst:.3f} times as long as YOLOv4-tiny, over the limit of {LIMIT}")


if __name__ == "__main__":
    main()
