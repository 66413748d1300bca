"""Real networks: a survey's boxes are those of Ultralytics' own predictor, whichever way the model is run."""

import os
import shutil

import numpy as np
import pytest
import torch
from ultralytics import YOLO

from uod_plugin.common.errors import UodError
from uod_plugin.data.demo import NAMES, draw_scene
from uod_plugin.infer import Detector
from uod_plugin.models import restoration
from uod_plugin.models.loading import load_backend
from uod_plugin.restore import parse_restoration
from uod_plugin.survey import surveying
from uod_plugin.video import VideoReader, VideoWriter


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """Three demo scenes, 128 by 96, for two frames each."""
    path, rng = tmp_path_factory.mktemp("clip") / "clip.mp4", np.random.default_rng(5)
    with VideoWriter(path, 3) as writer:
        for number, picture in enumerate(np.repeat([draw_scene(rng, 128)[0][:96] for _ in range(3)], 2, 0)):
            writer.write(picture, number / 3)
    return path


def detected(model, clip, **options):
    """Every other frame, with its boxes."""
    with VideoReader(clip) as video:
        frames = [frame for frame in video if frame.index % 2]
    detector = Detector(load_backend(model), conf=0.05, **options)
    return detector.info.names, [(frame, found.rows) for frame, found in zip(frames, detector.run(frames))]


def score_gap(ours, theirs):
    """The largest difference in score between a good box of either and its twin, which has its class and place."""
    gaps = []
    for one, other in ((ours, theirs), (theirs, ours)):
        for box in one[one[:, 4] > 0.3]:
            twins = other[(other[:, 5] == box[5]) & (np.abs(other[:, :4] - box[:4]).max(1) < 3)]
            gaps.append(np.abs(twins[:, 4] - box[4]).min(initial=1))
    return max(gaps, default=0)


def assert_like_predict(model, clip):
    (names, seen), yolo = detected(model, clip), YOLO(str(model))
    assert names == NAMES and [frame.index for frame, _ in seen] == [1, 3, 5]
    assert sum((boxes[:, 4] > 0.3).sum() for _, boxes in seen) >= 2
    for frame, boxes in seen:
        wanted = yolo.predict(frame.image, conf=0.05, verbose=False)[0].boxes.data.numpy()
        assert score_gap(boxes, wanted) < 0.03
    return seen


def test_a_checkpoint_is_exported_once_and_then_needs_no_torch(kit, python, checkpoint, clip, cache, tmp_path):
    model = shutil.copy(checkpoint, tmp_path / "best.pt")
    assert_like_predict(model, clip)
    assert len(list(cache.rglob("*.onnx"))) == 1
    script = "import sys; from uod_plugin.survey.surveying import survey; survey(sys.argv[1:2], *sys.argv[2:])"
    done = python("-c", script + "; print('torch' in sys.modules)", clip, tmp_path / "out", model)
    assert done.stdout.strip() == "False"
    assert sum(int(row["maxn"]) for row in kit.table(tmp_path / "out" / "maxn.csv")) >= 2
    assert sorted(os.listdir(tmp_path)) == ["best.pt", "cache", "out"]


@pytest.mark.parametrize("method", ["wiener:k=8,r=0.01", "clahe"])
def test_restoration_is_applied_as_trained(checkpoint, clip, tmp_path, method):
    saved = torch.load(checkpoint, weights_only=False)
    restoration.record(saved["model"], parse_restoration(method, 128))
    torch.save(saved, tmp_path / "restoring.pt")
    seen, plain = assert_like_predict(tmp_path / "restoring.pt", clip), YOLO(checkpoint)
    unrestored = [plain.predict(frame.image, conf=0.05, verbose=False)[0].boxes.data.numpy() for frame, _ in seen]
    assert max(score_gap(boxes, other) for (_, boxes), other in zip(seen, unrestored)) > 0.05


@pytest.mark.parametrize(
    "arguments", [{"format": "onnx", "batch": 2, "simplify": False}, {"format": "openvino"}], ids=str
)
def test_exports_give_the_predictor_s_boxes(checkpoint, clip, tmp_path, arguments):
    if arguments["format"] == "openvino":
        pytest.importorskip("openvino")
    exported = YOLO(shutil.copy(checkpoint, tmp_path / "best.pt")).export(**arguments)
    assert_like_predict(exported, clip)


def test_a_checkpoint_that_onnx_cannot_hold_runs_in_pytorch(checkpoint, clip, cache, tmp_path, monkeypatch):
    def refuse(*_args, **_kwargs):
        raise RuntimeError("an operator is not supported")

    monkeypatch.setattr(torch.onnx, "export", refuse)
    assert_like_predict(shutil.copy(checkpoint, tmp_path / "best.pt"), clip)
    assert not list(cache.rglob("*.onnx"))


def test_a_stock_checkpoint_with_two_heads_gives_the_predictor_s_scores(clip, tmp_path):
    torch.manual_seed(0)
    yolo = YOLO("yolo26n.yaml")
    for level in yolo.model.model[-1].cv3:
        level[-1].bias.data[7] = 1.0  # untrained, but sure of one class, and in one head only
    yolo.save(tmp_path / "stock.pt")
    _, [(frame, boxes), *_] = detected(tmp_path / "stock.pt", clip, imgsz=128)
    wanted = YOLO(tmp_path / "stock.pt").predict(frame.image, imgsz=128, verbose=False)[0].boxes.data.numpy()
    assert boxes[0, 4:] == pytest.approx(wanted[0, 4:], abs=1e-3)
    assert boxes[0, 5] == 7


def test_the_boxes_of_a_pose_model_are_the_predictor_s(clip, tmp_path):
    torch.manual_seed(0)
    yolo = YOLO("yolo11n-pose.yaml")
    yolo.model.model[-1].cv3[-1][-1].bias.data[0] = 1.0
    yolo.save(tmp_path / "other.pt")
    with VideoReader(clip) as video:
        image = next(iter(video)).image
    found = Detector(load_backend(tmp_path / "other.pt", onnx=False), imgsz=128, iou=1).detect(image)
    wanted = YOLO(tmp_path / "other.pt").predict(image, imgsz=128, iou=1, verbose=False)[0].boxes.data.numpy()
    assert len(wanted) and np.sort(found.rows, 0) == pytest.approx(np.sort(wanted, 0), abs=0.01)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_a_checkpoint_s_code_is_not_run(clip, tmp_path):
    torch.save({"model": Trap(tmp_path / "ran")}, tmp_path / "trap.pt")
    with pytest.raises(UodError, match=r"trap\.pt.*not loaded"):
        surveying.survey([clip], tmp_path / "out", tmp_path / "trap.pt")
    assert not (tmp_path / "ran").exists()
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("gone.pt", "no such model"),
        ("a.yaml", "not a trained"),
        ("a.torchscript", "is code"),
        ("a.pt2", "is code"),
        ("a.pt2.copy", "is code"),
        ("a.onnx", "cannot be"),
    ],
)
def test_what_is_not_a_model_is_named(clip, tmp_path, name, cause):
    if name != "gone.pt":
        (tmp_path / name).write_text("no model")
    with pytest.raises(UodError, match=f"{name}: .*{cause}"):
        surveying.survey([clip], tmp_path / "out", tmp_path / name)
