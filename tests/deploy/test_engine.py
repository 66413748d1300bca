"""The engine path up to the calls into TensorRT and CUDA, which `stand_ins` answer; `tests/gpu` has the rest."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from uod_plugin.deploy.boards import BOARDS
from uod_plugin.deploy.operators import obstacles

STAND_INS = Path(__file__).with_name("stand_ins")


@pytest.fixture(scope="module")
def jetpack(tmp_path_factory):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    folder = tmp_path_factory.mktemp("cuda")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", folder / "libcudart.so", STAND_INS / "cudart.c"], check=True)
    found = {"PYTHONPATH": STAND_INS, "LD_LIBRARY_PATH": folder, "TRTEXEC": STAND_INS / "trtexec"}
    return lambda version: {"STAND_IN_TENSORRT": version, **{name: str(path) for name, path in found.items()}}


@pytest.fixture
def board(bundle, tmp_path):
    return shutil.copytree(bundle, tmp_path / "on the board")


@pytest.fixture(scope="module")
def other_onnx(tmp_path_factory, uod, variants):
    out = tmp_path_factory.mktemp("other") / "bundle"
    uod("jetson", variants / "moved.pt", "--board", "nano", "--out", out, "--camera", "240x140")
    return out / "model.onnx"


def build(board, python, env, *arguments):
    command = ["sh", board / "build_engine.sh", *arguments]
    return subprocess.run(command, env={**os.environ, **env, "PYTHON": python}, capture_output=True, text=True)


@pytest.mark.parametrize(("version", "tensorrt"), [("3.6", "8.2"), ("own", "10"), ("3.8", "11")])
def test_the_script_builds_an_engine_that_the_runner_uses(
    on_board, interpreter, version, tensorrt, jetpack, board, clip, expected, assert_same_boxes
):
    env = jetpack(tensorrt)
    assert "is not built yet" in on_board(version, board / "run.py", clip, env=env, ok=False).stderr
    built = build(board, interpreter(version), env)
    assert built.returncode == 0, built.stderr
    assert ("--fp16" not in built.stdout) == ("this engine is FP32" in built.stderr) == (tensorrt == "11")
    assert ("--workspace=" in built.stdout) == (tensorrt == "8.2")
    done = on_board(version, board / "run.py", clip, "--threads", 3, env=env)
    assert "model.engine on TensorRT passed" in done.stderr
    assert_same_boxes(done.frames, expected, pixels=0.2, share=0.9)


@pytest.mark.parametrize(
    "place",
    [
        "nvidia/cu13/lib/libcudart.so.13",
        "nvidia/cuda_runtime/lib/libcudart.so.12",
        "nvidia/cu13/bin/x86_64/cudart64_13.dll",
        "torch/lib/cudart64_12.dll",
        "toolkit/bin/x64/cudart64_13.dll",
    ],
)
def test_the_cuda_runtime_is_found_where_pip_and_windows_put_it(on_board, jetpack, board, tmp_path, place):
    """Whatever the system has fails here for want of a GPU, as one that is newer than the driver does."""
    env, library = jetpack("11"), tmp_path / "site" / place
    library.parent.mkdir(parents=True)
    shutil.copyfile(Path(env.pop("LD_LIBRARY_PATH"), "libcudart.so"), library)
    env.update(PYTHONPATH=f"{STAND_INS}:{tmp_path / 'site'}", CUDA_PATH=str(tmp_path / "site" / "toolkit"))
    (board / "model.engine").write_bytes(b"ftrt" + (board / "model.onnx").read_bytes())
    done = on_board("3.8", board / "selftest.py", env={**env, "CUDA_VISIBLE_DEVICES": ""})
    assert "on TensorRT passed" in done.stderr


def test_a_survey_names_why_an_engine_cannot_run(uod, jetpack, bundle, clip, tmp_path):
    header = json.dumps({"names": {"0": "a", "1": "b", "2": "c"}, "imgsz": [96, 128], "task": "detect"}).encode()
    engine = tmp_path / "best.engine"
    engine.write_bytes(len(header).to_bytes(4, "little") + header + b"ftrt" + (bundle / "model.onnx").read_bytes())
    path = os.pathsep.join([str(STAND_INS), *filter(None, [os.environ.get("PYTHONPATH")])])
    env = {"STAND_IN_TENSORRT": "11", "PYTHONPATH": path, "CUDA_VISIBLE_DEVICES": ""}
    said = uod("survey", clip, "--model", engine, "--out", tmp_path / "out", env=env, ok=False).output
    assert re.search(r"best\.engine: (.*libcudart.*: CUDA failed: \w+|no CUDA runtime was found)", said), said


def test_a_users_own_workspace_replaces_the_default(interpreter, jetpack, board):
    built = build(board, interpreter("own"), jetpack("8.2"), "--workspace=256")
    assert not built.returncode and "--workspace=256" in built.stdout


def test_an_engine_from_other_weights_fails_the_self_test(on_board, interpreter, jetpack, board, other_onnx, clip):
    env = jetpack("10")
    built = build(board, interpreter("own"), {**env, "STAND_IN_ONNX": str(other_onnx)})
    assert built.returncode and "failed the self-test" in built.stderr
    assert not [path for path in board.iterdir() if path.suffix == ".engine"]

    (board / "model.engine").write_bytes(b"ftrt" + other_onnx.read_bytes())
    for command in ((board / "selftest.py",), (board / "run.py", clip)):
        done = on_board("own", *command, env=env, ok=False)
        assert "model.engine: failed the self-test" in done.stderr and not done.frames


def test_an_engine_that_computes_wrongly_fails_on_its_boxes(on_board, jetpack, board):
    graph = onnx.load(board / "model.onnx")
    largest = max(graph.graph.initializer, key=lambda tensor: len(tensor.raw_data))
    largest.raw_data = np.frombuffer(largest.raw_data, np.float32)[::-1].tobytes()
    (board / "model.engine").write_bytes(b"ftrt" + graph.SerializeToString())
    done = on_board("own", board / "selftest.py", env=jetpack("10"), ok=False)
    assert "failed the self-test" in done.stderr and "of 120 boxes agree" in done.stderr


def test_an_engine_that_tensorrt_refuses_is_named(on_board, jetpack, board):
    (board / "model.engine").write_bytes(b"from another GPU")
    done = on_board("own", board / "selftest.py", env=jetpack("10"), ok=False)
    assert "model.engine: is damaged, or was built by another TensorRT" in done.stderr


def test_an_engine_from_yolo_export_brings_its_names(on_board, jetpack, bundle, clip, tmp_path):
    header = json.dumps({"names": {"0": "a", "1": "b", "2": "c"}, "imgsz": [96, 128]}).encode()
    engine = tmp_path / "best.engine"
    engine.write_bytes(len(header).to_bytes(4, "little") + header + b"ftrt" + (bundle / "model.onnx").read_bytes())
    done = on_board("own", "-m", "uod_plugin.deploy.runner", clip, "--model", engine, env=jetpack("10"))
    assert {box["name"] for frame in done.frames for box in frame["boxes"]} == {"a", "b", "c"}


def test_the_script_says_where_trtexec_is_missing(board):
    built = build(board, "python3", {"TRTEXEC": str(board / "trtexec")})
    assert built.returncode and "not found; run this on the Jetson" in built.stderr


def test_without_a_gpu_the_error_shows_the_way(yolo, weights):
    done = yolo("export", f"model={weights}", "format=engine", env={"CUDA_VISIBLE_DEVICES": ""}, ok=False)
    assert "needs an NVIDIA GPU" in done.output and "uod jetson MODEL --board" in done.output
    assert "Traceback" not in done.output


@pytest.fixture(scope="module")
def handed_over(tmp_path_factory, python, weights):
    folder = tmp_path_factory.mktemp("engines")
    int8 = {"quantize": 8, "data": "uod-demo.yaml", "fraction": 8}
    exports = {
        "fp32.pt": {},
        "fp16.pt": {"quantize": 16, "dynamic": True, "batch": 2, "restore": "wiener", "opset": 13},
        "int8.pt": int8,
        "int8-restored.pt": {**int8, "restore": "wiener", "dynamic": True, "batch": 2, "opset": 13},
        "int8-11.pt": {**int8, "restore": "wiener", "dynamic": True, "batch": 2},
    }
    for name in exports:
        shutil.copyfile(weights, folder / name)
    python(STAND_INS / "export_engine.py", json.dumps(exports), cwd=folder, env={"STAND_IN_TENSORRT": "10"})
    return lambda name: (json.loads((folder / f"{name}.engine").read_text()), onnx.load(folder / f"{name}.onnx"))


def test_tensorrt_is_given_the_precision_and_train_images(handed_over):
    assert [handed_over(name)[0]["quantize"] for name in ("fp32", "fp16", "int8")] == [None, 16, 8]
    given, _ = handed_over("int8")
    assert given["batches"] == [[1, 3, 128, 128, True]] * 8 and given["splits"] == ["train"]
    assert given["metadata"]["args"]["data"] == "uod-demo.yaml"


@pytest.mark.parametrize(("name", "board"), [("fp16", "nano"), ("int8-restored", "xavier"), ("int8-11", "thor")])
def test_a_dynamic_graph_with_restoration_suits_tensorrt(handed_over, name, board):
    given, graph = handed_over(name)
    assert given["dynamic"] and given["metadata"]["restore"]
    assert obstacles(graph, BOARDS[board]) == []
    assert any(node.op_type == "QuantizeLinear" for node in graph.graph.node) == (name != "fp16")
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    for batch, height, width in [(1, 32, 32), (2, 96, 256)]:  # Ultralytics' profile runs from 32 to twice imgsz
        [output] = session.run(None, {"images": np.zeros((batch, 3, height, width), np.float32)})
        assert output.shape == (batch, 7, 3 * (height * width // 16**2 + height * width // 32**2))
        assert np.isfinite(output).all()
