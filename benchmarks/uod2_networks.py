"""Our fish network against YOLO26n's: one thread, CPU time, one class, the networks taking turns at every call.

    python benchmarks/uod2_networks.py [MODEL]

YOLO26n is untrained, which does not change its time. It fails unless `uod-fish.pt`, the default, is 1.5 times as fast,
or 1.4 for HD.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from deploy_networks import untrained

from uod_plugin.deploy.exporting import export_into, load_network
from uod_plugin.infer import open_backend

TARGETS, CALLS = {(256, 448): 1.5, (576, 1024): 1.4}, 30
FAST = "uod-fish.pt"


def main(name: str = FAST) -> None:
    models = load_network(Path(name)), untrained("yolo26n.yaml", 1, torch.rand(2, 3, 128, 128))
    print("| input | runtime | YOLO-UOD2, ms | YOLO26n, ms | ratio |\n" + "|---" * 5 + "|")
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        for shape, target in TARGETS.items():
            for runtime in ("onnx", "openvino"):
                files = (export_into(Path(tempfile.mkdtemp(dir=scratch)), m, shape, format=runtime) for m in models)
                networks = list(map(open_backend, files))
                tensors = [np.random.rand(1, network.info.channels, *shape).astype(np.float32) for network in networks]
                times_ms = np.zeros((CALLS, 2))
                for call, index in np.ndindex(times_ms.shape):
                    networks[index](tensors[index])  # as in a video, the weights are in the cache from the frame before
                    start_s = time.process_time()
                    networks[index](tensors[index])
                    times_ms[call, index] = 1000 * (time.process_time() - start_s)
                ratio = np.median(times_ms[:, 1] / times_ms[:, 0])
                missed |= ratio < target
                cells = "{:.1f} | {:.1f} | {:.2f}".format(*np.median(times_ms, 0), ratio)
                print(f"| {shape[1]}×{shape[0]} | {networks[0].runtime}, {networks[0].info.precision} | {cells} |")
    if missed and name == FAST:
        sys.exit("a target is missed")


if __name__ == "__main__":
    main(*sys.argv[1:])
