import csv
import os

import cv2
import numpy as np
import pytest

from uod_plugin.common.errors import UodError
from uod_plugin.common.files import atomic_file, atomic_files, atomic_folder, with_ending
from uod_plugin.common.tables import write_csv


@pytest.fixture
def dataset(tmp_path):
    """Two images of one class, whose name no Western code page holds."""
    root = tmp_path / "source"
    for split in ("train", "val"):
        for kind in ("images", "labels"):
            (root / kind / split).mkdir(parents=True)
        noise = np.random.default_rng(len(split)).integers(0, 255, (48, 64, 3), np.uint8)
        cv2.imwrite(str(root / "images" / split / f"{split}.png"), noise)
        (root / "labels" / split / f"{split}.txt").write_text("0 0.5 0.5 0.2 0.2\n")
    (root / "data.yaml").write_text("train: images/train\nval: images/val\nnames: ['[b]Łeba_沖縄']", encoding="utf-8")
    return root


def test_an_empty_folder_is_filled_where_it_stands_as_a_mount_point_must_be(uod, dataset, tmp_path):
    out = tmp_path / "volume"
    (out / "lost+found").mkdir(parents=True)
    inode, parent_changed = out.stat().st_ino, tmp_path.stat().st_mtime_ns
    said = uod("data", "import", dataset, "--out", ".", cwd=out, env={"PYTHONIOENCODING": "cp1252"}).stdout
    assert (out.stat().st_ino, tmp_path.stat().st_mtime_ns) == (inode, parent_changed)
    assert {"data.yaml", "images", "labels", "lost+found"} <= set(os.listdir(out))
    assert not list(out.glob(".*"))
    assert r"[b]\u0141eba_\u6c96\u7e04" in said


def test_a_failure_leaves_an_empty_folder_empty(tmp_path):
    with pytest.raises(KeyError), atomic_folder(tmp_path) as draft:
        (draft / "half.txt").write_text("half")
        raise KeyError
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    ("command", "out", "cause"),
    [
        (["data", "check"], "file/plots", "is not a folder"),
        (["data", "import"], "x" * 256, "longer than 255 bytes"),
    ],
)
def test_an_output_that_cannot_be_written_is_refused_before_the_input_is_read(uod, tmp_path, command, out, cause):
    (tmp_path / "file").write_text("mine")
    [line] = uod(*command, "absent.yaml", "--out", out, cwd=tmp_path, ok=False).output.splitlines()
    assert cause in line


def test_the_longest_names_and_a_link_to_itself_stop_nothing(uod, dataset, tmp_path):
    folder = dataset / "images" / "train"
    for last in "ab":  # 255 bytes each, and alike but for the end
        (folder / f"{'沖' * 83}_{last}.png").write_bytes((folder / "train.png").read_bytes())
    (folder / "loop.png").symlink_to("loop.png")
    uod("restore", folder, "--out", tmp_path / ("沖" * 85), "--restore", "stretch")
    assert len(list((tmp_path / ("沖" * 85)).glob("沖*.png"))) == 2
    with atomic_file(tmp_path / f"{'🐟' * 62}.csv") as draft:
        draft.write_text("whole")
    assert (tmp_path / f"{'🐟' * 62}.csv").read_text() == "whole"


@pytest.mark.parametrize("name", ["CON", "site/aux", "nul/left", "Com1.2", "prn "])
def test_no_name_is_one_of_windows_devices(name):
    parts = with_ending(name, ".csv").upper().split("/")
    assert len(parts) == name.count("/") + 1 and parts[-1].endswith(".CSV")
    assert not {part.partition(".")[0].strip() for part in parts} & {"CON", "AUX", "NUL", "COM1", "PRN"}
    assert with_ending("control/con_1", ".csv") == "control/con_1.csv"


def test_several_files_are_replaced_together_or_not_at_all(tmp_path):
    (tmp_path / "a.csv").write_text("old")
    (tmp_path / "b.csv").mkdir()

    def write():
        with atomic_files(tmp_path) as draft:
            for name in ("a.csv", "b.csv"):
                (draft / name).write_text("new")

    with pytest.raises(UodError, match=r"b\.csv: is in the way"):
        write()
    assert (tmp_path / "a.csv").read_text() == "old"
    (tmp_path / "b.csv").rmdir()
    write()
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"a.csv": "new", "b.csv": "new"}


def test_a_table_holds_no_formula_and_keeps_its_negative_numbers(tmp_path):
    write_csv(tmp_path / "t.csv", [["=1+1", "-2+3", "-0.25", -3, None, "a,b"]])
    with (tmp_path / "t.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [["'=1+1", "'-2+3", "-0.25", "-3", "", "a,b"]]
