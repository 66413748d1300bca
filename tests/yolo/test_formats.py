"""Each export format that we accept, and what the others say."""

import shutil

import numpy as np
import onnx
import pytest
import torch
from ultralytics import YOLO
from ultralytics.engine.exporter import Exporter

from uod_plugin.common.errors import UodError
from uod_plugin.data.demo import draw_scene
from uod_plugin.infer import Detector
from uod_plugin.integration.lookup import WEIGHTS
from uod_plugin.models import formats, loading
from uod_plugin.nn import AnchorDetect, RetinaDetect

EXTRAS = {"openvino": "openvino", "ncnn": "pnnx"}


@pytest.fixture(scope="module")
def scene():
    return draw_scene(np.random.default_rng(3), 128)[0]


@pytest.fixture
def weights(checkpoint, tmp_path):
    """A copy of a model, in a folder whose name a converter might trip over."""
    (tmp_path / "my Łeba").mkdir()
    files = {"YOLO-UOD": checkpoint, **{file.name: file for file in WEIGHTS.glob("*.pt")}}
    return lambda name: shutil.copy(files[name], tmp_path / "my Łeba" / "model.pt")


def rows_of(model, scene, conf, **arguments):
    return YOLO(model).predict(scene, conf=float(conf), imgsz=128, **arguments)[0].boxes.data.double().numpy()


@pytest.mark.parametrize("name", ["YOLO-UOD", "uod-fish.pt", "uod-fish-large.pt"])
@pytest.mark.parametrize("kind", ["onnx", "openvino", "torchscript", "ncnn"])
def test_an_export_loads_and_gives_the_checkpoints_boxes(kind, name, weights, scene):
    pytest.importorskip(EXTRAS.get(kind, "torch"), reason=f"needs the {kind} extra")
    file = weights(name)
    exported = YOLO(file).export(format=kind, imgsz=128)
    wanted = rows_of(file, scene, 1e-6)[:3]  # whatever the weights make of a drawing
    # OpenVINO computes in bfloat16 where the CPU can.
    pixels, share = (1.5, 0.2) if kind == "openvino" else (0.02, 0.002)
    routes = [rows_of(exported, scene, wanted[-1, 4] / 2)]
    if kind != "torchscript":  # which `uod` does not run
        found = Detector(loading.load_backend(exported), conf=wanted[-1, 4] / 2).detect(scene)
        routes.append(np.column_stack((found.xyxy, found.score, found.class_id)))
    assert len(wanted) == 3
    for rows in routes:
        for row in wanted:
            assert (np.abs(rows - row) <= (*[pixels] * 4, share * row[4], 0)).all(1).any(), (row, rows[:5])


def test_ncnn_without_motion_takes_plain_images(weights, scene):
    pytest.importorskip("pnnx", reason="needs the ncnn extra")
    file = weights("uod-fish.pt")
    exported = YOLO(file).export(format="ncnn", imgsz=128, motion=False)
    assert loading.load_backend(exported).info.channels == 3
    wanted = rows_of(file, scene, 1e-6, motion=False)[0]
    np.testing.assert_allclose(rows_of(exported, scene, wanted[4] / 2)[0], wanted, rtol=0.002, atol=0.001)


@pytest.mark.parametrize("lacking", [torch.special.ndtr, lambda x: torch.sigmoid(x) + torch.arange(1).type_as(x)])
def test_a_graph_that_ncnn_cannot_load_is_no_success(weights, monkeypatch, lacking):
    pytest.importorskip("pnnx", reason="needs the ncnn extra")
    file = weights("YOLO-UOD")
    monkeypatch.setattr(torch.Tensor, "sigmoid", lambda x: lacking(x))
    with pytest.raises(UodError, match=r"format=ncnn: .* (operator that NCNN lacks|layers NCNN does not support)"):
        YOLO(file).export(format="ncnn", imgsz=64)
    assert list(file.parent.iterdir()) == [file]


def test_another_format_says_that_it_was_not_tried(weights, log, monkeypatch):
    monkeypatch.setattr(Exporter, "export_mnn", lambda self: None)
    YOLO(weights("YOLO-UOD")).export(format="mnn")
    assert "format=mnn has not been tried with uod_plugin" in log.text
    with pytest.raises(UodError, match=r"format=mnn cannot carry a motion model.*motion=False"):
        YOLO(weights("uod-fish.pt")).export(format="mnn", imgsz=64)


@pytest.mark.parametrize(
    ("kind", "missing"), [("ncnn", "ncnn and pnnx"), ("openvino", "openvino"), ("trt", "tensorrt")]
)
def test_a_missing_package_is_named_with_its_extra(weights, monkeypatch, kind, missing):
    monkeypatch.setattr(formats, "require_gpu", lambda device: None)
    monkeypatch.setattr(formats, "find_spec", lambda _: None)
    extra = "engine" if kind == "trt" else kind
    with pytest.raises(UodError, match=rf'needs {missing}, which .* pip install "\.\[{extra}\]"'):
        YOLO(weights("YOLO-UOD")).export(format=kind, device="cpu", imgsz=64)


@pytest.mark.parametrize("build", [lambda: AnchorDetect([8, 8], 2), lambda: RetinaDetect(8, 2)], ids=["YOLO", "Retina"])
def test_an_anchor_head_indexes_no_constant(build, tmp_path):
    """Up to PyTorch 2.0, folding such a Gather fails on a GPU: its index is on the CPU."""
    head = build().eval()
    head.export = True
    maps = [torch.zeros(1, 8, 2, 2) for _ in range(head.nl)]
    file = tmp_path / "head.onnx"
    torch.onnx.export(head, (maps,), file, opset_version=13, do_constant_folding=False, dynamo=False)
    graph = onnx.load(file).graph
    from_shapes = {node.output[0] for node in graph.node if node.op_type == "Shape"}
    assert "Sigmoid" in {node.op_type for node in graph.node}
    assert not [node.input[0] for node in graph.node if node.op_type == "Gather" and node.input[0] not in from_shapes]


@pytest.mark.filterwarnings("ignore:Specified provider")
@pytest.mark.parametrize("name", ["YOLO-UOD", "uod-fish.pt"])
def test_an_onnx_file_runs_on_the_device_that_is_asked_for_or_not_at_all(name, weights, monkeypatch):
    import onnxruntime

    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        pytest.skip("needs the ONNX Runtime for a CPU")
    exported = YOLO(weights(name)).export(format="onnx", imgsz=64)
    if not torch.cuda.is_available():
        with pytest.raises(UodError, match="--device 0"):
            loading.load_backend(exported, "0")
        # As on a computer where PyTorch has a GPU.
        monkeypatch.setattr("uod_plugin.models.torch_backend.select_device", lambda *_, **__: torch.device("cpu"))
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with pytest.raises(UodError, match=r"model\.onnx: cannot run on --device 0 here; install onnxruntime-gpu"):
        loading.load_backend(exported, "0")
    assert (loading.default_device(exported), loading.default_device("best.pt")) == ("cpu", "0")
