import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from uod_plugin.data.check import check_dataset
from uod_plugin.data.plots import draw_plots

BOX = "0 0.5 0.5 0.2 0.2"


def test_faults_useless_frames_missing_classes_and_leaks_are_reported_and_drawn(files, uod):
    water = np.linspace(60, 160, 100)[:, None, None] + np.random.default_rng(0).normal(0, 3, (100, 200, 3))
    images = {
        "train/reef_1.jpg": (f"{BOX}\n1 0.5 0.5 1.02 0.5\n7 0.5 0.5 0.1 0.1", files.scene(50, 1)),
        "train/black.jpg": ("", np.full((100, 200), 4, np.uint8)),
        "train/white.jpg": ("", np.full((100, 200), 253, np.uint8)),
        "train/water.jpg": ("", water.astype(np.uint8)),
        "train/deep.jpg": (BOX, cv2.circle(np.zeros((100, 200), np.uint8), (90, 50), 3, 120, -1)),
        "val/reef_2.jpg": (BOX, files.scene(50, 2)),
    }
    data = files.yolo("set", images, names=["fish", "$\\frac$ [red]\x1b[2J"])
    files.text("set/labels/val/orphan.txt", BOX)
    files.text("set/images/val/bad.jpg", "not a picture")
    before = files.state(files.root / "set")

    report = json.loads(uod("data", "check", data, "--json", cwd=files.root).stdout)

    assert {
        (Path(f["file"]).name, f["place"], f["outcome"]) for f in report["findings"] if f["outcome"] != "noted"
    } == {
        ("reef_1.txt", "2", "clipped"),
        ("reef_1.txt", "3", "dropped"),
        ("orphan.txt", "1", "dropped"),
        ("bad.jpg", "", "skipped"),
    }
    useless = {Path(image).stem: kind for image, kind in report["useless"].items()}
    assert useless == {"black": "black", "white": "blown out", "water": "featureless"}
    assert list(report["missing_classes"]) == ["val"]
    assert report["leakage"]["shared_clip_names"] == ["reef"]
    assert [(pair["with_neighbour"], pair["near_duplicates"]) for pair in report["leakage"]["pairs"]] == [(1, 1)]
    assert [Path(plot).name for plot in report["plots"]] == ["classes.png", "box-sizes.png", "leaks.jpg"]
    assert all(cv2.imread(str(files.root / plot)).std() > 10 for plot in report["plots"])

    said = uod("data", "check", "data.yaml", "--strict", cwd=data.parent, env={"TMPDIR": str(files.root)}, ok=False)
    assert "1 of 2 val images have a neighbouring frame in train" in said.stdout
    assert "[red]\\x1b[2J" in said.stdout
    assert files.state(files.root / "set") == before


@pytest.mark.parametrize("channels", [1, 3])
def test_twelve_bits_in_a_sixteen_bit_png_are_reported(files, channels):
    pixels = files.scene(1)[..., :channels].astype(np.uint16)
    data = files.yolo("set", {"train/dim.png": (BOX, pixels * 16), "train/full.png": (BOX, pixels * 256)})
    [finding] = check_dataset(data).ledger.findings
    assert finding.file.endswith("dim.png")
    assert "12-bit" in finding.reason


def test_a_clean_dataset_is_ok_and_loses_an_old_sheet_of_leaks(files):
    report = check_dataset(files.yolo("set", {"train/0001.jpg": BOX, "train/0002.jpg": BOX, "val/0001.jpg": BOX}))
    files.text("plots/leaks.jpg", "")
    draw_plots(report, files.root / "plots")
    assert report.ok
    assert sorted(path.name for path in (files.root / "plots").iterdir()) == ["box-sizes.png", "classes.png"]


def test_a_smaller_brighter_copy_is_found_and_a_letterbox_alone_is_no_leak(files):
    def boxed(pixels):
        return cv2.copyMakeBorder(pixels // 4 + 120, 50, 50, 0, 0, cv2.BORDER_CONSTANT)

    images = {
        f"{split}/{name}.jpg": (BOX, boxed(files.scene(ord(name)))) for split, name in [("train", "a"), ("val", "b")]
    }
    images["train/c.jpg"] = (BOX, files.scene(3))
    images["val/d.png"] = (BOX, cv2.convertScaleAbs(cv2.resize(files.scene(3), (140, 70)), alpha=0.9, beta=25))
    [leak] = check_dataset(files.yolo("set", images)).leakage
    assert [(pair.image.name, pair.other.name) for pair in leak.worst] == [("d.png", "c.jpg")]
    assert leak.same_view == 0


def test_another_clip_from_a_fixed_camera_shares_the_view_but_is_no_leak(files):
    images = {f"train/monday_{step}.png": (BOX, files.scene(1, step)) for step in range(4)}
    images.update({f"val/friday_{step}.png": (BOX, files.scene(1, 40 + step)) for step in range(4)})
    [leak] = check_dataset(files.yolo("set", images)).leakage
    assert (leak.leaks, leak.same_view) == (False, 4)


def test_a_leak_that_only_the_names_show_comes_with_the_way_out_for_photos(files, uod):
    data = files.yolo("set", dict.fromkeys(("train/shark_1.jpg", "val/shark_2.jpg"), "0 0.5 0.5 0.2 0.2"))
    said = uod("data", "check", data, cwd=files.root).stdout
    assert "Clips shared between splits: 1." in said
    assert "--by frame" in said
