"""The settings that weights carry, in tracking and training, and when they are wrong."""

import numpy as np
import pytest
import torch
from ultralytics import YOLO
from ultralytics.utils import LOGGER, ROOT, YAML

from uod_plugin.common.errors import UodError
from uod_plugin.data.demo import draw_scene
from uod_plugin.infer import Detector, ModelInfo
from uod_plugin.models.loading import load_backend


def with_settings(source, file, **settings):
    checkpoint = torch.load(source, weights_only=False)
    checkpoint["model"].yaml.update(settings)
    torch.save(checkpoint, file)
    return file


@pytest.mark.parametrize(
    ("frame", "imgsz", "canvas"),
    [
        ((200, 360), None, (256, 448)),
        ((480, 700), None, (512, 704)),
        ((2160, 3840), None, (576, 1024)),
        ((1920, 1080), None, (1024, 576)),
        ((200, 360), 1280, (736, 1280)),
        ((1080, 1920), 320, (192, 320)),
    ],
)
def test_the_input_follows_the_source_within_the_model_s_range(frame, imgsz, canvas):
    info = ModelInfo.read({"imgsz": "[1024, 1024]", "min_imgsz": "448", "args": "{'dynamic': True}"})
    assert info.layout(frame, imgsz)[1] == canvas


@pytest.mark.parametrize(
    ("stored", "options"),
    [
        (0.12, {}),
        (0.12, {"tracker": "bytetrack.yaml"}),
        (0.3, {"conf": 0.12}),
        (0.12, {"tracker": "botsort.yaml"}),
        (0.12, {"tracker": "tracktrack.yaml"}),
        (0.12, {"tracker": "ultralytics-tracker.yaml"}),
    ],
)
def test_weights_whose_scores_are_low_are_tracked_from_the_run_s_threshold(released, tmp_path, stored, options):
    faint = with_settings(released / "uod-fish.pt", tmp_path / "faint.pt", calibration=[0.5, -2.0], conf=stored)
    results = list(YOLO(faint).track(released / "dives" / "bay.mp4", stream=True, verbose=False, **options))
    scores = torch.cat([result.boxes.conf for result in results])
    assert scores.min() > 0.12 and scores.max() < 0.25
    assert results[-1].boxes.id is not None and len(results[-1].boxes) == 4


def test_a_tracker_file_of_the_user_s_own_keeps_its_thresholds(released, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    YAML.save("bytetrack.yaml", {**YAML.load(ROOT / "cfg" / "trackers" / "bytetrack.yaml"), "new_track_thresh": 0.9})
    model = YOLO(with_settings(released / "tiny.pt", tmp_path / "tiny.pt", conf=0.1))
    model.track(np.zeros((96, 96, 3), np.uint8), tracker="bytetrack.yaml", verbose=False)
    assert model.predictor.trackers[0].args.new_track_thresh == 0.9


def test_a_tracker_that_reads_the_network_s_features_gets_no_boxes_on_parts(released, tmp_path):
    model = YOLO(with_settings(released / "tiny.pt", tmp_path / "a.pt", calibration=[1.0, 0.0], suppress_parts=True))
    image, given = draw_scene(np.random.default_rng(0), 96)[0], []
    model.add_callback("on_predict_postprocess_end", lambda predictor: given.append(predictor.results[0]))
    model(image, conf=0.0001, verbose=False)
    model.track(image, conf=0.0001, tracker="ultralytics-tracker.yaml", verbose=False)
    assert len(given[0]) == len(given[1]) == len(given[1].feats) > 0


def test_settings_that_are_changed_between_two_calls_take_effect(released):
    model, image = YOLO(released / "tiny.pt"), draw_scene(np.random.default_rng(0), 96)[0]

    def scores():
        return model(image, conf=0.0001, verbose=False)[0].boxes.conf

    model.model.yaml["calibration"] = [1.0, 0.0]
    before = scores()
    model.model.yaml["suppress_parts"] = True
    assert len(scores()) < len(before)
    model.model.yaml["calibration"] = [1.0, -1.0]
    assert scores()[0].logit().item() == pytest.approx(before[0].logit().item() - 1, abs=0.001)
    apart = len(scores())
    model.overrides["iou"] = 0.0
    assert 2 < len(scores()) < apart
    model.overrides["max_det"] = 2
    assert len(scores()) == 2


def test_a_box_smaller_than_a_speck_loses_score_with_its_area(released):
    network, batch = YOLO(released / "uod-fish.pt").model, torch.rand(1, 7, 64, 96, generator=torch.Generator())
    plain = network(batch)[0][0]
    network.model[-1].calibration = (3.0, -0.4, 24)
    shares = (plain[2] * plain[3] / 24**2).clamp(max=1)
    assert shares.min() < 0.5 and shares.max() == 1
    torch.testing.assert_close(network(batch)[0][0], torch.cat([plain[:4], plain[4:] * shares]), atol=1e-9, rtol=1e-3)


def test_an_export_that_stops_following_the_source_says_so(released, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(LOGGER, "propagate", True)
    model = YOLO(with_settings(released / "tiny.pt", tmp_path / "tiny.pt", min_imgsz=64))
    model.export(format="torchscript", imgsz=64)
    assert "dynamic=True" not in caplog.text
    model.export(format="torchscript")
    assert "scales every source" in caplog.text


def test_further_training_keeps_what_describes_the_network_and_drops_what_was_fitted(released, tmp_path):
    settings = {"conf": 0.6, "calibration": [1.0, 2.0], "iou": 0.55, "min_imgsz": 96}
    model = YOLO(with_settings(released / "tiny.pt", tmp_path / "tiny.pt", **settings))
    model.train(data=str(released / "reef" / "data.yaml"), epochs=1, imgsz=192, plots=False, project=str(tmp_path))
    info = load_backend(model.trainer.last, onnx=False).info
    assert (info.conf, info.calibration, info.iou, info.min_imgsz) == (None, (3.0, -0.4), 0.55, 96)
    assert model.model.model[-1].calibration == (3.0, -0.4)
    assert model.trainer.test_loader.dataset[0]["img"].shape[1:] == (96, 160)  # as the 160 px images are


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"conf": 25}, "conf is 25"), ({"calibration": [3]}, "slope, offset"), ({"min_imgsz": "big"}, "pixels")],
)
def test_a_wrong_setting_is_named_with_its_file(released, tmp_path, settings, cause):
    with pytest.raises(UodError, match=f"wrong.pt: .*{cause}"):
        load_backend(with_settings(released / "tiny.pt", tmp_path / "wrong.pt", **settings))


def test_what_is_not_an_image_is_refused(released):
    with pytest.raises(UodError, match="BGR array, not None"):
        Detector(load_backend(released / "tiny.onnx")).detect(None)
