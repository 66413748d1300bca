import json
import signal
import subprocess
import sys
import time
import unicodedata
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image, ImageOps

from uod_plugin.common.errors import UodError
from uod_plugin.data.classes import likely_misspellings
from uod_plugin.data.split import split_dataset

FISH = ("fish", 10, 20, 50, 60)


def test_untidy_voc_is_imported_with_every_box_and_stray_file_accounted_for(files, uod):
    for stem in ("a", "b", "unlabelled", "broken"):
        files.image(f"source/{stem}.jpg")
    objects = [FISH, FISH, ("fish", 30, 5, 30, 9), ("Fish", 0, 50, 20, 130), ("fish", 300, 0, 310, 9)]
    files.voc("source/a.xml", [*objects, ("fish", "=x", 0, 9, 9)], filename="b.jpg", size=(0, 0))
    files.voc("source/renamed.xml", [FISH], filename="b.jpg")
    files.voc("source/orphan.xml", [FISH])
    files.voc("source/cut.xml", [FISH])
    files.text("source/cut.jpg", (files.root / "source/a.jpg").read_bytes()[:900])
    files.text("source/broken.xml", "<annotation><obj")
    files.text("source/notes.json", "{}")
    files.text("source/labels.txt", "é".encode("utf-16"))
    before = files.state(files.root / "source")

    said = uod("data", "import", "source", "--out", "out", cwd=files.root).stdout

    assert files.boxes(files.root / "out") == {"train/a": [FISH, ("Fish", 0, 50, 20, 100)], "train/b": [FISH]}
    assert "9 boxes: 2 kept, 1 clipped, 6 dropped." in said
    assert "'Fish' may be a misspelling of 'fish'" in said
    assert "no val split" in said
    report = {(Path(row["file"]).name, row["place"]): row for row in files.table(files.root / "out/import-report.csv")}
    for where, outcome, reason in [
        (("a.xml", "object 2"), "dropped", "repeats"),
        (("a.xml", "object 3"), "dropped", "no size"),
        (("a.xml", "object 4"), "clipped", "edge"),
        (("a.xml", "object 5"), "dropped", "outside"),
        (("a.xml", "object 6"), "dropped", "not a number"),
        (("orphan.xml", "object 1"), "dropped", "not found"),
        (("cut.xml", "object 1"), "dropped", "cannot be read"),
        (("broken.xml", ""), "skipped", "not valid XML"),
        (("unlabelled.jpg", ""), "skipped", "no labels"),
        (("notes.json", ""), "skipped", "not a label file"),
    ]:
        assert report[where]["outcome"] == outcome
        assert reason in report[where]["reason"]
    (files.root / "out/images/train/a.jpg").write_bytes(b"a later write")
    assert files.state(files.root / "source") == before


def test_classes_are_renamed_merged_and_dropped(files, uod):
    files.image("source/a.jpg")
    files.image("source/empty.jpg")
    files.voc("source/a.xml", [(name, 10, 20, 50 + n, 60) for n, name in enumerate(["fish", "fsih", "=rock", "cr"])])
    options = ["--rename", "fsih=fish", "--rename", "cr=crab", "--keep-unlabelled"]
    uod("data", "import", "source", "--out", "out", *options, cwd=files.root)
    boxes = files.boxes(files.root / "out")
    assert [box[0] for box in boxes["train/a"]] == ["fish", "fish", "=rock", "crab"]
    assert boxes["train/empty"] == []


def test_names_in_the_report_stay_text_in_a_spreadsheet(files, imported):
    files.image("source/a.jpg")
    files.voc("source/a.xml", [FISH, ("=1+1", 1, 2, 30, 40)])
    assert imported(rename={"=1+1": ""})[1] == {"train/a": [FISH]}
    assert [row["detail"] for row in files.table(files.root / "out/import-report.csv")] == ["'=1+1"]
    with pytest.raises(UodError, match="cannot rename 'eel'"):
        imported(out="other", rename={"eel": "fish"})


