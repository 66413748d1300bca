import shutil
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
import pytest
import torch
from ultralytics import YOLO

from uod_plugin.augment import variation
from uod_plugin.common.errors import UodError
from uod_plugin.train import crop_dataset


@pytest.fixture
def train(dives, tmp_path):
    def run(model, **arguments):
        model = YOLO(model)
        quick = {"imgsz": 128, "epochs": 1, "plots": False, "project": str(tmp_path / "runs")}
        model.train(**{"data": str(dives / "data.yaml"), **quick, **arguments})
        return model

    return run


@pytest.fixture
def photos(dives, tmp_path):
    root = shutil.copytree(dives, tmp_path / "photos")
    for file in list(root.glob("*/*_*")):
        file.rename(file.with_name(file.name.replace("_", "").replace(".", "x.")))
    return str(root / "data.yaml")


@pytest.fixture
def scenes(dives, tmp_path):
    root, rng = shutil.copytree(dives, tmp_path / "scenes"), np.random.default_rng(0)
    for file in root.glob("images/*"):
        cv2.imwrite(str(file), cv2.resize(rng.integers(0, 256, (20, 36, 3), np.uint8), (320, 180)))
    return str(root / "data.yaml")


def statistics(model):
    return torch.cat([values for name, values in model.model.named_buffers() if name.endswith("running_mean")])


def test_yolo_uod2_learns_a_clip_from_random_weights(yolo, dives, tmp_path):
    arguments = "motion=True", "pretrained=False", "backbone_lr=1", "imgsz=192", "epochs=36", "lr0=0.004", "val=False"
    yolo("train", "model=yolo-uod2.yaml", f"data={dives / 'data.yaml'}", *arguments, "batch=8", "nbs=8", cwd=tmp_path)
    model = YOLO(tmp_path / "runs" / "detect" / "train" / "weights" / "last.pt")
    assert model.val(plots=False, project=str(tmp_path)).box.map50 > 0.5


def test_a_stock_network_can_take_a_background(train, dives):
    model = train("yolo26n.yaml", motion=True)
    assert model.model.model[0].conv.in_channels == 7
    assert len(model.predict(dives / "videos" / "reef.mov", imgsz=128)) == 14


def test_a_motion_run_resumes_and_keeps_its_input(dives, tmp_path):
    def stop(trainer):
        raise KeyboardInterrupt

    model = YOLO("uod-fish.pt")
    model.add_callback("on_model_save", stop)
    with pytest.raises(KeyboardInterrupt):
        model.train(data=str(dives / "data.yaml"), imgsz=128, epochs=2, plots=False, project=str(tmp_path))
    with pytest.raises(UodError, match="the run to resume has motion=True"):
        YOLO(model.trainer.last).train(resume=True, motion=False)
    resumed = YOLO(model.trainer.last)
    resumed.train(resume=True)
    assert resumed.trainer.start_epoch == 1 and resumed.model.yaml["channels"] == 7
    assert torch.equal(statistics(resumed), statistics(YOLO("uod-fish.pt")))


def test_photos_cannot_teach_motion(train, photos):
    with pytest.raises(UodError, match="no background to learn from"):
        train("yolo-uod2.yaml", data=photos, motion=True, pretrained=False)


def test_numbered_photos_of_different_scenes_cannot_teach_motion(train, scenes):
    with pytest.raises(UodError, match="from a fixed camera"):
        train("yolo-uod2.yaml", data=scenes, motion=True, pretrained=False)


def test_a_burst_gets_no_background_in_training_as_in_val(train, dives, tmp_path, monkeypatch):
    monkeypatch.setattr(variation, "MADE_UP_BACKGROUND", 0)
    root = shutil.copytree(dives, tmp_path / "bursts")
    for number in (12, 13):
        (root / "images" / f"reef_{number}.png").unlink()
    dataset = train("uod-fish.pt", data=str(root / "data.yaml"), copy_paste=0).trainer.train_loader.dataset
    samples = [dataset[index % len(dataset)] for index in range(120)]
    assert {Path(s["im_file"]).name[:3] for s in samples if s["img"][6].min() < 50} == {"bay"}
    for file in root.glob("images/bay_*"):
        file.unlink()
    with pytest.raises(UodError, match="no clip of 13 or more"):
        train("yolo-uod2.yaml", data=str(root / "data.yaml"), motion=True, pretrained=False)


