"""The figures here come from the datasets' own descriptions and files."""

import json
import random
import shutil
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest

from uod_plugin.data.check import check_dataset
from uod_plugin.data.groups import groups_of
from uod_plugin.data.importing import import_dataset
from uod_plugin.data.split import split_groups

CLASSES = ("fish", "small_fish", "crab", "shrimp", "jellyfish", "starfish")
CLIP = "2019-02-20_19-01-02to2019-02-20_19-01-13_1"


def test_aquarium_gives_the_same_boxes_from_yolo_and_from_coco(files, uod, shared):
    said = uod("data", "import", shared / "aquarium", "--out", files.root / "yolo").stdout
    uod("data", "import", shared / "aquarium-coco", "--out", files.root / "coco")
    assert "4,817 boxes: 4,815 kept, 0 clipped, 2 dropped." in said
    yolo, coco = (files.boxes(files.root / name, size=(1, 1), digits=6) for name in ("yolo", "coco"))
    assert (len(yolo), len(coco)) == (638, 190)
    assert files.names(files.root / "yolo") == files.names(files.root / "coco")
    for image, boxes in coco.items():
        assert [box[0] for box in boxes] == [box[0] for box in yolo[image]]
        np.testing.assert_allclose([box[1:] for box in boxes], [box[1:] for box in yolo[image]], atol=1e-3)


def test_brackish_frames_match_the_originals_in_number_and_scale(files, shared, imported):
    shutil.copyfile(shared / f"brackish/dataset/videos/{CLIP}.avi", files.text(f"source/{CLIP}.avi", ""))
    labels = shared / "brackish/annotations/annotations_COCO/test_groundtruth.json"
    files.text("source/test_groundtruth.json", labels.read_bytes())
    files.text("source/test.txt", "\n".join(f"{CLIP}-{number:04d}.png" for number in (62, 63, 64)))
    imported()

    original = cv2.imread(str(shared / f"brackish-frames/{CLIP}-0063.png"), cv2.IMREAD_GRAYSCALE)
    ours = [
        cv2.imread(str(files.root / f"out/images/test/{CLIP}-00{n}.png"), cv2.IMREAD_GRAYSCALE) for n in (62, 63, 64)
    ]
    errors = [cv2.absdiff(frame, original).mean() for frame in ours]
    assert errors[1] == min(errors) < 1.5

    document = json.loads(labels.read_text())
    stems = {image["id"]: image["file_name"][:-4] for image in document["images"] if CLIP in image["file_name"]}
    expected = [
        (f"test/{stems[item['image_id']]}", CLASSES[item["category_id"] - 1], max(x, 0), max(y, 0), min(x + w, 960))
        for item in document["annotations"]
        for x, y, w, _ in [item["bbox"]]
        if item["image_id"] in stems
    ]
    found = files.boxes(files.root / "out", size=(960, 540))
    assert sorted((image, *box[:4]) for image, boxes in found.items() for box in boxes) == sorted(expected)


def test_brackish_voc_is_imported_whole_and_trains(files, uod, yolo, shared):
    uod("data", "import", shared / "brackish-voc", "--out", files.root / "out")
    expected = {
        path.stem: [
            (item.findtext("name"), *(int(item.findtext(f"bndbox/{tag}")) for tag in ("xmin", "ymin", "xmax", "ymax")))
            for item in ElementTree.parse(path).iter("object")
        ]
        for path in shared.glob("brackish-voc/*/label/*.xml")
    }
    assert {
        name.split("/")[1]: boxes for name, boxes in files.boxes(files.root / "out", (1920, 1080)).items()
    } == expected
    options = ["model=yolo11n.yaml", "imgsz=64", "epochs=1", "plots=False", "workers=0", "mosaic=0", "device=cpu"]
    said = yolo("train", f"data={files.root}/out/data.yaml", f"project={files.root}/runs", *options, cwd=files.root)
    assert "36 images, 22 backgrounds, 0 corrupt" in said.output
    assert list(files.root.glob("runs/*/weights/last.pt"))


@pytest.mark.parametrize("name", ["groundtruth.csv", "fish_no_fish.csv"])
def test_real_viame_files_give_a_box_for_each_row(files, shared, name):
    rows = [line.split(",") for line in (shared / "viame" / name).read_text().splitlines()]
    for image in {row[1] for row in rows}:
        files.image(f"images/{image}", np.zeros((1500, 2000), np.uint8))
    import_dataset(shared / "viame" / name, files.root / "out", images=files.root / "images")
    found = files.boxes(files.root / "out", size=(2000, 1500), digits=3)
    assert sum(map(len, found.values())) == len(rows)
    for row in rows:
        wanted = pytest.approx([max(0, float(cell)) for cell in row[3:7]], abs=0.01)
        assert any(box[0] == row[9] and list(box[1:]) == wanted for box in found[f"train/{Path(row[1]).stem}"])


def test_the_published_brackish_split_leaks_as_known(files, uod, brackish_index):
    for row in brackish_index:
        files.text(f"set/images/{row['split']}/{row['frame']}.png", "")
    data = files.text("set/data.yaml", "train: images/train\nval: images/valid\ntest: images/test\nnc: 6")
    leakage = json.loads(uod("data", "check", data, "--json", cwd=files.root).stdout)["leakage"]
    [pair] = [pair for pair in leakage["pairs"] if (pair["split"], pair["other"]) == ("test", "train")]
    assert (leakage["shared_clips"], pair["with_neighbour"], pair["images"]) == (89, 1408, 1468)


def test_a_hundred_splits_of_brackish_by_clip_have_every_class_and_the_right_shares(brackish_index):
    groups = groups_of([Path(f"images/{row['frame']}.png") for row in brackish_index], "clip")
    classes = [[index for index, name in enumerate(CLASSES) if row[name] != "0"] for row in brackish_index]
    clips = [row["frame"][:-5] for row in brackish_index]
    deals = set()
    for seed in range(100):
        parts = split_groups(groups, classes, (0.8, 0.1, 0.1), seed)
        deals.add(frozenset(zip(clips, parts)))
        assert len({(part, index) for part, found in zip(parts, classes) for index in found}) == 18
        assert np.bincount(parts) / len(parts) == pytest.approx([0.8, 0.1, 0.1], abs=0.03)
    assert [len(deal) for deal in deals] == [89] * 100


@pytest.mark.parametrize(("by_site", "least", "most"), [(False, 0.8, 1), (True, 0, 0)], ids=["random", "by site"])
def test_with_scrambled_names_the_pixels_tell_a_random_split_from_one_by_site(files, shared, by_site, least, most):
    rng = random.Random(0)
    for image in sorted(shared.glob("deepfish/images/*/*.jpg"))[::3]:
        held_out = image.parent.name != "train" if by_site else rng.random() < 0.2
        files.text(f"set/images/{'val' if held_out else 'train'}/{rng.getrandbits(64):x}.jpg", image.read_bytes())
    [leak] = check_dataset(files.text("set/data.yaml", "train: images/train\nval: images/val\nnc: 1")).leakage
    assert not leak.shared_clips
    assert least <= leak.near_duplicates / leak.images <= most


def test_deepfish_keeps_its_splits(files, shared):
    import_dataset(shared / "deepfish", files.root / "out")
    images = Counter(path.parent.name for path in files.root.glob("out/images/*/*"))
    assert images == {"train": 3250, "val": 836, "test": 1139}
    label = "labels/test/7434_F1_f000545.txt"
    np.testing.assert_allclose(
        np.loadtxt(files.root / "out" / label), np.loadtxt(shared / "deepfish" / label), atol=1e-5
    )