def test_only_slips_count_as_misspellings():
    counts = {"starfish": 90, "small_fish": 80, "fish": 70, "sp1": 9, "sp2": 8, "cod": 7, "cow": 6, "crab": 5}
    slips = {"starfsih": "starfish", "Small fish": "small_fish", "fsh": "fish", "crabs": "crab"}
    assert dict(likely_misspellings({**counts, **dict.fromkeys(slips, 1)})) == slips


def test_an_imported_dataset_can_be_copied_to_windows_and_macos(files, imported):
    stems = ["reef", "Reef", "sj\u00e5", "sja\u030a", "aux", "CON.1", "control"]
    files.yolo("source", {f"train/{stem}.jpg": f"0 0.{n + 1} 0.5 0.1 0.1" for n, stem in enumerate(stems)})
    _, boxes = imported()
    assert sorted(box[1] for [box] in boxes.values()) == [10, 30, 50, 70, 90, 110, 130]
    names = {unicodedata.normalize("NFD", name).casefold().partition("/")[2] for name in boxes}
    assert len(names) == 7 and "control" in names
    assert not {name.partition(".")[0] for name in names} & {"aux", "con"}


def test_images_of_one_name_in_two_folders_are_kept_apart(files, imported):
    for seed, (folder, name) in enumerate([("day", "fish"), ("night", "crab")]):
        files.image(f"source/images/{folder}/0001.jpg", seed=seed)
        files.voc(f"source/Annotations/{folder}/0001.xml", [(name, 10, 20, 50, 60)])
    files.image("source/images/day/0002.jpg")
    files.voc("source/Annotations/night/0002.xml", [FISH])
    assert imported()[1] == {"train/day__0001": [FISH], "train/night__0001": [("crab", 10, 20, 50, 60)]}
    night = files.root / "source/images/night/0001.jpg"
    assert (files.root / "out/images/train/night__0001.jpg").read_bytes() == night.read_bytes()


def test_a_name_that_fits_two_images_is_not_guessed(files, imported):
    for name in ("day/1", "night/1", "day/2"):
        files.image(f"source/{name}.jpg")
    files.voc("source/1.xml", [FISH])
    files.voc("source/2.xml", [FISH])
    report, boxes = imported()
    assert list(boxes) == ["train/2"]
    assert "several images have its name" in [finding.reason for finding in report.ledger.findings]


@pytest.mark.parametrize(
    ("stated", "written"),
    [((400, 200), (20, 40, 100, 120)), ((640, 480), (10, 20, 50, 60)), ((20, 10), (10, 20, 50, 60))],
    ids=["resized since", "a leftover", "too small for its boxes"],
)
def test_a_stated_size_that_is_not_the_images_is_resolved_and_noted(files, imported, stated, written):
    files.image("source/a.jpg")
    files.voc("source/a.xml", [("fish", *written)], size=stated)
    report, boxes = imported()
    assert boxes == {"train/a": [FISH]}
    assert report.ledger.count("noted") == 1


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_drawn_without_the_exif_rotation_follow_the_picture(files, imported, orientation):
    stored = np.zeros((200, 100), np.uint8)
    stored[16:48, 8:32] = 255
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = files.text("source/a.jpg", "")
    Image.fromarray(stored).save(path, exif=exif, quality=100)
    files.voc("source/a.xml", [("fish", 8, 16, 32, 48)], size=(100, 200))
    shown = ImageOps.exif_transpose(Image.open(path)).point(lambda value: 255 * (value > 128)).getbbox()
    assert imported()[1] == {"train/a": [("fish", *shown)]}


def test_xml_entities_are_refused_and_the_rest_is_imported(files, imported):
    secret = files.text("secret.txt", "private")
    for stem, entity in {"a": f'SYSTEM "{secret.as_uri()}"', "b": '"private"'}.items():
        files.image(f"source/{stem}.jpg")
        path = files.voc(f"source/{stem}.xml", [("&e;", 1, 2, 30, 40)])
        path.write_text(f"<!DOCTYPE annotation [<!ENTITY e {entity}>]>{path.read_text()}")
    files.image("source/c.jpg")
    files.voc("source/c.xml", [FISH])
    report, boxes = imported(keep_unlabelled=True)
    assert boxes == {"train/c": [FISH]}
    assert sum("entities" in finding.reason for finding in report.ledger.findings) == 2


