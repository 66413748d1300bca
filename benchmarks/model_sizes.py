"""FP32 size and multiply-adds of the models at 416 px: python benchmarks/model_sizes.py"""

import torch
from torch.utils.flop_counter import FlopCounterMode
from ultralytics import YOLO

from uod_plugin.integration.lookup import CFG

for file in sorted((CFG / "models").glob("*.yaml")):
    model = YOLO(file).model.eval()
    with FlopCounterMode(display=False) as counter:
        model(torch.zeros(1, 3, 416, 416))
    mib = sum(parameter.numel() for parameter in model.parameters()) * 4 / 2**20
    print(f"{file.name} {mib:.1f} MiB {counter.get_total_flops() / 2e9:.2f} G")
