"""The folders for a Thor and for a Raspberry Pi 5, the latter also on an emulated Cortex-A76."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import onnx
import pytest

STAND_INS = Path(__file__).with_name("stand_ins")


@pytest.fixture(scope="module")
def arm():
    return (
        "ARM" if os.environ.get("UOD_PYTHONARM") else pytest.skip('needs an Arm Python: eval "$(.ci/arm-python DIR)"')
    )


@pytest.fixture(scope="module")
def pi5(tmp_path_factory, uod, weights, clip):
    pytest.importorskip("pnnx", reason="needs the ncnn extra")
    out = tmp_path_factory.mktemp("pi5") / "for the Pi"
    done = uod("jetson", weights, "--board", "pi5", "--out", out, "--source", clip)
    assert "FP16, for NCNN" in done.output and "pnnx" not in done.output
    return out


def test_a_pis_folder_runs_on_ncnn_and_holds_no_private_path(on_board, pi5, clip, expected, assert_same_boxes):
    written = [file.read_bytes() for file in pi5.glob("model_ncnn_model/*")]
    assert not (pi5 / "build_engine.sh").exists()
    assert sorted(os.listdir(pi5 / "model_ncnn_model")) == ["metadata.yaml", "model.ncnn.bin", "model.ncnn.param"]
    assert not any(tempfile.gettempdir().encode() in content for content in written)
    done = on_board("own", pi5 / "run.py", clip)
    assert "on NCNN passed the self-test" in done.stderr
    assert_same_boxes(done.frames, expected, pixels=1, score=0.02, share=0.9)


@pytest.mark.parametrize(
    ("options", "runtime", "pixels"), [((), "NCNN", 1.5), (("--backend", "onnx"), "ONNX Runtime", 0.05)]
)
def test_it_passes_its_self_test_and_runs_a_clip_on_arm(
    on_board, arm, pi5, clip, expected, assert_same_boxes, options, runtime, pixels
):
    assert on_board(arm, "-c", "import platform; print(platform.machine())").stdout == "aarch64\n"
    done = on_board(arm, pi5 / "run.py", clip, "--frames", 4, *options)
    assert f"on {runtime} passed the self-test" in done.stderr
    assert_same_boxes(done.frames, expected[:4], pixels=pixels, score=pixels / 50, share=0.85)


def test_the_fish_detector_passes_its_self_test_in_arms_fp16(uod, on_board, arm, clip, tmp_path):
    uod("jetson", "uod-fish.pt", "--board", "pi5", "--out", tmp_path / "fish", "--source", clip, "--imgsz", 128)
    done = on_board(arm, tmp_path / "fish" / "run.py", clip, "--frames", 3)
    assert "on NCNN passed the self-test" in done.stderr and len(done.frames) == 3


def test_a_damaged_ncnn_file_is_named(on_board, pi5, tmp_path):
    board = shutil.copytree(pi5, tmp_path / "board")
    os.truncate(board / "model_ncnn_model" / "model.ncnn.bin", 100_000)
    assert "model_ncnn_model: NCNN cannot load it" in on_board("own", board / "selftest.py", ok=False).stderr


def test_a_pi_runs_on_onnx_runtime_what_ncnn_cannot_hold(uod, on_board, variants, tmp_path):
    done = uod("jetson", variants / "restored.pt", "--board", "pi5", "--out", tmp_path / "out")
    assert "for ONNX Runtime" in done.output
    assert "on ONNX Runtime passed" in on_board("own", tmp_path / "out" / "selftest.py").stderr


def test_a_thors_folder_gives_tensorrt_11_an_fp16_graph(uod, bundle, tmp_path):
    uod("jetson", bundle / "model.onnx", "--board", "thor", "--out", tmp_path)
    assert json.loads((tmp_path / "bundle.json").read_text())["tensorrt"] == "10.13"
    for version, wanted in (("10", "--onnx=model.onnx"), ("11", "--onnx=model.fp16.onnx")):
        env = {**os.environ, "STAND_IN_TENSORRT": version, "TRTEXEC": str(STAND_INS / "trtexec"), "PYTHON": "true"}
        built = subprocess.check_output(["sh", tmp_path / "build_engine.sh"], env=env, text=True)
        assert wanted in built and ("--fp16" in built) == (version == "10")

    graph = onnx.load(tmp_path / "model.fp16.onnx")
    onnx.checker.check_model(graph, full_check=True)  # TensorRT 11 takes types as strictly
    kernels = {tensor.data_type for tensor in graph.graph.initializer if len(tensor.dims) == 4 and tensor.dims[0] > 1}
    assert kernels == {onnx.TensorProto.FLOAT16}
    subprocess.run([sys.executable, tmp_path / "selftest.py", "--model", tmp_path / "model.fp16.onnx"], check=True)
