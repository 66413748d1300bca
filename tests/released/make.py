"""Writes `files/`: what version 0.1.0 stores, from drawn data. Run it with a checkout of ed92148 on PYTHONPATH."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import av
import cv2
import numpy as np
import torch
from ultralytics import YOLO

import uod_plugin

FILES = Path(__file__).resolve().with_name("files")
SIZE = np.array([320, 180])
MODEL = """\
nc: 1
motion: true
backbone:
  - [-1, 1, Conv, [8, 3, 2]]
  - [-1, 1, Conv, [16, 3, 2]]
  - [-1, 1, Conv, [48, 3, 2]]
  - [-1, 1, Conv, [48, 3, 1]]
head:
  - [[3], 1, LightDetect, [nc]]
"""
STUDY = """\
data: reef/data.yaml
models: [tiny.yaml]
checkpoint: last
options: {epochs: 25, imgsz: 160, batch: 4, nbs: 4, optimizer: AdamW, lr0: 0.01, warmup_epochs: 0, val: false, box: 1.0}
"""
KEPT = (
    *("uod-fish.pt", "boxes.json", "tiny.*", "study.yaml", "dives/*", "reef/**/*.*"),
    *("survey/*.csv", "survey/*.txt", "survey/survey.json", "survey/store/*", "survey/viame/*", "survey/mot/*"),
    *("study/*.json", "study/tables/*.csv", "study/runs/*/scores-*/result.json", "study/runs/*/train/weights/last.pt"),
    *("eval/metrics.csv", "eval/settings.json", "jetson/bundle.json", "jetson/model.onnx", "jetson/samples/*"),
)


def frames(count, fish, seed):
    """Images of fish that cross a mottled seabed, and their YOLO labels."""
    mottle = np.random.default_rng(seed).normal(0, 14, (20, 36))
    seabed = cv2.resize(mottle, SIZE.tolist(), interpolation=cv2.INTER_CUBIC)[..., None] + (130, 125, 70)
    for number in range(count):
        image, labels = seabed.clip(0, 255).astype(np.uint8), []
        for x, y in ((40 + 35 * (one % 2) + (5 + one) * number, 30 + 40 * one) for one in range(fish)):
            cv2.ellipse(image, (x, y), (18, 8), 0, 0, 360, (100, 90, 50), -1, cv2.LINE_AA)
            cv2.fillPoly(image, [np.array([(x - 14, y), (x - 26, y - 8), (x - 26, y + 8)])], (100, 90, 50), cv2.LINE_AA)
            labels.append((0, *np.divide((x - 4, y), SIZE), *np.divide((45, 17), SIZE)))
        yield image, labels


def draw():
    Path("dives").mkdir()
    for name, split, fish in (("bay", "train", 4), ("cove", "val", 2)):
        for kind in ("images", "labels"):
            Path("reef", kind, split).mkdir(parents=True)
        with av.open(f"dives/{name}.mp4", "w") as container:
            stream = container.add_stream("libx264", rate=25, options={"crf": "20"})
            stream.width, stream.height = SIZE.tolist()
            for number, (image, labels) in enumerate(frames(24, fish, seed=fish)):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))
                if number < 14:
                    small = cv2.resize(image, (SIZE // 2).tolist(), interpolation=cv2.INTER_AREA)
                    cv2.imwrite(f"reef/images/{split}/{name}_{number}.jpg", small, (cv2.IMWRITE_JPEG_QUALITY, 80))
                    np.savetxt(f"reef/labels/{split}/{name}_{number}.txt", labels, "%.4g")
            container.mux(stream.encode(None))
    Path("reef/data.yaml").write_text("train: images/train\nval: images/val\nnames: [fish]\n")


def uod(arguments):
    subprocess.run([Path(sys.executable).with_name("uod"), *arguments.split()], check=True)


def boxes(model, **options):
    results = YOLO(model).predict("dives/bay.mp4", stream=True, verbose=False, **options)
    return [result.boxes.data.double().numpy().round(3).tolist() for result in results]


def without_paths(file):
    checkpoint = torch.load(file, weights_only=False)
    arguments = {**checkpoint["train_args"], "model": "tiny.yaml", "data": "reef/data.yaml"}
    arguments.update(project=None, name=None, save_dir=None)
    model = checkpoint["model"]
    model.args, model.yaml["yaml_file"] = dict(arguments), "tiny.yaml"
    vars(model).pop("pt_path", None)
    torch.save({**checkpoint, "train_args": arguments, "git": None}, file)


def main():
    draw()
    shutil.copyfile(Path(uod_plugin.__file__).with_name("weights") / "uod-fish.pt", "uod-fish.pt")
    uod("survey dives --out survey")
    Path("review.csv").write_text("recording,species,maxn,name\nbay,fish,3,bream\n")
    uod("survey --out survey --corrections review.csv")

    Path("tiny.yaml").write_text(MODEL)
    Path("study.yaml").write_text(STUDY)
    uod("study study.yaml --out study")
    [trained] = Path("study").rglob("last.pt")
    without_paths(trained)
    shutil.copyfile(trained, "tiny.pt")
    YOLO("tiny.pt").export(format="onnx", imgsz=(96, 160))
    uod("eval tiny.pt --data reef/data.yaml --conf 0.1 --out eval")
    uod("jetson tiny.pt --board nano --camera 320x180 --out jetson")
    found = {"fish": boxes("uod-fish.pt"), "fish, live": boxes("uod-fish.pt", look_ahead=0)}
    found["tiny"] = boxes("tiny.pt", conf=0.1)
    Path("boxes.json").write_text(json.dumps(found, separators=(",", ":")) + "\n")

    shutil.rmtree(FILES, ignore_errors=True)
    for file in (file for pattern in KEPT for file in Path().glob(pattern)):
        content = file.read_bytes()
        if file.suffix == ".json":
            content = content.replace(os.fsencode(Path.cwd()) + b"/", b"")
        assert os.fsencode(Path.cwd()) not in content, file
        (FILES / file).parent.mkdir(parents=True, exist_ok=True)
        (FILES / file).write_bytes(content)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main()
