import json
import os
import pickle
import zipfile

import cv2
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from uod_plugin.deploy.boards import BOARDS
from uod_plugin.deploy.operators import obstacles


def test_the_folder_suits_a_nano_and_holds_no_private_path(bundle, weights, clip):
    graph = onnx.load(bundle / "model.onnx")
    assert [entry.version for entry in graph.opset_import] == [13]
    assert [side.dim_value for side in graph.graph.input[0].type.tensor_type.shape.dim] == [1, 3, 96, 128]
    assert json.loads((bundle / "bundle.json").read_text())["format"] == 1
    private = [str(weights.parents[1]), os.environ["YOLO_CONFIG_DIR"], os.getcwd(), "site-packages"]
    for file in bundle.rglob("*"):
        if file.is_file() and file.suffix != ".pyc":
            assert not [path for path in private if path.encode() in file.read_bytes()], file
    assert os.listdir(weights.parent) == ["best.pt"] and os.listdir(clip.parent) == ["clip.avi"]


@pytest.fixture(scope="module")
def stock(tmp_path_factory, python):
    """YOLO26n as a checkpoint, fused so that only its NMS-free head is left, and as ONNX with NMS inside."""
    folder = tmp_path_factory.mktemp("stock")
    code = """
from ultralytics import YOLO
model = YOLO("yolo26n.yaml")
for name, weight in model.model.named_parameters():
    if name.endswith("bias"):
        weight.data.normal_()  # or all scores are equal, and the best are a matter of chance
model.save("stock.pt")
model.export(format="onnx", imgsz=64, nms=True, opset=13)
model.model.end2end = True
model.fuse()
model.save("nms-free.pt")
"""
    python("-c", code, cwd=folder, env={"ORT_DISABLE_TELEMETRY": "1"})
    return folder


@pytest.mark.parametrize(
    ("model", "options", "operator"), [("nms-free.pt", ("--imgsz", 64), "Mod"), ("yolo26n.onnx", (), "NonZero")]
)
def test_an_operator_that_the_board_lacks_is_refused_by_name(uod, stock, tmp_path, model, options, operator):
    done = uod("jetson", stock / model, "--board", "nano", "--out", tmp_path / "out", *options, ok=False)
    assert f"{model}: the nano's TensorRT 8.2 lacks" in done.output and f"the operator {operator}" in done.output
    assert os.listdir(tmp_path) == []


def test_a_newer_board_takes_the_same_model(uod, stock, tmp_path):
    uod("jetson", stock / "nms-free.pt", "--board", "orin", "--out", tmp_path / "out", "--imgsz", 64)
    assert "Mod" in {node.op_type for node in onnx.load(tmp_path / "out" / "model.onnx").graph.node}


def test_a_graph_that_would_override_the_runners_thresholds_is_refused(uod, stock, tmp_path):
    done = uod("jetson", stock / "yolo26n.onnx", "--board", "orin", "--out", tmp_path / "out", ok=False)
    assert "has NMS in its graph" in done.output


def model_of(*nodes, opset=13, **constants):
    tensors = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "graph", [], [], tensors)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])


def node(kind, *inputs, **attributes):
    return helper.make_node(kind, ["x", *inputs], ["y"], **attributes)


@pytest.mark.parametrize(
    ("model", "lacking"),
    [
        (model_of(node("Relu"), opset=18), "opset 18 (export with opset=13)"),
        (model_of(node("If", then_branch=model_of(node("Det")).graph)), "the operator Det"),
        (model_of(node("Gelu", domain="com.microsoft")), "the operator com.microsoft.Gelu"),
        (model_of(node("Resize", mode="cubic")), "Resize with mode=cubic"),
        (model_of(node("TopK", "k")), "TopK with a computed value as input 1"),
        (
            model_of(node("QuantizeLinear", "s", "z"), z=np.int8(3)),
            "QuantizeLinear with a zero point other than an INT8 zero",
        ),
    ],
)
def test_forms_that_tensorrt_lacks_are_named(model, lacking):
    assert obstacles(model, BOARDS["xavier"]) == [lacking]


