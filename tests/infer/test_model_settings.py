"""The settings that weights carry, in tracking and training, and when they are wrong."""

import pytest
import torch
from ultralytics import YOLO

from uod_plugin.common.errors import UodError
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


def test_weights_whose_scores_are_low_are_tracked_from_their_own_threshold(released, tmp_path):
    faint = with_settings(released / "uod-fish.pt", tmp_path / "faint.pt", calibration=[0.5, -2.0], conf=0.12)
    results = list(YOLO(faint).track(released / "dives" / "bay.mp4", stream=True, verbose=False))
    scores = torch.cat([result.boxes.conf for result in results])
    assert scores.min() > 0.12 and scores.max() < 0.25
    assert results[-1].boxes.id is not None and len(results[-1].boxes) == 4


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
