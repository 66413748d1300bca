import numpy as np
import pytest

from uod_plugin.common.errors import UodError
from uod_plugin.data.dataset import read_dataset
from uod_plugin.data.yolo_labels import LabelFinder, read_labels


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("names: [no, 010, null, 1e3]", ("no", "010", "null", "1e3")),
        ("names:\n  1: crab\n  '0': on", ("on", "crab")),
        ("nc: 2", ("class_0", "class_1")),
    ],
)
def test_class_names_stay_as_typed(files, text, names):
    assert read_dataset(files.text("data.yaml", f"\ufefftrain: a\r\n{text}")).names == names


def test_paths_start_beside_the_yaml_and_nothing_runs(files, monkeypatch):
    files.image("elsewhere/set/images/a.jpg")
    monkeypatch.chdir(files.root / "elsewhere")
    text = "path: set\ntrain: images\nvalid: [a\\b, c.txt]\ntest:\nnc: 1\ndownload: open('ran', 'w')"
    root = files.root / "home/set"
    splits = read_dataset(files.text("home/data.yaml", text)).splits
    assert splits == {"train": (root / "images",), "val": (root / "a/b", root / "c.txt")}
    assert not list(files.root.rglob("ran"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("train: a\nnames: [x", "data.yaml:2: is not valid YAML"),
        ("- a", "not a dataset YAML"),
        ("names: [x]", "names no images"),
        ("train: a", "names no classes"),
        ("train: a\nnc: 2\nnames: [x]", "'nc' is 2"),
        ("train: a\nnames: {1: x}", "from 0 to 0"),
        ("train: a\nnames: {0: x, 0: y}", "given twice"),
        ("train: {a: b}\nnc: 1", "must be a path"),
        ("train: a\nnc: 999999999999", "whole number"),
        ("names: " + "{a: " * 2000, "nested too deeply"),
        ("names: [é]".encode("utf-16"), "UTF-8"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_wrong_yaml_is_named_with_its_cause(files, text, cause):
    with pytest.raises(UodError, match=cause):
        read_dataset(files.text("data.yaml", text))


@pytest.mark.parametrize(
    "text",
    [
        "1 0.5 0.25 0.2 0.1",
        "\ufeff\r\n1\t0.5\t0.25\t0.2\t0.1 \r\n\r\n",
        "1 0,5 0,25 0,2 0,1",
        "1;0,5;0,25;0,2;0,1",
        "1.0, .5, 0.25, 2e-1, 0.1",
        "1 0.4 0.2 0.6 0.2 0.5 0.3",
        "1 0.5 0.25 0.2 0.1\n1 0.5 0.25 0.2 0.1\n0 0.5 0.5 0 0.1",
    ],
)
def test_one_box_however_it_is_written(files, text):
    np.testing.assert_allclose(read_labels(files.text("a.txt", text), 2), [[1, 0.5, 0.25, 0.2, 0.1]], rtol=1e-6)


def test_a_box_just_past_the_edge_is_clipped(files):
    np.testing.assert_allclose(read_labels(files.text("a.txt", "0 0.5 0.5 1.02 0.5"), 1), [[0, 0.5, 0.5, 1, 0.5]])


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("2 0.5 0.5 0.1 0.1", "unknown class"),
        ("-1 0.5 0.5 0.1 0.1", "unknown class"),
        ("0 120 80 30 20", "not pixels"),
        ("fish 0.5 0.5 0.1 0.1", "not a number"),
        ("0 nan 0.5 0.1 0.1", "not a number"),
        ("0,0,5,0,5,0,1,0,1", "not a number"),
        ("0 0.5 0.5 0.1 0.1 0.9", "4 numbers"),
        ("0 0.5 0.5 -0.1 0.1", "negative"),
        ("0 1.2 0.5 0.1 0.1", "outside"),
    ],
)
def test_any_other_row_is_an_error_with_file_and_line(files, row, cause):
    with pytest.raises(UodError, match=f"a.txt:2: .*{cause}"):
        read_labels(files.text("a.txt", f"\n{row}"), 2)


def test_labels_are_found_in_any_letter_case(files):
    label, beside = files.text("images/set/Labels/Train/A.TXT", ""), files.text("loose/b.txt", "")
    find = LabelFinder()
    assert find(files.root / "images/set/Images/train/a.JPG") == label
    assert find(files.root / "loose/b.png") == beside
    assert find(files.root / "images/set/Images/train/b.jpg") is None
    assert find(files.root / "images/set/Images/val/a.jpg") is None


def test_a_roboflow_export_is_not_mistaken_for_one_unpacked_above_it(files):
    files.image("train/images/other.jpg")
    own = files.image("export/train/images/own.jpg")
    dataset = read_dataset(files.text("export/data.yaml", "train: ../train/images\nnc: 1"))
    assert dataset.splits["train"] == (own.parent.resolve(),)
