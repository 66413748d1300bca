"""On a CPU, a checkpoint goes through a long source in ONNX Runtime, with the results of PyTorch."""

import cv2
import numpy as np
import pytest
import torch
from ultralytics import YOLO

from uod_plugin.data.demo import NAMES, draw_scene
from uod_plugin.infer import Detector
from uod_plugin.models.loading import load_backend
from uod_plugin.video import VideoReader


@pytest.fixture(scope="module")
def long(write_clip, tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("long"), np.random.default_rng(0)
    write_clip(root, "dive", (draw_scene(rng, 96) for _ in range(100)))
    (root / "data.yaml").write_text(f"val: images\nnames: {list(NAMES)}\n")
    return root


@pytest.fixture
def convolutions(monkeypatch):
    """The calls that PyTorch got."""
    calls, stock = [], torch.nn.functional.conv2d
    monkeypatch.setattr(torch.nn.functional, "conv2d", lambda *args: calls.append(1) or stock(*args))
    return calls


def boxes(model, source, **options):
    return [
        result.boxes.data.numpy() for result in model.predict(source, stream=True, imgsz=96, verbose=False, **options)
    ]


def test_predict_and_val(checkpoint, long, convolutions, assert_same_rows, tmp_path):
    video, options = long / "videos" / "dive.avi", {"data": long / "data.yaml", "plots": False, "project": tmp_path}
    wanted = boxes(YOLO(checkpoint), video, channels_last=True)
    score = YOLO(checkpoint).val(imgsz=96, channels_last=True, **options).box.map50
    assert sum(map(len, wanted)) > 100 and len(convolutions) > 1000
    assert_same_rows(boxes(YOLO(checkpoint), video), wanted, 0.01, 0.001, 0.25)
    convolutions.clear()  # the export is made, and is not made again
    assert YOLO(checkpoint).val(imgsz=96, **options).box.map50 == pytest.approx(score, abs=0.001)
    assert len(convolutions) < 100  # Ultralytics counts the operations of one image


def test_the_command_saves_each_frame_s_own_pixels_and_boxes(yolo, released, long, tmp_path):
    video, model = long / "videos" / "dive.avi", released / "tiny.pt"
    yolo(
        "predict",
        f"model={model}",
        f"source={video}",
        "conf=0.02",
        "imgsz=96",
        "save_txt",
        "show_boxes=False",
        f"save_dir={tmp_path}",
    )
    counts = [len(file.read_text().splitlines()) if file.exists() else 0 for file in labels_in(tmp_path)]
    assert sum(counts) > 100 and counts == list(map(len, boxes(YOLO(model), video, conf=0.02, channels_last=True)))
    with VideoReader(video) as source, VideoReader(next(tmp_path.glob("dive.*"))) as saved:
        changes = [np.median(cv2.absdiff(one.image, other.image)) for one, other in zip(source, saved)]
    assert len(changes) == 100 and max(changes) < 10


def labels_in(folder):
    return (folder / "labels" / f"dive_{number}.txt" for number in range(1, 101))


def test_weights_that_were_changed_in_memory_get_no_earlier_copy(released, long, assert_same_rows):
    video, model = long / "videos" / "dive.avi", YOLO(released / "tiny.pt")
    before = boxes(model, video, conf=0.5)
    model.model.model[-1].cv3[0][-1].bias.data += 3
    model.predictor = None
    after = boxes(model, video, conf=0.5)
    assert sum(map(len, after)) > sum(map(len, before)) + 100
    assert_same_rows(after, boxes(model, video, conf=0.5, channels_last=True), 0.01, 0.001, 0.5)


def test_hooks_and_embeddings_still_reach_the_network(released, long):
    model, seen = YOLO(released / "tiny.pt"), []
    boxes(model, long / "videos" / "dive.avi")
    image = cv2.imread(str(long / "images" / "dive_0.bmp"))
    assert model.embed(image)[0].shape == (48,)
    model.predictor.model.model.model[0].register_forward_hook(lambda *_: seen.append(1))
    boxes(model, image)
    assert seen == [1]


def test_what_a_hook_changes_stays_out_of_the_cache(released, long, assert_same_rows, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    video, hooked = long / "videos" / "dive.avi", YOLO(released / "tiny.pt")
    hooked.model.model[-1].cv3[0][-1].register_forward_hook(lambda _layer, _inputs, logits: logits + 3)
    raised, plain = (boxes(model, video, conf=0.5) for model in (hooked, YOLO(released / "tiny.pt")))
    assert sum(map(len, raised)) > sum(map(len, plain)) + 100
    assert_same_rows(plain, boxes(YOLO(released / "tiny.pt"), video, conf=0.5, channels_last=True), 0.01, 0.001, 0.5)


def test_a_cache_that_cannot_be_written_costs_only_time(released, tmp_path, monkeypatch):
    (tmp_path / "uod_plugin").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    backend = load_backend(released / "tiny.pt")
    assert backend.runtime == "ONNX Runtime"
    assert len(Detector(backend, conf=0.0001).detect(draw_scene(np.random.default_rng(0), 96)[0]))
