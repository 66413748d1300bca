"""Runs Ultralytics' engine export on a CPU, up to the function that calls TensorRT, and keeps what that was given.

A model whose name ends in `-11` is exported as for TensorRT 11.
"""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import torch
from ultralytics import YOLO
from ultralytics.engine import exporter
from ultralytics.utils.export import engine

from uod_plugin.integration.exporter import UodExporter
from uod_plugin.models import formats

stock_engine, stock_onnx = exporter.Exporter.export_engine, UodExporter.export_onnx


def export_engine(self):
    engine.check_tensorrt_11 = lambda: self.file.stem.endswith("-11")
    self.real_input = self.im
    self.im = SimpleNamespace(device=torch.device("cuda"))
    return stock_engine(self)


def export_onnx(self):
    self.im = self.real_input
    return stock_onnx(self)


def onnx2engine(onnx_file, file, _workspace, quantize, dynamic, shape, dataset, metadata, **_):
    batches = [[*batch["img"].shape, 0.5 < float(batch["img"].max()) <= 1] for batch in dataset or ()]
    splits = dataset and sorted({Path(file).parent.name for file in dataset.dataset.dataset.im_files})
    given = {"quantize": quantize, "dynamic": dynamic, "shape": shape, "batches": batches, "metadata": metadata}
    Path(file).write_text(json.dumps({**given, "splits": splits}).ljust(200_000))  # Ultralytics refuses a small file


formats.require_gpu = lambda device: None
torch.cuda.get_device_capability = lambda device: (8, 7)
exporter.Exporter.export_engine, UodExporter.export_onnx, engine.onnx2engine = export_engine, export_onnx, onnx2engine
for model, arguments in json.loads(sys.argv[1]).items():
    YOLO(model).export(format="engine", device="cpu", **arguments)