def test_short_clips_of_a_large_dataset_still_get_backgrounds(train, monkeypatch):
    monkeypatch.setattr(crop_dataset, "SAMPLE_BYTES", 1)
    dataset = train("uod-fish.pt").trainer.train_loader.dataset
    spreads = [dataset[index]["img"][6].numpy() for index in range(len(dataset))]
    assert sum((spread < 100).mean() > 0.5 for spread in spreads) > len(dataset) / 4


def test_a_training_frame_just_after_a_cut_does_not_get_the_earlier_views_background(train, dives, tmp_path):
    root = shutil.copytree(dives, tmp_path / "cut")
    for number in range(17, 30):  # frames 17 to 19 come after the sample at 16
        file = str(root / "images" / f"bay_{number}.png")
        cv2.imwrite(file, cv2.imread(file)[::-1, ::-1])
    dataset = train("uod-fish.pt", data=str(root / "data.yaml"), copy_paste=0).trainer.train_loader.dataset

    def backgrounds(name):
        index = dataset.im_files.index(str(root / "images" / name))
        with mock.patch.object(crop_dataset, "BY_CLIP", 0):
            return sum(dataset[index]["img"][6].median() < 100 for _ in range(30))

    assert backgrounds("bay_15.png") > 10 and backgrounds("bay_18.png") == 0


def test_a_plain_network_loads_the_frames_filters_of_a_motion_checkpoint():
    loaded = YOLO("yolo-uod2.yaml").load("uod-fish.pt")
    before, after = (next(model.model.parameters()) for model in (YOLO("uod-fish.pt"), loaded))
    assert torch.equal(after, before[:, :3])


def test_tuning_on_a_few_photos_keeps_the_motion_input_and_what_it_knew(train, photos, dives, tmp_path):
    start, tuned = YOLO("uod-fish.pt"), train("uod-fish.pt", data=photos, imgsz=320, epochs=3, val=False)
    assert tuned.model.yaml["motion"] and tuned.model.yaml["channels"] == 7
    assert tuned.model.model[-1].calibration[2:] == start.model.model[-1].calibration[2:]
    assert torch.equal(statistics(tuned), statistics(start))
    on_clips = {"data": str(dives / "data.yaml"), "imgsz": 320, "plots": False, "project": str(tmp_path)}
    assert tuned.val(**on_clips).box.map50 >= start.val(**on_clips).box.map50 - 0.01


def test_a_rate_that_is_given_is_used_on_few_images_too(train):
    tuned = train("uod-fish.pt", lr0=0.001)
    assert tuned.trainer.args.lr0 == 0.001 and not torch.equal(statistics(tuned), statistics(YOLO("uod-fish.pt")))


def test_a_motion_model_that_is_tuned_on_a_moving_camera_still_sees_backgrounds(train, scenes):
    dataset = train("uod-fish.pt", data=scenes).trainer.train_loader.dataset
    assert sum(dataset[index]["img"][6].min() < 50 for index in range(len(dataset))) > len(dataset) / 10


def test_motion_false_keeps_the_frames_filters_and_drops_the_background(train, photos):
    tuned = train("uod-fish.pt", data=photos, motion=False, lr0=1e-9)
    before, after = (next(model.model.parameters()) for model in (YOLO("uod-fish.pt"), tuned))
    torch.testing.assert_close(after, before[:, :3], atol=1e-3, rtol=0)
    assert "motion" not in tuned.model.yaml


def test_an_augmentation_that_crops_would_ignore_is_refused(train):
    with pytest.raises(UodError, match="mixup= cannot be used"):
        train("yolo-uod2.yaml", pretrained=False, mixup=0.2)


def test_backbone_lr_holds_back_the_backbone_alone(train):
    before, after = (
        list(m.model.parameters()) for m in (YOLO("uod-fish.pt"), train("uod-fish.pt", backbone_lr=0, lr0=0.001))
    )
    moved = [not torch.equal(one, other) for one, other in zip(before, after)]
    assert moved[0] and not any(moved[1:100]) and moved[-1]