def test_file_names_in_labels_reach_nothing_outside_the_source(files, imported):
    outside = files.image("deep/private.jpg")
    files.image("deep/source/a.jpg")
    images = [{"id": n, "file_name": name} for n, name in enumerate(["../private.jpg", str(outside), "../../../a.jpg"])]
    boxes = [{"image_id": n, "category_id": 1, "bbox": [10, 20, 40, 40]} for n in range(3)]
    document = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "fish"}]}
    files.text("deep/source/labels.json", json.dumps(document))
    before = files.state(files.root / "deep")
    assert imported("deep/source")[1] == {"train/a": [FISH]}
    assert files.state(files.root / "deep") == before
    assert {path.name for path in files.root.iterdir()} == {"deep", "out"}


def test_an_output_inside_the_source_or_over_other_files_is_refused(files, uod, imported):
    files.yolo("source", {"train/a.jpg": "0 0.5 0.5 0.1 0.1"})
    done = uod("data", "import", "source", "--out", "source/new", cwd=files.root, ok=False)
    assert done.output.startswith("error: source/new: lies inside source")
    mine = files.text("out/mine.txt", "keep")
    with pytest.raises(UodError, match="already exists"):
        imported()
    assert mine.read_text() == "keep"


@pytest.mark.parametrize(
    ("command", "stop"), [("import", signal.SIGTERM), ("split", signal.SIGINT), ("import", signal.SIGKILL)]
)
def test_an_interrupted_command_leaves_no_dataset(files, command, stop):
    data = files.yolo("source", {"train/a_0.jpg": "0 0.5 0.5 0.1 0.1"})
    for number in range(1200):
        for kind, suffix in (("images", "jpg"), ("labels", "txt")):
            (files.root / f"source/{kind}/train/c{number % 9}_{number}.{suffix}").symlink_to(f"a_0.{suffix}")
    program = Path(sys.executable).with_name("uod")
    with subprocess.Popen(
        [program, "data", command, data, "--out", files.root / "out"],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
    ) as process:
        while process.poll() is None and not any(files.root.glob(".out*/labels/train/*")):
            time.sleep(0.002)
        process.send_signal(stop)
    assert process.returncode != 0
    left = [path.name for path in files.root.iterdir() if path.name != "source"]
    assert all(name.endswith(".partial") and stop == signal.SIGKILL for name in left)


def test_the_data_commands_load_neither_torch_nor_ultralytics(python):
    modules = "uod_plugin.data.importing, uod_plugin.data.split, uod_plugin.data.plots"
    loaded = python("-c", f"import sys, {modules}; print(*sys.modules)").stdout.split()
    assert not {"torch", "ultralytics"} & set(loaded)


@pytest.mark.parametrize("split", ["train", "val", "test"])
def test_a_lone_split_is_never_both_train_and_val_and_can_be_split_again(files, imported, split):
    files.yolo("source", {f"{split}/{name}.jpg": "0 0.5 0.5 0.1 0.1" for name in "ab"})
    imported()
    data = files.root / "out/data.yaml"
    paths = yaml.safe_load(data.read_text())
    assert [paths.get(key) for key in ("train", "val")].count(f"images/{split}") == 1
    parts = split_dataset(data, files.root / "again", ratio=(1, 1)).parts
    assert [held.images for held in parts.values()] == [1, 1]


def test_an_output_among_the_images_of_a_yaml_is_refused(files, imported):
    files.yolo("source", {"train/a.jpg": "0 0.5 0.5 0.2 0.2"})
    with pytest.raises(UodError, match="never written"):
        imported("source/data.yaml", "source/images/train/out")


def test_a_stock_model_gets_no_score_from_an_import_with_no_val_split(files, imported, yolo):
    files.yolo("source", {"train/a.jpg": "0 0.5 0.5 0.1 0.1"})
    imported()
    said = yolo("val", "model=yolo11n.yaml", f"data={files.root}/out/data.yaml", cwd=files.root, ok=False).output
    assert "'val:' key missing" in said
