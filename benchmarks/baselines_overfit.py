"""Each baseline learns four real photos by heart, and its ONNX file gives the same boxes.

python benchmarks/baselines_overfit.py AQUARIUM [MODEL ...]
"""

import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

os.environ["YOLO_VERBOSE"] = "false"

import torch
from ultralytics import YOLO
from ultralytics.utils import YAML

BASELINES = ["yolov5s-anchor.yaml", "yolov5m-anchor.yaml", "retinanet.yaml", "yolov3-anchor.yaml", "rird-yolov3.yaml"]
STEPS, SIZE = 150, 128
NO_AUGMENTATION = dict.fromkeys(("mosaic", "hsv_h", "hsv_s", "hsv_v", "translate", "scale", "fliplr"), 0.0)


def four_photos(source: Path, folder: Path) -> Path:
    """The first with two or more boxes, each a tenth of the picture's sides or more, so that they survive at SIZE."""

    def is_clear(label: Path) -> bool:
        rows = [line.split() for line in label.read_text().splitlines()]
        return len(rows) >= 2 and all(float(side) >= 0.1 for row in rows for side in row[3:])

    (folder / "images").mkdir()
    (folder / "labels").mkdir()
    for label in list(filter(is_clear, sorted((source / "train" / "labels").glob("*.txt"))))[:4]:
        shutil.copyfile(label, folder / "labels" / label.name)
        shutil.copyfile(source / "train" / "images" / f"{label.stem}.jpg", folder / "images" / f"{label.stem}.jpg")
    names = YAML.load(source / "data.yaml")["names"]
    YAML.save(folder / "data.yaml", {"train": "images", "val": "images", "names": names})
    return folder / "data.yaml"


def boxes(model: YOLO, images: Path) -> list:
    """For each photo, (n, 6) corners in pixels at SIZE, score and class, from left to right."""
    found = []
    for result in model.predict(images, imgsz=SIZE, rect=False, conf=0.25):
        rows = result.boxes.data.clone()
        rows[:, :4] *= SIZE / max(result.orig_shape)
        found.append(rows[(rows[:, 0] + rows[:, 2]).argsort()])
    return found


def hasten_batch_norm(trainer) -> None:
    """At Ultralytics' momentum of 0.03, running statistics take longer to forget their start than this run lasts."""
    for module in trainer.model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 0.3


def check(name: str, data: Path) -> bool:
    start = time.process_time()
    model = YOLO(name)
    model.add_callback("on_train_start", hasten_batch_norm)
    run = {"imgsz": SIZE, "epochs": STEPS, "batch": 4, "nbs": 4, "warmup_epochs": 20, "close_mosaic": 0}
    if name != "retinanet.yaml":  # which has a recipe of its own
        run["cfg"] = "cfg/recipes/adamw.yaml"
    quiet = {"val": False, "save": False, "plots": False, "cache": True, "project": data.parent / "runs"}
    score = model.train(data=data, **run, **quiet, **NO_AUGMENTATION).box
    ours, exported = (boxes(m, data.parent / "images") for m in (model, YOLO(model.export(format="onnx"))))
    counts = [list(map(len, found)) for found in (ours, exported)]
    report = f"{name}: mAP50 {score.map50:.3f}, mAP50-95 {score.map:.3f}; boxes {counts[0]}, in ONNX {counts[1]}"
    same = counts[0] == counts[1] and sum(counts[0]) > 0
    if same:
        gap = (torch.cat(ours) - torch.cat(exported)).abs().amax(0)
        report += f"; they differ by {gap[:4].max():.4f} px and {gap[4]:.4f} in score at most"
        same = bool(gap[:4].max() < 1 and gap[4] < 0.05 and gap[5] == 0)
    print(f"{report}; {time.process_time() - start:.0f} s of CPU", flush=True)
    return same and score.map50 > 0.9


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        data = four_photos(Path(sys.argv[1]), Path(scratch))
        failed = [name for name in sys.argv[2:] or BASELINES if not check(name, data)]
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
