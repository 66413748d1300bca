"""Parameters, FP32 size and multiply-adds of the models at 416 px: python benchmarks/model_sizes.py [MODEL ...]"""

import sys

import torch
from torch.utils.flop_counter import FlopCounterMode
from ultralytics import YOLO

from uod_plugin.integration.lookup import CFG

for name in sys.argv[1:] or sorted(file.name for file in (CFG / "models").glob("*.yaml")):
    model = YOLO(name).model.eval()
    with FlopCounterMode(display=False) as counter:
        model(torch.zeros(1, model.yaml["channels"], 416, 416))
    count = sum(parameter.numel() for parameter in model.parameters())
    print(f"{name} {count / 1e6:.2f} M {count * 4 / 2**20:.1f} MiB {counter.get_total_flops() / 2e9:.2f} G")
