import json
import os

import pytest


def test_models_are_timed_side_by_side(uod, weights, bundle, clip, expected):
    done = uod("bench", weights, bundle / "model.onnx", "--source", clip, "--rounds", 2, "--threads", 2, "--json")
    checkpoint, export = json.loads(done.stdout)
    assert (checkpoint["runtime"], export["runtime"]) == ("PyTorch", "ONNX Runtime")
    for timing in (checkpoint, export):
        assert (timing["input_shape"], timing["frames"], timing["precision"]) == ([96, 128], 12, "FP32")
        assert timing["boxes_per_frame"] == pytest.approx(sum(map(len, expected)) / 12)
        assert all(timing[name] > 0 for name in ("decode_ms", "prepare_ms", "network_ms", "boxes_ms", "fps"))
    assert export["peak_mb"] < 300 < checkpoint["peak_mb"]  # PyTorch is not charged to the export
    assert os.listdir(weights.parent) == ["best.pt"]


def test_a_yaml_is_exported_out_of_sight_and_damage_is_reported(uod, write_video, scenes, tmp_path):
    video = write_video(tmp_path / "cut.avi", scenes * 2, "mpeg4")
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    options = "--runtime", "onnx", "--imgsz", 64, "--rounds", 1
    done = uod("bench", "yolov4-tiny.yaml", "--source", video, *options, cwd=tmp_path, ok=False)
    assert done.stdout.splitlines()[1].split()[:5] == ["yolov4-tiny.yaml", "ONNX", "Runtime,", "FP32", "64x64"]
    assert "of the 24 that it states" in done.stderr and os.listdir(tmp_path) == ["cut.avi"]


def test_an_export_cannot_take_another_size(uod, bundle, clip):
    done = uod("bench", bundle / "model.onnx", "--source", clip, "--imgsz", 320, ok=False)
    assert "model.onnx: was exported for 128 px" in done.output and "Traceback" not in done.output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("absent.onnx",), "absent.onnx: no such model"),
        (("a.onnx", "--source", "absent.mp4"), "absent.mp4: no such file"),
        (("a.pt", "--runtime", "tflite"), "choose from torch, onnx, openvino"),
        (("a.pt", "--quantize", 8), "needs --runtime onnx or openvino"),
    ],
)
def test_bad_input_is_named(uod, clip, arguments, message):
    done = uod("bench", "--source", clip, *arguments, ok=False)
    assert message in done.output and "Traceback" not in done.output
