"""What training does with a user's dataset."""

import shutil

import cv2
import numpy as np
import pytest

from uod_plugin.common.errors import UodError
from uod_plugin.data.check import check_dataset
from uod_plugin.data.split import split_dataset


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def boxes_of(model, name):
    [label] = [label for label in model.trainer.train_loader.dataset.labels if label["im_file"].endswith(name)]
    return np.hstack((label["cls"], label["bboxes"]))


@pytest.mark.parametrize("cache", [False, "disk"])
def test_originals_are_never_written(cache, train, slim, data):
    image = data.parent / "images/train/train0.jpg"
    image.write_bytes(image.read_bytes() + b"a camera's trailer")
    np.save(data.parent / "images/train/train1.npy", np.zeros((4, 4), np.uint16))
    before = contents(data.parent)
    assert len(train(slim, cache=cache).trainer.train_loader.dataset) == 8
    after = contents(data.parent)
    assert {file: after[file] for file in before} == before
    assert cache or after == before


def test_labels_that_are_plainly_meant_are_read(train, slim, data):
    labels = data.parent / "labels/train"
    (labels / "train0.txt").write_text("1 0,5 0,5 0,25 0,25\n")
    (labels / "train1.txt").write_text("2 0.5 0.5 1.02 0.5\n")
    (labels / "train2.txt").unlink()
    (labels / "train2.TXT").write_bytes(b"\xef\xbb\xbf0 0.25 0.25 0.5 0.5\r\n\r\n")
    model = train(slim)
    assert boxes_of(model, "train0.jpg").tolist() == [[1, 0.5, 0.5, 0.25, 0.25]]
    assert boxes_of(model, "train1.jpg").tolist() == [[2, 0.5, 0.5, 1, 0.5]]
    assert boxes_of(model, "train2.jpg").tolist() == [[0, 0.25, 0.25, 0.5, 0.5]]


def test_an_unknown_class_is_named_by_file_and_line(train, slim, data):
    (data.parent / "labels/train/train3.txt").write_text("0 0.5 0.5 0.2 0.2\n3 0.5 0.5 0.2 0.2\n")
    with pytest.raises(UodError, match=r"train3\.txt:2: unknown class"):
        train(slim)


@pytest.mark.parametrize("share", [0, 0.7])
def test_an_image_that_is_cut_short_is_named(share, train, slim, data):
    image = data.parent / "images/val/val1.jpg"
    image.write_bytes(image.read_bytes()[: int(image.stat().st_size * share)])
    with pytest.raises(UodError, match=r"val1\.jpg: cannot be read"):
        train(slim)


def test_an_image_whose_end_is_zeros_is_named_before_training_and_by_check(train, slim, data):
    image = data.parent / "images/train/train1.jpg"
    image.write_bytes(image.read_bytes()[:-100] + bytes(1000))
    with pytest.raises(UodError, match=r"train1\.jpg: cannot be read as an image: it is cut short; repair"):
        train(slim)
    assert check_dataset(data).ledger.count("skipped") == 1


def test_missing_labels_are_an_error(train, slim, data):
    shutil.rmtree(data.parent / "labels/train")
    with pytest.raises(UodError, match="no labels were found"):
        train(slim)


def test_relative_paths_start_beside_the_yaml(train, slim, data, make_dataset, tmp_path, monkeypatch):
    make_dataset(tmp_path / "elsewhere/reef", {"train": 5, "val": 2})
    monkeypatch.chdir(tmp_path / "elsewhere")
    (data.parent / "val.txt").write_text("images/val/val0.jpg\n./images/val/val3.jpg\nimages/val/val2.jpg\n")
    (tmp_path / "mine.yaml").write_text("path: reef\ntrain: images/train\nval: val.txt\nnames: [no, 010, c]\n")
    model = train(slim, data="../mine.yaml")
    assert (len(model.trainer.train_loader.dataset), len(model.trainer.test_loader.dataset)) == (8, 3)
    assert model.names == {0: "no", 1: "010", 2: "c"}


def test_a_download_script_is_not_run(train, slim, data, tmp_path):
    data.write_text(f"train: a\nval: b\nnames: [x]\ndownload: open({str(tmp_path / 'ran')!r}, 'w')\n")
    with pytest.raises(UodError, match="never run"):
        train(slim)
    assert not (tmp_path / "ran").exists()


def test_a_leaking_split_and_12_bit_images_get_a_line_each(train, slim, data, log):
    for split, frames in {"train": (1, 2, 4), "val": (3,)}.items():
        for frame in frames:
            name = data.parent / "images" / split / f"dive7_frame{frame:04}.png"
            cv2.imwrite(str(name), np.full((64, 64, 3), 3000, np.uint16))
    train(slim)
    assert log.text.count("the split leaks") == 1
    assert "12-bit" in log.text


def test_a_pose_dataset_gives_its_boxes(train, slim, data):
    data.write_text(data.read_text() + "kpt_shape: [2, 2]\n")
    (data.parent / "labels/train/train0.txt").write_text("1 0.5 0.5 0.25 0.25 0.4 0.4 0.6 0.6\n")
    assert boxes_of(train(slim), "train0.jpg").tolist() == [[1, 0.5, 0.5, 0.25, 0.25]]


def test_check_says_what_training_does_with_an_image_under_10_pixels(train, slim, data):
    image = data.parent / "images/train/train0.jpg"
    cv2.imwrite(str(image), cv2.resize(cv2.imread(str(image)), (8, 8)))
    [finding] = check_dataset(data).ledger.findings
    assert "our training enlarges it" in finding.reason
    assert len(boxes_of(train(slim), "train0.jpg"))


def test_an_import_of_the_first_release_still_trains_checks_and_splits(train, slim, data, log, tmp_path):
    """It had no frames.csv, and named its training images as val."""
    data.write_text(data.read_text().replace("images/val", "images/train"))
    train(slim)
    assert "8 of 8 val images are also in train" in log.text
    assert check_dataset(data).leakage[0].same_files == 8
    assert [held.images for held in split_dataset(data, tmp_path / "out", ratio=(3, 1)).parts.values()] == [6, 2]
