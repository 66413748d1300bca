"""Make a trained checkpoint the packaged `uod-fish.pt`, without the paths of the machine that trained it.

python benchmarks/ship_weights.py runs/detect/train/weights/last.pt
"""

import sys

import torch
from ultralytics import YOLO

from uod_plugin.integration.lookup import WEIGHTS

PATHS = {"model": "yolo-uod2.yaml", "data": "deepfish.yaml", "project": None, "name": None, "save_dir": None}

checkpoint = YOLO(sys.argv[1]).ckpt
model = checkpoint["model"]
arguments = {name: PATHS.get(name, value) for name, value in checkpoint["train_args"].items() if name != "save_dir"}
model.args, model.yaml["yaml_file"] = dict(arguments), PATHS["model"]
for name in ("pt_path", "yaml_file"):
    vars(model).pop(name, None)
checkpoint.update(model=model.half(), train_args=arguments, git=None)
WEIGHTS.mkdir(exist_ok=True)
torch.save(checkpoint, WEIGHTS / "uod-fish.pt")
