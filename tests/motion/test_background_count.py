"""Each run says how many images had a background, since their names decide it."""

import shutil

import pytest
from ultralytics import YOLO
from ultralytics.utils import LOGGER

from uod_plugin.evaluate.evaluation import evaluate


@pytest.fixture
def data(dives, tmp_path):
    """A clip of 14 frames, and 5 frames of another under a camera's names."""
    names = {**{f"reef_{n}": f"reef_{n}" for n in range(14)}, **{f"bay_{n}": f"G001000{n}" for n in range(5)}}
    for folder, suffix in (("images", "png"), ("labels", "txt")):
        (tmp_path / "set" / folder).mkdir(parents=True)
        for old, new in names.items():
            shutil.copyfile(dives / folder / f"{old}.{suffix}", tmp_path / "set" / folder / f"{new}.{suffix}")
    return shutil.copyfile(dives / "data.yaml", tmp_path / "set/data.yaml")


def test_val_predict_and_eval_count_them(data, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(LOGGER, "handlers", [caplog.handler])
    YOLO("uod-fish.pt").val(data=data, plots=False, save_dir=tmp_path / "val")
    YOLO("uod-fish.pt").predict(data.parent / "images")
    assert caplog.text.count("14 of 19 images had a background") == 2
    notes = evaluate(["uod-fish.pt"], data, tmp_path / "eval", resamples=0).notes
    assert any("14 of 19 images had a background" in note for note in notes)


def test_training_counts_them_once_and_not_in_every_epoch(data, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(LOGGER, "handlers", [caplog.handler])
    YOLO("uod-fish.pt").train(data=data, epochs=2, imgsz=128, workers=0, plots=False, project=tmp_path / "runs")
    assert "14 of 19 images lie in clips that can give a background" in caplog.text
    assert caplog.text.count("14 of 19 images had a background") == 2  # the first validation, and the final one
