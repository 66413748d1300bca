"""The start of `uod-fish-large.pt`: the packaged student, with the teacher's backbone as its overview."""

from __future__ import annotations

from pathlib import Path

import torch
from ultralytics import YOLO
from ultralytics.nn.tasks import DetectionModel, yaml_model_load

from uod_plugin.common.files import atomic_file
from uod_plugin.integration.lookup import WEIGHTS
from uod_plugin.models import motion
from uod_plugin.motion.background import CHANNELS


def write_grown(teacher: Path, file: Path) -> None:
    checkpoint = YOLO(WEIGHTS / "uod-fish.pt").ckpt
    student = checkpoint["model"]
    grown = DetectionModel({**student.yaml, "backbone": yaml_model_load("yolo-uod2-large.yaml")["backbone"]}, CHANNELS)
    motion.record(grown)
    grown.args, grown.names, backbone = student.args, student.names, grown.model[0]
    grown.model[1:].load_state_dict(student.model[1:].state_dict())
    backbone.detail.load_state_dict(student.model[0].state_dict())
    taught = YOLO(teacher).model.model[0].state_dict()
    backbone.overview.load_state_dict({name: taught[name] for name in backbone.overview.state_dict()})
    with atomic_file(file) as draft:
        torch.save({**checkpoint, "model": grown.half()}, draft)
