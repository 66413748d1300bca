"""Bad input stops `uod eval` with the file and the cause, and leaves no folder."""

import pytest
import torch

from uod_plugin.common.errors import UodError
from uod_plugin.evaluate import detecting
from uod_plugin.evaluate.evaluation import evaluate
from uod_plugin.evaluate.truth import open_dataset, read_truth

FISH = [("fish", (0, 0, 20, 20))]


@pytest.fixture
def folder(fixed_model, grey_dataset, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    grey_dataset(tmp_path, ["fish"], {f"dive-{number}.jpg": (50, FISH) for number in (9, 10, 100)})
    fixed_model(tmp_path / "fish.onnx", ["fish"], [])
    fixed_model(tmp_path / "crab.onnx", ["crab"], [])
    (tmp_path / "cut.onnx").write_bytes((tmp_path / "fish.onnx").read_bytes()[:100])
    (tmp_path / "away.yaml").write_text("val: away\nnames: [fish]\ndownload: open('ran', 'w')\n")
    return tmp_path


class Opens:
    def __reduce__(self):
        return open, ("ran", "w")


def test_a_checkpoint_that_holds_code_is_refused(uod, folder):
    torch.save({"model": Opens()}, folder / "code.pt")
    done = uod("eval", "code.pt", "--data", "data.yaml", "--out", "out", cwd=folder, ok=False)
    assert done.stderr.startswith("error: code.pt: ") and "Traceback" not in done.output
    assert not (folder / "ran").exists() and not (folder / "out").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"models": ["fish.onnx", "crab.onnx"]}, "crab.onnx: its classes .'crab'. do not match 'fish'"),
        ({"models": ["yolo26n.pt"]}, "yolo26n.pt: no such model file"),
        ({"models": ["yolo-uod.yaml"]}, "yolo-uod.yaml: is a YAML file, not a trained model"),
        ({"models": ["cut.onnx"]}, "cut.onnx: cannot be loaded"),
        ({"models": ["fish.onnx", "fish.onnx"]}, "fish.onnx: is given twice"),
        ({"imgsz": 128}, "fish.onnx: was exported for 64 px"),
        ({"data": "away.yaml"}, "`download:` is never run"),
        ({"data": "coco8.yaml"}, "coco8.yaml: the val images are not at"),
        ({"data": "data.zip"}, "data.zip: is not a local dataset YAML"),
        ({"split": "test"}, "data.yaml: has no 'test' split"),
        ({"by": "(reef)"}, "dive-9.jpg: --by '.reef.' does not match"),
        ({"conf": 25}, "--conf 25"),
        ({"out": "images/val/out"}, "lies among the dataset's images"),
        ({"out": "labels/val/out"}, "lies among the dataset's images or labels"),
        ({"out": "images"}, "images: already exists"),
    ],
)
def test_a_bad_request_is_named(folder, change, message):
    before = sorted(folder.rglob("*"))
    with pytest.raises(UodError, match=message):
        evaluate(**{"models": ["fish.onnx"], "data": "data.yaml", "out": "out", **change})
    assert sorted(folder.rglob("*")) == before


@pytest.mark.parametrize(
    ("file", "message"),
    [("labels/val/dive-9.txt", "dive-9.txt:1: unknown class"), ("images/val/dive-9.jpg", "dive-9.jpg: cannot be read")],
)
def test_a_bad_file_is_named(folder, file, message):
    (folder / file).write_text("7 0.5 0.5 0.1 0.1\n")
    with pytest.raises(UodError, match=message):
        evaluate(["fish.onnx"], "data.yaml", "out")
    assert not list(folder.glob("*out*"))


def test_the_model_sees_frames_in_the_order_of_filming(folder, monkeypatch):
    seen, read = [], detecting.read_image
    monkeypatch.setattr(detecting, "read_image", lambda file: seen.append(file.name) or read(file))
    evaluate(["fish.onnx"], "data.yaml", "out", resamples=0)
    assert seen == ["dive-9.jpg", "dive-10.jpg", "dive-100.jpg"]


def test_equally_bright_images_are_one_group(folder):
    assert len(set(read_truth(open_dataset("data.yaml", "val"), "val", "lighting").groups)) == 1
