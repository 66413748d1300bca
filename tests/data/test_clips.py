from pathlib import Path

import pytest

from uod_plugin.data.clips import clips_of, frames_of
from uod_plugin.data.leakage import leak_warning


def paths(*names):
    return [Path("/survey/images") / name for name in names]


@pytest.mark.parametrize(
    ("name", "clip", "number"),
    [
        ("2019-02-20_19-01-02to2019-02-20_19-01-13_1-0063.png", "2019-02-20_19-01-02to2019-02-20_19-01-13_1", 63),
        ("7434_F1_f000545.jpg", "7434_F1", 545),
        ("IMG_8496_MOV-3_jpg.rf.0a1b2c.jpg", "IMG_8496_MOV", 3),
        ("clef1_frames000056.png", "clef1", 56),
        ("dive3/frame_12.jpg", "dive3", 12),
        ("dive3/img1/000012.jpg", "dive3", 12),
        ("dive3__0012.jpg", "dive3", 12),
    ],
)
def test_a_frame_is_read_from_its_name(name, clip, number):
    assert frames_of(paths(f"train/{name}")) == [(clip, number)]


@pytest.mark.parametrize(
    "name",
    ["IMG_000{}", "00012{}", "DSC0001{}", "2007_00012{}", "PXL_20240131_10150{}", "trip/IMG_000{}", "img_{}_jpg.rf.a1"],
)
def test_numbered_photos_raise_no_alarm(name):
    train = paths(*(f"train/{name.format(number)}.jpg" for number in (1, 2, 4)))
    assert leak_warning(train, paths(*(f"val/{name.format(number)}.jpg" for number in (1, 3)))) is None


def test_a_dataset_below_a_folder_called_images_is_not_a_clip():
    assert leak_warning(paths("reef/train/0001.jpg"), paths("reef/val/0002.jpg")) is None


def test_photos_of_one_name_are_one_only_where_roboflow_copied_them():
    assert len(clips_of(paths("train/a.jpg", "val/a.jpg"))) == 2
    assert len(clips_of(paths("train/a_jpg.rf.01.jpg", "train/a_jpg.rf.02.jpg"))) == 1


def test_a_shared_clip_gives_one_line():
    warning = leak_warning(paths("train/reef_1.jpg", "train/bay_1.jpg"), paths("val/reef_9.jpg", "val/kelp_1.jpg"))
    assert "1 of 2 val images" in warning
    assert "'reef'" in warning
    assert "\n" not in warning


def test_validating_on_the_training_images_is_a_leak():
    assert "also in train" in leak_warning(paths("train/a.jpg"), paths("train/a.jpg"))


def test_frames_are_ordered_by_number_and_not_by_spelling():
    images = paths("val/a_10.jpg", "train/a_9.jpg", "train/b_1.jpg", "train/a_100.jpg")
    assert clips_of(images) == {"a": [images[1], images[0], images[3]], "b": [images[2]]}


def test_folders_part_two_clips_of_one_name_but_not_one_clip():
    assert set(clips_of(paths("north/cam_1.jpg", "south/cam_1.jpg"))) == {"north/cam", "south/cam"}
    assert set(clips_of(paths("crab/cam_1.jpg", "fish/cam_2.jpg"))) == {"cam"}


@pytest.mark.parametrize("tail", ["_flip", "_aug_0", "-rot180", " - Copy", " (1)"])
@pytest.mark.parametrize("name", ["dive3-0012", "IMG_0012", "000012"])
def test_a_copy_with_a_longer_name_stays_with_its_original(name, tail):
    original, copy, other = frames_of(paths(f"train/{name}.jpg", f"val/{name}{tail}.jpg", "val/other.jpg"))
    assert copy == original != other


def test_a_picture_named_after_a_clip_does_not_swallow_its_frames():
    frames = frames_of(paths("reef_1.jpg", "reef_1_f12.jpg", "reef_1_left_0013.jpg"))
    assert frames[1:] == [("reef_1", 12), ("reef_1_left", 13)]


def test_a_val_folder_copied_from_train_is_a_leak_and_a_namesake_is_not(files):
    train = [files.image(f"train/IMG_000{seed}.bmp", seed=seed) for seed in (1, 2)]
    val = [files.image("val/IMG_0001.bmp", seed=1), files.image("val/IMG_0002.bmp", seed=3)]
    assert "1 of the 2 val images that were compared have a near-duplicate" in leak_warning(train, val)
