"""Training on several datasets at once."""

import pickle
import shutil
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from ultralytics import YOLO

from uod_plugin.common.errors import UodError
from uod_plugin.integration.lookup import CFG
from uod_plugin.train import crop_dataset, data_yaml
from uod_plugin.train.mix import read_mix

MIX = """
- data: tank/data.yaml
  weight: 3
  negatives: 0.5
  classes: {Shark: fish, diver: background, blur: ignore}
"""


def write_dataset(root, names, rows, level, size=(160, 96)):
    """Flat images of one grey level, by which a crop shows where it came from."""
    for folder in ("images", "labels"):
        (root / folder).mkdir(parents=True)
    for name in "abcd":
        cv2.imwrite(str(root / "images" / f"{name}.png"), np.full((*size[::-1], 3), level, np.uint8))
        (root / "labels" / f"{name}.txt").write_text(rows)
    (root / "data.yaml").write_text(f"train: images\nval: images\nnames: {names}\n")


@pytest.fixture
def sets(tmp_path):
    write_dataset(tmp_path / "reef", "[crab, fish]", "0 0.5 0.5 0.2 0.2\n", 40)
    shark = "0 0.1 0.5 0.25 0.3 0.4 0.5 0.25 0.7\n"  # a polygon
    write_dataset(tmp_path / "tank", "[shark, diver, blur]", shark + "1 0.6 0.2 0.2 0.2\n2 0.8 0.7 0.2 0.3\n", 200)
    (tmp_path / "mix.yaml").write_text(MIX)
    return tmp_path


def train(sets, model="yolo-uod2.yaml", **arguments):
    model = YOLO(model)
    files = {"data": str(sets / "reef" / "data.yaml"), "mix": str(sets / "mix.yaml"), "project": str(sets / "runs")}
    model.train(**{**files, "imgsz": 160, "epochs": 1, "plots": False, "pretrained": False, **arguments})
    return model


def test_each_dataset_gives_its_share_of_crops_under_the_runs_classes(sets):
    dataset = train(sets, crop=1.0, scale=0, degrees=0, fliplr=0, water=0, copy_paste=0).trainer.train_loader.dataset
    samples = [dataset[0] for _ in range(400)]
    origins = Counter(Path(sample["im_file"]).parts[-3] for sample in samples)
    assert origins["tank"] / 400 == pytest.approx(0.75, abs=0.08)
    tank = next(sample for sample in samples if "tank" in sample["im_file"])
    assert tank["cls"][0] == 1 and (tank["bboxes"][0] * 160).tolist() == pytest.approx([40, 48, 48, 38.4], abs=0.1)
    weights = tank["negatives"][[12, 4, 17], [10, 24, 32]]  # on the shark, the diver and the blur
    assert weights.tolist() == [1, 0.5, 0]


def test_outlined_animals_are_pasted_into_other_datasets_images(sets):
    dataset = train(sets, water=0, copy_paste=1).trainer.train_loader.dataset
    reef = [sample for sample in (dataset[0] for _ in range(100)) if "reef" in sample["im_file"]]
    assert any((sample["cls"] == 1).any() for sample in reef)


def test_crops_keep_detail_that_the_networks_size_would_lose(tmp_path):
    write_dataset(tmp_path / "reef", "[fish]", "0 0.5 0.5 0.02 0.02\n", 0, (1280, 720))
    for file in (tmp_path / "reef" / "images").iterdir():
        cv2.imwrite(str(file), np.tile(np.uint8([0, 0, 250, 250]), (720, 320)))
    dataset = train(tmp_path, mix=None, water=0, copy_paste=0, degrees=0).trainer.train_loader.dataset
    assert max(dataset[0]["img"][0, 10, :24].float().std() for _ in range(100)) > 80


def test_the_yolo_command_mixes_for_a_stock_model_and_records_the_file(yolo, sets):
    (sets / "mix.yaml").write_text("- data: tank/data.yaml\n  classes: {'*': fish}\n")
    arguments = "model=yolo26n.yaml", "data=reef/data.yaml", "mix=mix.yaml", "imgsz=128", "epochs=1", "plots=False"
    done = yolo("train", *arguments, cwd=sets)
    assert "4 images, 12 boxes" in done.output
    recorded = YOLO(sets / "runs" / "detect" / "train" / "weights" / "last.pt").model.yaml["uod_run"]["mix"]
    assert Path(recorded) == sets / "mix.yaml"


