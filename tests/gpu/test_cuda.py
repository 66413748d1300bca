"""`pytest -m gpu`: each mode on CUDA against the same on the CPU, from drawn data, and engines where TensorRT is.

UOD_TEST_DEVICE names another GPU, or `cpu` to try these tests themselves.
"""

import csv
import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec

import cv2
import numpy as np
import pytest
import torch
from ultralytics import YOLO

from uod_plugin.data.demo import draw_scene
from uod_plugin.integration.lookup import WEIGHTS

DEVICE = os.environ.get("UOD_TEST_DEVICE", "0")
ON_GPU = DEVICE != "cpu"
DEMO = {"data": "uod-demo.yaml", "plots": False}
HALF = {"quantize": 16} if ON_GPU else {}

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(ON_GPU and not torch.cuda.is_available(), reason="needs CUDA")]
needs_tensorrt = pytest.mark.skipif(not (ON_GPU and find_spec("tensorrt")), reason="needs a GPU and the engine extra")


def train(model, folder, **arguments):
    model = YOLO(model)
    model.train(**DEMO, device=DEVICE, workers=2, save_dir=str(folder), **arguments)
    assert model.trainer.device.type == ("cuda" if ON_GPU else "cpu") and bool(model.trainer.amp) == ON_GPU
    with model.trainer.csv.open() as results:
        losses = [float(value) for row in csv.DictReader(results) for name, value in row.items() if "train/" in name]
    assert losses and np.isfinite(losses).all()
    return model.trainer.best


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return train("yolo-uod.yaml", tmp_path_factory.mktemp("trained"))


@pytest.fixture
def weights(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"YOLO-UOD": trained, "uod-fish.pt": WEIGHTS / "uod-fish.pt"}
    return lambda name: shutil.copy(files[name], tmp_path / "model.pt")


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    file = tmp_path_factory.mktemp("clip") / "dive.avi"
    scene = draw_scene(np.random.default_rng(5), 128)[0]
    video = cv2.VideoWriter(str(file), cv2.VideoWriter_fourcc(*"MJPG"), 5, (128, 128))
    for shift in range(12):
        video.write(np.roll(scene, shift, axis=1))
    video.release()
    return file


def map50(model, device, **arguments):
    return YOLO(model).val(**DEMO, device=device, **arguments).box.map50


def boxes(model, clip, device, **arguments):
    results = YOLO(model).predict(clip, device=device, imgsz=128, conf=1e-4, **arguments)
    return [result.boxes.data.float().cpu().numpy() for result in results]


def assert_best_boxes_recur(wanted, found):
    """Each frame's best box is there, as far as FP16 allows. Of two that score alike, suppression may keep either."""
    near = [
        (np.abs(rows - best[0]) <= (2, 2, 2, 2, 0.2 * best[0, 4], 0)).all(1).any() for best, rows in zip(wanted, found)
    ]
    assert len(wanted) == len(found) == 12 and np.mean(near) >= 0.8


def test_training_with_amp_learns_the_demo_and_val_agrees_with_the_cpu(weights):
    file = weights("YOLO-UOD")
    on_cpu = map50(file, "cpu")
    assert on_cpu >= 0.5
    assert map50(file, DEVICE) == pytest.approx(on_cpu, abs=0.01)
    assert map50(file, DEVICE, **HALF) == pytest.approx(on_cpu, abs=0.02)


@pytest.mark.parametrize(("model", "options"), [("uod-fish.pt", {}), ("yolo-uod.yaml", {"restore": "wiener"})])
def test_motion_and_restoration_train_with_amp(model, options, tmp_path):
    file = train(model, tmp_path, epochs=1, imgsz=128, fraction=0.1, **options)
    assert all(tensor.isfinite().all() for tensor in YOLO(file).model.state_dict().values())


@pytest.mark.parametrize("name", ["YOLO-UOD", "uod-fish.pt"])
def test_prediction_gives_the_cpus_boxes(name, weights, clip):
    file = weights(name)
    wanted = boxes(file, clip, "cpu")
    for precision in ({}, HALF):
        assert_best_boxes_recur(wanted, boxes(file, clip, DEVICE, **precision))


def test_a_survey_gives_the_cpus_counts(uod, trained, clip, tmp_path):
    counts = []
    for place, device in enumerate(("cpu", DEVICE)):
        uod("survey", clip, "--model", trained, "--device", device, "--out", tmp_path / str(place))
        with (tmp_path / str(place) / "maxn.csv").open(encoding="utf-8") as table:
            counts.append([int(row["maxn"]) for row in csv.DictReader(table)])
    assert counts[0] == counts[1] and sum(counts[0])


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("YOLO-UOD", {"format": "onnx", "dynamic": True, "restore": "wiener"}),
        ("YOLO-UOD", {"format": "onnx", "quantize": 16}),
        ("YOLO-UOD", {"format": "torchscript"}),
        ("uod-fish.pt", {"format": "onnx", "quantize": 16}),
        pytest.param("YOLO-UOD", {"format": "engine", "quantize": 16, "dynamic": True}, marks=needs_tensorrt),
        pytest.param("uod-fish.pt", {"format": "engine", "quantize": 16}, marks=needs_tensorrt),
    ],
    ids=lambda value: value if isinstance(value, str) else "-".join(map(str, value.values())),
)
def test_an_export_from_the_device_gives_the_checkpoints_boxes(name, arguments, weights, clip):
    file = weights(name)
    exported = YOLO(file).export(device=DEVICE, imgsz=128, **arguments)
    wanted = boxes(file, clip, "cpu", restore=arguments.get("restore"))
    assert_best_boxes_recur(wanted, boxes(exported, clip, "cpu" if arguments["format"] == "onnx" else DEVICE))


@needs_tensorrt
@pytest.mark.parametrize("restore", [None, "wiener"])
def test_an_int8_engine_scores_like_the_checkpoint_and_runs_a_survey(uod, weights, clip, restore):
    file = weights("YOLO-UOD")
    engine = YOLO(file).export(format="engine", device=DEVICE, quantize=8, data=DEMO["data"], restore=restore)
    assert map50(engine, DEVICE) == pytest.approx(map50(file, "cpu", restore=restore), abs=0.03)
    uod("survey", clip, "--model", engine, "--out", "results")


@needs_tensorrt
def test_a_boards_folder_builds_an_engine_that_passes_its_self_test(uod, trained, clip, tmp_path):
    if not shutil.which(os.environ.get("TRTEXEC", "trtexec")) and not os.path.exists("/usr/src/tensorrt/bin/trtexec"):
        pytest.skip("needs trtexec, which pip's TensorRT lacks")
    uod("jetson", trained, "--board", "orin", "--out", tmp_path, "--source", clip)
    subprocess.run(["sh", tmp_path / "build_engine.sh"], env={**os.environ, "PYTHON": sys.executable}, check=True)
    done = subprocess.run([sys.executable, tmp_path / "run.py", clip], capture_output=True, text=True, check=True)
    assert "on TensorRT passed" in done.stderr
    assert [bool(json.loads(line)["boxes"]) for line in done.stdout.splitlines()] == [True] * 12
