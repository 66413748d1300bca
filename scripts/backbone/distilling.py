"""The backbone, under light heads that are thrown away afterwards: one for the teacher's features, and one for fish."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss
from ultralytics import YOLO
from ultralytics.nn.modules import Conv

from uod_plugin.nn import CSPRoute, LightDetect, LightFPN
from uod_plugin.train import cpu

SHARED_LAYERS = 7  # YOLO-UOD, YOLOv4-tiny and both ablations differ only after these, so all get the same start
LEVEL_WIDTHS, WIDTHS, TEACHER_WIDTHS = (128, 256, 256), (64, 128, 256), (192, 384, 768)
FEATURE_GAINS, BOX_GAIN, SCORE_GAIN = (0.5, 2.0, 1.0), 0.6, 0.9


class Student(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        act = nn.LeakyReLU(0.1)
        self.trunk = YOLO("yolov4-tiny.yaml").model.model[:SHARED_LAYERS].train()
        self.deep = nn.Sequential(nn.MaxPool2d(2), Conv(512, 256, act=act), Conv(256, 256, 3, act=act))
        self.f3, self.f4 = CSPRoute(256), CSPRoute(512)  # only these halves reach the necks of the real models
        self.mimics = nn.ModuleList(nn.Conv2d(c1, c2, 1) for c1, c2 in zip(LEVEL_WIDTHS, TEACHER_WIDTHS))
        self.neck, self.head = LightFPN(LEVEL_WIDTHS, WIDTHS, act), LightDetect(WIDTHS, 1, act)
        self.head.stride = torch.tensor([8.0, 16.0, 32.0])
        self.head.bias_init()
        self.detection_loss = self.head.build_loss(BOX_GAIN, SCORE_GAIN, 0, None)

    def forward(self, batch: dict[str, Any]) -> Tensor:
        """The loss's terms."""
        with torch.autocast("cpu", enabled=cpu.has_bfloat16()):
            fine = self.trunk[:5](batch["img"])
            middle = self.trunk[5:](fine)
            levels = [self.f3(fine), self.f4(middle), self.deep(middle)]
            mimicked = [mimic(level) for mimic, level in zip(self.mimics, levels)]
            outputs = self.head(self.neck(levels))
        errors = [mse_loss(ours.float(), theirs.float()) for ours, theirs in zip(mimicked, batch["features"])]
        detection = self.detection_loss(outputs, batch)[0] / len(batch["img"])
        return torch.cat([torch.stack(errors) * torch.tensor(FEATURE_GAINS), detection])
