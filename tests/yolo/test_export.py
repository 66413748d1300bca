import os

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from ultralytics import YOLO

from uod_plugin.common.errors import UodError


def test_an_export_holds_no_private_path_and_refuses_another_size(own_checkpoint, tmp_path):
    model = YOLO(own_checkpoint)
    dataset = os.path.dirname(model.overrides["data"])
    file = model.export(format="onnx")
    assert os.path.isabs(dataset)
    with open(file, "rb") as exported:
        content = exported.read()
    assert not [path for path in (dataset, str(tmp_path)) if path.encode() in content]

    image = np.zeros((90, 160, 3), np.uint8)
    assert len(YOLO(file).predict(image, imgsz=128)) == 1
    with pytest.raises(UodError, match=r"exported for 128 px \(imgsz=128,128"):
        YOLO(file).predict(image, imgsz=320)
    with pytest.raises(UodError, match=r"exported for 128 px \(imgsz=128,128"):
        YOLO(file).val(data="uod-demo.yaml", imgsz=320)
    with pytest.raises(UodError, match="pass data="):
        YOLO(file).val()


def test_a_dynamic_export_gives_the_checkpoints_output_at_another_shape(own_checkpoint):
    model = YOLO(own_checkpoint)
    session = onnxruntime.InferenceSession(model.export(format="onnx", dynamic=True))
    images = torch.rand(2, 3, 96, 160, generator=torch.Generator().manual_seed(0))
    [exported] = session.run(None, {"images": images.numpy()})
    np.testing.assert_allclose(exported, model.model(images)[0].detach(), atol=0.01)


@pytest.mark.parametrize("restore", ["off", "wiener"])
def test_fp16_is_finite_and_near_fp32_on_black_and_bright_frames(restore, own_checkpoint):
    outputs = []
    for precision in ({}, {"quantize": 16}):
        session = onnxruntime.InferenceSession(YOLO(own_checkpoint).export(format="onnx", restore=restore, **precision))
        frames = (np.full((1, 3, 128, 128), level, np.float32) for level in (0, 1))
        outputs.append(np.stack([session.run(None, {"images": frame})[0][0] for frame in frames]))
    full, half = outputs
    np.testing.assert_allclose(half[:, 4:], full[:, 4:], atol=0.02, equal_nan=False)
    np.testing.assert_allclose(half[:, :4], full[:, :4], atol=1, equal_nan=False)


def test_a_failed_export_leaves_the_previous_file_whole(own_checkpoint, tmp_path, monkeypatch):
    (tmp_path / "best.onnx").write_bytes(b"the previous export")

    def full_disk(*_args, **_kwargs):
        raise OSError("No space left on device")

    monkeypatch.setattr(onnx, "save", full_disk)
    with pytest.raises(OSError, match="No space"):
        YOLO(own_checkpoint).export(format="onnx")
    assert (tmp_path / "best.onnx").read_bytes() == b"the previous export"
    assert sorted(os.listdir(tmp_path)) == ["best.onnx", "best.pt"]


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_an_engine_without_a_gpu_names_the_way_to_a_jetson(yolo, own_checkpoint):
    done = yolo("export", f"model={own_checkpoint}", "format=engine", ok=False)
    assert "needs an NVIDIA GPU" in done.stderr
    assert "jetson" in done.stderr.lower()
    assert "Traceback" not in done.output


def test_exporting_again_keeps_a_users_files_in_the_folder(own_checkpoint, tmp_path):
    pytest.importorskip("openvino")
    folder = tmp_path / "best_openvino_model"
    folder.mkdir()
    (folder / "notes.txt").write_text("mine")
    (folder / "best.xml").write_text("stale")
    YOLO(own_checkpoint).export(format="openvino")
    assert (folder / "notes.txt").read_text() == "mine"
    assert (folder / "best.xml").read_text().startswith("<?xml")
