"""Each format gives the boxes that were put in, however the file was saved."""

import json
from xml.sax.saxutils import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from uod_plugin.common.errors import UodError
from uod_plugin.data.importing import import_dataset

AAU_HEADER = "Filename;Object ID;Annotation tag;Upper left corner X;Upper left corner Y;"
AAU_HEADER += "Lower right corner X;Lower right corner Y"
AAU = f"{AAU_HEADER}\na.jpg;1;fish;10.5;20;50;60\nb.jpg;2;crab;0;0;200;100\n"
VIAME = "# 1: Detection or Track-id,2: Video or Image Identifier\n"
VIAME += "1,a.jpg,0,10.5,20,50,60,1,-1,crab,0.2,fish,0.8,(poly) 1 2 3 4\n2,b.jpg,1,0,0,200,100,1,-1,crab,1\n"
BOXES = {"train/a": [("fish", 10.5, 20, 50, 60)], "train/b": [("crab", 0, 0, 200, 100)]}


def write_voc(files, images):
    for stem, boxes in images.items():
        files.voc(f"source/Annotations/{stem}.xml", [(escape(name), *xyxy) for name, *xyxy in boxes])


def write_coco(files, images):
    names = sorted({box[0] for boxes in images.values() for box in boxes})
    document = {
        "categories": [{"id": 12 * index, "name": name} for index, name in enumerate(names)],
        "images": [{"id": stem, "file_name": f"{stem}.jpg", "width": 200, "height": 100} for stem in images],
        "annotations": [
            {"image_id": stem, "category_id": 12 * names.index(name), "bbox": [x1, y1, x2 - x1, y2 - y1]}
            for stem, boxes in images.items()
            for name, x1, y1, x2, y2 in boxes
        ],
    }
    files.text("source/labels.json", json.dumps(document))


def write_yolo(files, images):
    names = sorted({box[0] for boxes in images.values() for box in boxes})
    files.text("source/classes.txt", "\n".join(names))
    for stem, boxes in images.items():
        rows = (
            f"{names.index(name)} {(x1 + x2) / 400} {(y1 + y2) / 200} {(x2 - x1) / 200} {(y2 - y1) / 100}"
            for name, x1, y1, x2, y2 in boxes
        )
        files.text(f"source/label/{stem}.txt", "\n".join(rows))


def write_aau(files, images):
    rows = ['{}.jpg;1;"{}";{};{};{};{}'.format(stem, *box) for stem, boxes in images.items() for box in boxes]
    files.text("source/boxes.csv", "\n".join([AAU_HEADER, *rows]))


def write_viame(files, images):
    row = '1,{0}.jpg,0,{2},{3},{4},{5},1,-1,"{1}",1'
    files.text("source/boxes.csv", "\n".join(row.format(stem, *box) for stem in images for box in images[stem]))


WRITERS = {"voc": write_voc, "coco": write_coco, "yolo": write_yolo, "aau": write_aau, "viame": write_viame}
NAMES = st.sampled_from(["no", "010", "null", "Gadus morhua", "ål; rød", "a, b", "x: y", "#1", "<&>", "=1+1", "鱼"])
BOX = st.tuples(NAMES, st.integers(0, 99), st.integers(0, 49), st.integers(100, 200), st.integers(50, 100))
IMAGES = st.dictionaries(
    st.sampled_from(["a", "b.1", "två ord", "0001"]), st.lists(BOX, min_size=1, max_size=4, unique=True), min_size=1
)


@pytest.mark.parametrize("label_format", WRITERS)
@settings(max_examples=15)
@given(images=IMAGES)
def test_boxes_and_names_survive_a_round_trip(files_in, tmp_path_factory, label_format, images):
    files = files_in(tmp_path_factory.mktemp("trip"))
    for stem in images:
        files.image(f"source/img/{stem}.jpg")
    WRITERS[label_format](files, images)
    report = import_dataset(files.root / "source", files.root / "out")
    assert report.format == label_format
    assert files.boxes(files.root / "out") == {f"train/{stem}": boxes for stem, boxes in images.items()}
    assert report.ledger.kept == sum(map(len, images.values()))


def separated(text, mark):
    return text.replace(";", mark).replace(",", mark)


SAVES = {
    "plain": lambda text: text,
    "commas": lambda text: separated(text, ","),
    "tabs": lambda text: separated(text, "\t"),
    "padded": lambda text: separated(text, " ; "),
    "decimal commas": lambda text: separated(text, ";").replace("0.", "0,"),
    "BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "letter case": lambda text: text.upper().replace("FISH", "fish").replace("CRAB", "crab"),
    "empty rows": lambda text: separated(text, ";").replace("\n", "\n\n;;;;;;\n"),
    "a title": lambda text: f"Survey 2024, north reef\n\n{text}",
    "Windows paths": lambda text: text.replace("a.jpg", "C:\\survey\\a.jpg"),
}


