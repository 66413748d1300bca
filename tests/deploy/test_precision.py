"""FP16 and INT8 with restoration in the graph, where they are most likely to go wrong."""

import json
import shutil
from importlib.util import find_spec

import matplotlib
import numpy as np
import onnx
import pytest

from uod_plugin.deploy.runner.selftest import agreeing, best_rows

EXPORT_AND_SCORE = """
import json, shutil, numpy as np, torch
from ultralytics import YOLO
from uod_plugin.data.demo import draw_scene

def map50(model):
    return YOLO(model).val(data="uod-demo.yaml", plots=False).box.map50

scores = {"checkpoint": map50("best.pt")}
int8 = {"quantize": 8, "data": "uod-demo.yaml", "fraction": 24}
for name, arguments in {
    "torchscript": {"format": "torchscript"},
    "onnx-16": {"format": "onnx", "quantize": 16},
    "onnx-8": {"format": "onnx", **int8},
    "openvino-8": {"format": "openvino", **int8},
}.items():
    scores[name] = map50(YOLO("best.pt").export(**arguments))

scene = draw_scene(np.random.default_rng(1), 128)[0][..., ::-1].transpose(2, 0, 1) / 255
pictures = torch.tensor(np.stack([scene * 0, scene * 0 + 1, scene * 0.05, scene * 0.3 + 0.7, scene])).float()
network = YOLO("best.pt").model
with torch.no_grad():
    np.savez("outputs", fp32=network(pictures)[0], fp16=network.half()(pictures.half())[0].float())
print(json.dumps(scores))
"""


@pytest.fixture(scope="module")
def exported(tmp_path_factory, python, variants):
    if not find_spec("openvino"):
        pytest.skip("needs the openvino extra")
    folder = tmp_path_factory.mktemp("precision")
    shutil.copyfile(variants / "restored.pt", folder / "best.pt")
    (folder / "home").mkdir()
    # The runtimes keep quiet by themselves where they see signs of CI.
    switches = "CI", "TF_BUILD", "JENKINS_URL", "ORT_DISABLE_TELEMETRY", "OPENVINO_TELEMETRY_OPTOUT"
    env = {**dict.fromkeys(switches, ""), "HOME": str(folder / "home"), "XDG_CACHE_HOME": str(folder / "home")}
    env["MPLCONFIGDIR"] = matplotlib.get_cachedir()  # or its list of fonts is built again
    return folder, json.loads(python("-c", EXPORT_AND_SCORE, cwd=folder, env=env).stdout.splitlines()[-1])


@pytest.mark.parametrize(
    ("name", "points"), [("torchscript", 0.5), ("onnx-16", 0.5), ("onnx-8", 2.5), ("openvino-8", 2.5)]
)
def test_an_export_scores_like_the_checkpoint(exported, name, points):
    scores = exported[1]
    assert scores["checkpoint"] > 0.3
    assert abs(scores[name] - scores["checkpoint"]) < points / 100


def test_fp16_arithmetic_passes_the_self_test_on_black_dark_and_bright_frames(exported):
    outputs = np.load(exported[0] / "outputs.npz")
    assert np.isfinite(outputs["fp16"]).all()
    agreed = [agreeing(best_rows(full), half, 16, 128) for full, half in zip(outputs["fp32"], outputs["fp16"])]
    assert np.mean(agreed) >= 0.9


def test_int8_spares_restoration_attention_and_the_output_convolutions(exported):
    nodes = onnx.load(exported[0] / "best_int8.onnx").graph.node
    rounded = {node.output[0] for node in nodes if node.op_type == "DequantizeLinear"}
    spared = [node.name for node in nodes if node.op_type == "Conv" and node.input[1] not in rounded]
    attention = {name for name in spared if "/channel/" in name or "/spatial/" in name}
    assert len(attention) == 3 * 3
    assert {name for name in spared if "/model." in name} - attention == {
        f"/model.14/cv2.{n}/cv2.{n}.2/Conv" for n in (0, 1)
    }
    assert len(spared) == 9 + 2 + 4  # the Wiener filter is two convolutions for the picture and two for its mask


def test_the_runtimes_start_no_telemetry(exported):
    """Each begins by storing an identifier in the home folder."""
    assert not {path.name.lower() for path in (exported[0] / "home").rglob("*")} & {"intel", "microsoft"}


def test_the_runner_reads_an_openvino_export(on_board, exported, clip):
    frames = {
        name: on_board("own", "-m", "uod_plugin.deploy.runner", clip, "--model", exported[0] / name).frames
        for name in ("best.onnx", "best_int8_openvino_model")
    }
    confident = [
        (n, box) for n, frame in enumerate(frames["best.onnx"]) for box in frame["boxes"] if box["score"] > 0.6
    ]
    assert confident
    for number, box in confident:
        others = frames["best_int8_openvino_model"][number]["boxes"]
        assert min(np.abs(np.subtract(box["xyxy"], other["xyxy"])).max() for other in others) < 8


def test_calibration_spans_the_whole_set():
    from uod_plugin.models.int8 import spread

    assert list(spread(range(101), 5, 1)) == [0, 25, 50, 75, 100]
    assert list(spread(range(21), 0.15, 2)) == [0, 10, 20]
    assert len(spread(range(9000), 1.0, 1)) == 500
    assert list(spread(range(2), 1.0, 4)) == [0, 0, 1, 1]  # a static export takes only whole batches
