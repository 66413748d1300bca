"""The first things that a new user types, each in a new process."""

import csv
import re

import cv2
import numpy as np

from uod_plugin.data.demo import draw_scene

SAFE = {"ULTRALYTICS_SAFE_LOAD": "1"}


def map50(output):
    return float(re.findall(r"^\s+all\s.*", output, re.MULTILINE)[-1].split()[5])


def test_the_bare_command_learns_the_demo_and_says_what_it_is(demo_run):
    with open(demo_run.folder / "results.csv") as results:
        assert float(list(csv.DictReader(results))[-1]["metrics/mAP50(B)"]) >= 0.5
    assert "this is a demo" in demo_run.output
    assert "start from the packaged csp-tiny.npz" in demo_run.output
    assert "coco" not in demo_run.output


def test_the_checkpoint_validates_and_exports_under_safe_loading(yolo, own_checkpoint, tmp_path):
    score = map50(yolo("val", "model=best.pt", "plots=False", cwd=tmp_path, env=SAFE).output)
    yolo("export", "model=best.pt", "format=onnx", cwd=tmp_path, env=SAFE)
    exported = yolo("val", "model=best.onnx", "data=uod-demo.yaml", "plots=False", cwd=tmp_path)
    assert score >= 0.5
    assert abs(map50(exported.output) - score) <= 0.01


def test_prediction_finds_what_was_drawn(yolo, checkpoint, tmp_path):
    image, boxes = draw_scene(np.random.default_rng(5), 256)
    cv2.imwrite(str(tmp_path / "scene.png"), image)
    yolo("predict", f"model={checkpoint}", "source=scene.png", "save_txt", cwd=tmp_path, env=SAFE)
    found = np.loadtxt(tmp_path / "runs/detect/predict/labels/scene.txt", ndmin=2)
    assert all(np.abs(found - box).max(1).min() < 0.08 for box in boxes)


def test_tracking_keeps_an_id_on_each_animal(yolo, checkpoint, tmp_path):
    image, boxes = draw_scene(np.random.default_rng(5), 256)
    video = cv2.VideoWriter(str(tmp_path / "dive.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 10, (256, 256))
    for shift in range(6):
        video.write(np.roll(image, shift, axis=1))
    video.release()
    yolo("track", f"model={checkpoint}", "source=dive.avi", "save_txt", cwd=tmp_path, env=SAFE)
    first, last = (np.loadtxt(tmp_path / f"runs/detect/track/labels/dive_{frame}.txt", ndmin=2) for frame in (1, 6))
    assert len(set(first[:, 5]) & set(last[:, 5])) >= len(boxes)