def test_a_leak_is_blamed_on_the_dataset_that_holds_the_val_images(make_dataset, tmp_path, log):
    data = make_dataset(tmp_path / "reef", {"train": 4, "val": 2})
    for file in data.parent.glob("*/*/*"):  # numbered photos
        file.rename(file.with_name(file.name.replace("train", "001").replace("val", "002")))
    shutil.copytree(data.parent, tmp_path / "pooled")
    (tmp_path / "pooled/data.yaml").write_text(data.read_text().replace("images/train", "images"))
    (tmp_path / "mix.yaml").write_text("- data: pooled/data.yaml")
    train(tmp_path, imgsz=128)
    [warning] = [message for message in log.messages if "the split leaks" in message]
    assert str(tmp_path / "pooled/data.yaml") in warning and "2 of the 2 val images" in warning


def test_a_packaged_dataset_is_found_in_the_datasets_folder(sets, monkeypatch):
    monkeypatch.setattr(data_yaml, "DATASETS_DIR", sets)
    (sets / "mix.yaml").write_text("- data: reef/data.yaml\n  classes: {crab: background}")
    main, _ = read_mix(sets / "mix.yaml", CFG / "datasets" / "aquarium.yaml")
    assert main.dataset.splits["train"] == (sets / "aquarium/train/images",)


def test_a_dataset_without_images_and_a_mix_without_boxes_are_refused(sets):
    (sets / "mix.yaml").write_text("- {data: reef/data.yaml, weight: 0}" + MIX.replace(": fish", ": ignore"))
    with pytest.raises(UodError, match="none of the datasets has a box"):
        train(sets)
    shutil.rmtree(sets / "tank" / "images")
    with pytest.raises(UodError, match=r"tank.data\.yaml: the 'train' path does not exist"):
        train(sets)


def test_spawned_workers_share_the_caches_limit(sets, monkeypatch):
    monkeypatch.setattr(crop_dataset, "CACHE_BYTES", 7 * 160 * 96 * 3)
    dataset = train(sets, cache=True, restore="wiener", copy_paste=0).trainer.train_loader.dataset
    dataset.images_changed()
    worker = pickle.loads(pickle.dumps(dataset))
    monkeypatch.setattr(crop_dataset, "get_worker_info", lambda: SimpleNamespace(num_workers=2))
    assert all(worker[0]["img"].shape == (3, 64, 64) for _ in range(50))
    assert len(worker.cached) == 3


def test_a_head_that_cannot_ignore_a_region_refuses_to_be_asked(sets):
    with pytest.raises(UodError, match="only YOLO-UOD2's head"):
        train(sets, "yolo26n.yaml")


@pytest.mark.parametrize("saved", [lambda text: "\ufeff" + text, lambda text: text.replace("\n", "\r\n\r\n")])
def test_a_file_saved_on_windows_reads_the_same(sets, saved):
    clean = read_mix(sets / "mix.yaml", sets / "reef" / "data.yaml")
    (sets / "mix.yaml").write_bytes(saved(MIX.replace("tank/", "tank\\")).encode())
    assert read_mix(sets / "mix.yaml", sets / "reef" / "data.yaml") == clean
    assert [(source.weight, source.class_ids) for source in clean] == [(1, (0, 1)), (3, (1, -2, -1))]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("- data: tank/data.yaml", "'shark' is not one of the run's classes"),
        (MIX.replace("Shark", "shork"), "has no class 'shork'"),
        (MIX.replace("weight: 3", "weight: -1"), "dataset 1: weight"),
        (MIX.replace("weight", "wieght"), "dataset 1: wieght"),
        (MIX + "  weight: 2", "given twice"),
        (MIX + MIX, "listed twice"),
        ("- {data: reef/data.yaml, weight: 0}", "the weight 0"),
        ("- data: lost.yaml", "lost.yaml"),
        ("data: [", "not valid YAML"),
        ("", "must be a list"),
        ("- tank/data.yaml", "dataset 1: must be a list of entries such as"),
    ],
)
def test_a_mistake_is_named(sets, text, cause):
    (sets / "mix.yaml").write_text(text)
    with pytest.raises(UodError, match=cause):
        read_mix(sets / "mix.yaml", sets / "reef" / "data.yaml")
