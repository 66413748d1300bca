"""`uod eval` on models whose boxes are known, against figures worked out by hand."""

import json
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from uod_plugin.cli.main import app

A, B, C = (0, 0, 20, 20), (30, 30, 50, 50), (40, 0, 60, 20)
NEAR_B = (30, 30, 50, 45.5)  # IoU 0.775
ODD = "=$\\bad$\x1b[31m"
NAMES = ["fish", "Sea star", ODD]
IMAGES = {
    "day/0001.jpg": (200, [("fish", A), ("fish", B)]),
    "day/0002.jpg": (210, [("fish", A), (ODD, C)]),
    "night/0001.jpg": (20, [("fish", NEAR_B)]),
    "night/0002.jpg": (30, [("fish", C)]),
    "all/0001.jpg": (100, []),
    "all/0002.jpg": (110, []),
}


def files_of(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture(scope="module")
def run(uod, fixed_model, grey_dataset, read_table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("known")
    data = grey_dataset(folder / "data", NAMES, IMAGES)
    with data.open("a") as file:
        file.write(f"download: open({str(folder / 'ran')!r}, 'w')\n")
    with (folder / "data/images/val/day/0001.jpg").open("ab") as file:
        file.write(b"trailing bytes, which stock validation would repair")
    (folder / "data/images/val/day/0002.jpg.cache.npy").write_bytes(b"a broken cache")
    names = [ODD, "crab", "sea_star", "FISH"]
    boxes = [("FISH", 0.9, A), ("FISH", 0.6, NEAR_B), ("FISH", 0.1, C), ("crab", 0.8, C)]
    fixed_model(folder / "a.onnx", names, boxes)
    fixed_model(folder / "blind.onnx", names, [])
    before = files_of(folder)
    done = uod("eval", "a.onnx", "blind.onnx", "--data", data, "--by", "clip", "--out", "out", cwd=folder)
    out = folder / "out"
    return SimpleNamespace(
        folder=folder, out=out, before=before, text=done.output, rows=read_table(out / "metrics.csv")
    )


def figures(row, *names):
    return pytest.approx([float(row[name]) for name in names], abs=1e-4)


def test_the_columns_begin_with_group_class_and_ap(run):
    assert (run.out / "metrics.csv").read_text(encoding="utf-8").startswith("group,class,map50,map50_95,")


def test_the_figures_of_a_clip_with_classes_matched_by_name(run):
    fish, whole = run.rows["a.onnx", "day", "fish"], run.rows["a.onnx", "day", "all"]
    # Three labels, all found at IoU 0.5. Above 0.775 two are left, and they reach 67 of the 101 recall points.
    ap = (6 * 1 + 4 * 67 / 101) / 10
    assert figures(fish, "map50", "map50_95", "precision", "recall", "mdr") == [1, ap, 3 / 4, 1, 0]
    assert figures(fish, "mean_iou", "tda", "count_error") == [2.775 / 3, 2.4 / 3, 1 / 2]
    assert figures(whole, "map50", "map50_95", "recall", "mdr", "tda") == [1 / 2, ap / 2, 3 / 4, 1 / 2, 2.4 / 4]


def test_a_weak_box_counts_for_ap_alone_and_namesakes_stay_apart(run):
    night = run.rows["a.onnx", "night", "fish"]
    # The hits are the third and the sixth box.
    assert figures(night, "map50", "precision", "recall", "mdr", "tda") == [1 / 3, 1 / 4, 1 / 2, 1 / 2, 0.6 / 2]
    names = [image["file_name"] for image in json.loads((run.out / "labels.json").read_text())["images"]]
    assert names == [f"val/{name}" for name in sorted(IMAGES)]


def test_a_class_or_group_with_no_labels_is_absent_and_left_out_of_means(run):
    empty, mean = run.rows["a.onnx", "all (group 0)", "all"], run.rows["a.onnx", "mean", "all"]
    assert run.rows["a.onnx", "all", "Sea star"]["map50"] == empty["map50"] == empty["mdr"] == empty["precision"] == ""
    assert figures(empty, "false_boxes", "count_error", "count_bias") == [4, 2, 2]
    assert figures(mean, "map50", "recall", "count_error") == [
        (1 / 2 + 1 / 3) / 2,
        (3 / 4 + 1 / 2) / 2,
        (0 + 1 + 2) / 3,
    ]


def test_a_model_that_finds_nothing_scores_zero_and_is_compared_with_the_first(run, read_table):
    assert figures(run.rows["blind.onnx", "all", "all"], "map50", "recall", "mdr", "count_bias") == [0, 0, 1, -1]
    difference = read_table(run.out / "differences.csv")["blind.onnx", "all", "all"]
    assert figures(difference, "recall", "count_bias", "count_bias_low", "count_bias_high") == [-4 / 6, -2, -2, -2]


def test_two_labelled_clips_give_no_interval(run):
    assert run.rows["a.onnx", "all", "all"]["map50_low"] == ""
    assert "only 2, too few for an interval" in run.text


def test_a_class_name_stays_text_in_a_spreadsheet(run):
    assert run.rows["a.onnx", "all", f"'{ODD}"]["labels"] == "1"


def test_nothing_is_run_and_only_the_folder_is_written(run):
    assert {file: held for file, held in files_of(run.folder).items() if run.out not in file.parents} == run.before
    assert sorted(path.name for path in run.folder.iterdir()) == ["a.onnx", "blind.onnx", "data", "out"]
    settings = json.loads((run.out / "settings.json").read_text())
    assert (settings["format"], settings["by"], settings["conf"]) == (1, "clip", 0.25)


def test_the_gallery_marks_false_boxes_only_where_there_are_some(run):
    def pink(model):
        sheet = cv2.imread(str(run.out / model / "false-boxes.jpg"))[60:].astype(int)
        return (abs(sheet - (149, 45, 255)).sum(axis=2) < 150).sum()

    assert pink("1-a") > 100 and pink("2-blind") == 0


def test_lighting_makes_thirds_and_single_cls_ignores_names(run, read_table, tmp_path, monkeypatch):
    monkeypatch.chdir(run.folder)
    options = ("--by", "lighting", "--single-cls", "--conf", "0.7", "--out", str(tmp_path / "out"))
    assert CliRunner().invoke(app, ["eval", "a.onnx", "--data", "data/data.yaml", *options]).exit_code == 0
    rows = read_table(tmp_path / "out" / "metrics.csv")
    counts = [
        [int(rows["a.onnx", third, "all"][n]) for n in ("images", "labels", "found")]
        for third in ("dark", "medium", "bright")
    ]
    assert np.array_equal(counts, [[2, 2, 1], [2, 0, 0], [2, 4, 3]])