@pytest.mark.parametrize("save", SAVES)
@pytest.mark.parametrize("text", [AAU, VIAME], ids=["aau", "viame"])
def test_a_table_reads_the_same_however_it_was_saved(files, imported, text, save):
    files.image("source/a.jpg")
    files.image("source/b.jpg")
    files.text("source/boxes.CSV", SAVES[save](text))
    report, boxes = imported()
    assert boxes == BOXES
    assert not report.ledger.findings


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", AAU.replace("10.5", "1,050"), "a.csv:2: .*thousands or a fraction"),
        ("a.csv", AAU.replace("Annotation tag", "Kind"), "a.csv:1: .*'Annotation tag'"),
        ("a.csv", AAU.encode("utf-16"), "a.csv: is not UTF-8"),
        ("a.csv", f"{AAU_HEADER}\na.jpg;1;fish;0.1;0.1;0.5;0.5", "must be pixels"),
        ("a.json", '{"images": [', "a.json: is not valid JSON"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.xml", "<annotation>", "a.xml: is not valid XML"),
        ("a.txt", "1 120 50 30 20", "a.txt:1: .*not pixels"),
        ("a.doc", "", "expected the Brackish download"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_source_with_nothing_usable_names_the_cause(files, imported, name, text, cause):
    files.image("source/a.jpg")
    files.text(f"source/{name}", text)
    with pytest.raises(UodError, match=cause):
        imported()
    assert [path.name for path in files.root.iterdir()] == ["source"]


def coco(image, categories, annotations):
    return json.dumps(
        {
            "images": [{"id": 1, "file_name": image}],
            "categories": [{"id": key, "name": name} for key, name in categories.items()],
            "annotations": [{"image_id": 1, "bbox": [10, 20, 30, 40], **fields} for fields in annotations],
        }
    )


def test_coco_classes_are_mapped_by_name_whatever_their_ids(files, imported):
    files.image("source/train2017/1.jpg")
    files.image("source/val2017/1.jpg")
    train = coco("1.jpg", {100: "crab", 0: "fish", 12: "eel"}, [{"category_id": 0}, {"category_id": 100}])
    files.text("source/annotations/instances_train2017.json", train)
    files.text("source/annotations/instances_val2017.json", coco("1.jpg", {0: "crab"}, [{"category_id": "0"}]))
    _, boxes = imported()
    assert files.names(files.root / "out") == ["fish", "eel", "crab"]
    assert boxes == {
        "train/1": [("fish", 10, 20, 40, 60), ("crab", 10, 20, 40, 60)],
        "val/1": [("crab", 10, 20, 40, 60)],
    }
    assert list(imported("source/annotations/instances_val2017.json", "one")[1]) == ["val/1"]


def test_every_odd_coco_annotation_is_accounted_for(files, imported):
    files.image("source/a.jpg")
    odd = [{"bbox": [], "segmentation": [[1, 2, 9, 2, 5, 8]]}, {"iscrowd": 1}, {"category_id": 7}, {"image_id": 2}]
    odd += [{"bbox": [1, 2, None, 4]}, {"bbox": None}]
    files.text("source/a.json", coco("a.jpg", {1: "fish"}, [{"category_id": 1, **fields} for fields in odd]))
    report, boxes = imported()
    assert boxes == {"train/a": [("fish", 1, 2, 9, 8)]}
    assert sorted(f.place for f in report.ledger.findings) == [f"annotation {number}" for number in range(2, 7)]


def test_yolo_from_another_computer_keeps_its_names_splits_and_backgrounds(files, imported):
    files.yolo("source", {"train/a.jpg": "1 0.5 0.5 0.5 0.5", "val/b.jpg": "0 0,5 0,5 1,02 1"})
    files.image("source/images/train/empty.jpg")
    files.text("source/data.yaml", "path: D:\\fish\ntrain: images/train\nval: images/val\nnames: [no, 010]")
    assert imported()[1] == {
        "train/a": [("010", 50, 25, 150, 75)],
        "train/empty": [],
        "val/b": [("no", 0, 0, 200, 100)],
    }


def test_voc_image_sets_give_the_splits(files, imported):
    for stem in "abc":
        files.image(f"source/VOC2007/JPEGImages/{stem}.jpg")
        files.voc(f"source/VOC2007/Annotations/{stem}.xml", [("fish", 1, 2, 30, 40)])
    files.text("source/VOC2007/ImageSets/Main/val.txt", "b\n")
    files.text("source/VOC2007/ImageSets/Main/test.txt", "c\n")
    assert set(imported()[1]) == {"train/a", "val/b", "test/c"}


@pytest.mark.parametrize(("folder", "kept"), [("day/", {"train/0001": [("fish", 1, 5, 21, 25)]}), ("", {})])
def test_labels_of_a_missing_folder_do_not_land_on_namesakes(files, imported, folder, kept):
    names = ["day/0001.jpg", "night/0001.jpg", "day/0002.jpg"]
    files.image(f"source/{folder}0001.jpg")
    files.image(f"source/{folder}0002.jpg")
    document = {
        "images": [{"id": key, "file_name": name} for key, name in enumerate(names, start=1)],
        "categories": [{"id": 1, "name": "fish"}],
        "annotations": [{"image_id": key, "category_id": 1, "bbox": [key, 5, 20, 20]} for key in (1, 2, 3)],
    }
    files.text("source/labels.json", json.dumps(document))
    assert imported()[1] == {**kept, "train/0002": [("fish", 3, 5, 23, 25)]}


def test_a_folder_of_labels_without_images_does_not_displace_the_right_labels(files, imported):
    files.image("source/day/0001.jpg")
    files.voc("source/dawn/0001.xml", [("crab", 5, 5, 9, 9)])
    files.voc("source/day/0001.xml", [("fish", 10, 20, 50, 60)])
    assert imported()[1] == {"train/0001": [("fish", 10, 20, 50, 60)]}


@pytest.mark.parametrize("prefix", ["data/", "C:\\Users\\ann\\"], ids=["CVAT", "another computer"])
def test_a_yaml_whose_lists_have_foreign_paths_keeps_its_splits(files, imported, prefix):
    for split, name in (("train", "a"), ("val", "b")):
        files.image(f"source/images/{name}.png")
        files.text(f"source/labels/{name}.txt", "0 0.5 0.5 0.2 0.2")
        files.text(f"source/{split}.txt", f"{prefix}images/{name}.png")
    files.text("source/data.yaml", "path: .\ntrain: train.txt\nval: val.txt\nnames: [fish]")
    assert imported()[1] == {name: [("fish", 80, 40, 120, 60)] for name in ("train/a", "val/b")}


@pytest.mark.parametrize("path", [".", "/elsewhere"])
def test_the_keypoints_of_a_pose_dataset_are_not_a_polygon(files, imported, path):
    data = files.yolo("source", {"train/a.jpg": "0 0.5 0.5 0.4 0.2 0.35 0.5 0.65 0.5"})
    files.text("source/data.yaml", f"{data.read_text()}kpt_shape: [2, 2]\npath: {path}")
    assert imported()[1] == {"train/a": [("fish", 60, 40, 140, 60)]}


@pytest.mark.parametrize("note", ["checked", "checked,by Ann", "count,3"])
def test_a_column_of_notes_in_a_viame_table_is_no_species(files, imported, note):
    files.image("source/a.jpg")
    rows = [f"{n},a.jpg,0,10,20,5{n},60,1,-1,{name},0.8,{note}" for n, name in enumerate(["crab", "red snapper"] * 2)]
    files.text("source/labels.csv", "\n".join(rows))
    assert imported()[0].splits["train"].boxes == {"crab": 2, "red snapper": 2}


def test_an_unrelated_table_is_recognised_by_its_first_rows(files, imported):
    """Its last byte is not UTF-8, which a reader that went through it all would report."""
    files.image("source/a.jpg")
    files.voc("source/a.xml", [("fish", 10, 20, 50, 60)])
    files.text("source/logger.csv", b"1,10:00:01,3,10.5,20.5,30.5,40.5,1,0,7.5,1\n" * 20_000 + b"\xff")
    assert [(found.outcome, found.reason) for found in imported()[0].ledger.findings] == [
        ("skipped", "is not a label file")
    ]
    for name, cause in (("viame", "not a VIAME CSV"), ("aau", "not an AAU CSV")):
        with pytest.raises(UodError, match=cause):
            imported(out=name, label_format=name)


@pytest.mark.parametrize("name", ["data.yaml", "classes.txt"])
def test_more_than_100_000_classes_are_refused(files, imported, name):
    files.image("source/a.jpg")
    files.text("source/a.txt", "0 0.5 0.5 0.2 0.2")
    names = [f"c{index}" for index in range(100_001)]
    files.text(f"source/{name}", f"train: .\nnames: [{','.join(names)}]" if name == "data.yaml" else "\n".join(names))
    with pytest.raises(UodError, match="more than 100,000 classes"):
        imported()