def test_int8_for_an_orin_has_its_ranges_in_the_graph(uod, on_board, weights, clip, expected, scenes, tmp_path):
    for folder in ("images", "labels"):
        (tmp_path / folder).mkdir()
    for index, scene in enumerate(scenes):
        cv2.imwrite(str(tmp_path / "images" / f"{index}.png"), scene)
        (tmp_path / "labels" / f"{index}.txt").touch()
    (tmp_path / "data.yaml").write_text("train: images\nnames: [fish, starfish, jellyfish]\n")
    options = "--quantize", 8, "--data", tmp_path / "data.yaml", "--source", clip
    uod("jetson", weights, "--board", "orin", "--out", tmp_path / "out", *options)
    assert "QuantizeLinear" in {node.op_type for node in onnx.load(tmp_path / "out" / "model.onnx").graph.node}
    assert "--int8" in (tmp_path / "out" / "build_engine.sh").read_text()
    for frame, rows in zip(on_board("own", tmp_path / "out" / "run.py", clip).frames, expected):
        found = np.array([box["xyxy"] for box in frame["boxes"]])
        assert all(abs(found - row[:4]).max(1).min() < 8 for row in rows if row[4] > 0.6)


def test_int8_is_calibrated_on_a_dataset_that_is_given_by_its_packaged_name(uod, released, tmp_path):
    options = "--board", "thor", "--imgsz", 32, "--quantize", 8, "--out", "out", "--data"
    lacking = uod("jetson", released / "tiny.pt", *options, "aquarium.yaml", cwd=tmp_path, ok=False).output
    assert os.path.join("datasets", "aquarium") in lacking and "no such dataset" not in lacking  # only its images
    assert "INT8" in uod("jetson", released / "tiny.pt", *options, "uod-demo.yaml", cwd=tmp_path).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--board", "tx2"), "choose from nano, xavier, orin, thor, pi5"),
        (("--board", "nano", "--quantize", 8), "has no INT8"),
        (("--board", "nano", "--camera", "1080p"), "as in 1920x1080"),
        (("--board", "nano", "--source", "absent.mp4"), "absent.mp4: no such file"),
    ],
)
def test_bad_options_are_named_and_leave_nothing(uod, weights, tmp_path, arguments, message):
    done = uod("jetson", weights, "--out", tmp_path / "out", *arguments, ok=False)
    assert message in done.output and "Traceback" not in done.output and os.listdir(tmp_path) == []


def test_an_existing_folder_is_kept(uod, weights):
    assert "already exists" in uod("jetson", weights, "--board", "nano", "--out", weights.parent, ok=False).output
    assert os.listdir(weights.parent) == ["best.pt"]


class Trap:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def test_no_code_in_a_model_runs_and_nothing_is_fetched(python, stock, weights, tmp_path):
    for name, genuine in (("ours.pt", weights), ("stock.PT", stock / "stock.pt")):
        with zipfile.ZipFile(genuine) as source, zipfile.ZipFile(tmp_path / name, "w") as target:
            for entry in source.namelist():
                trap = pickle.dumps({"uod_format": 1, "model": Trap()} if name == "ours.pt" else Trap(), 2)
                if "/data/" not in entry:
                    target.writestr(entry, trap if entry.endswith("data.pkl") else source.read(entry))
    (tmp_path / "legacy.pt").write_bytes(pickle.dumps(Trap(), 2))
    (tmp_path / "yolo11n.pt").touch()  # Ultralytics replaces a damaged file of this name with a download
    rows = "backbone: [[-1, 1, Conv, [8, 3, 2]]]\nhead: [[[-1], 1, Detect, [nc]]]\n"
    (tmp_path / "model.yaml").write_text(f"nc: 1\nactivation: __import__('os').mkdir('ran')\n{rows}")
    code = """
import sys
from uod_plugin.common.errors import UodError
from uod_plugin.integration.safe_loading import load_model

def no_network(event, _):
    if event.startswith(("socket.connect", "socket.getaddrinfo")):
        sys.exit(event)

sys.addaudithook(no_network)
for name in sys.argv[1:]:
    try:
        print(name, "has", len(load_model(name).names), "classes")
    except UodError as error:
        print(error)
"""
    names = "ours.pt", "stock.PT", "legacy.pt", "yolo11n.pt", "yolo26n.pt", "model.yaml", stock / "stock.pt"
    printed = python("-c", code, *names, cwd=tmp_path).stdout
    assert not (tmp_path / "ran").exists() and (tmp_path / "yolo11n.pt").read_bytes() == b""
    assert printed.count("holds more than weights and known layers") == 4
    assert "yolo11n.pt: is not a checkpoint" in printed and "yolo26n.pt: no such model file" in printed
    assert "unsupported activation" in printed and "stock.pt has 80 classes" in printed
