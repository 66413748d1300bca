"""`uod eval` on real networks, against pycocotools and `yolo val`."""

import json
import shutil
from types import SimpleNamespace

import pytest
import torch
from ultralytics import YOLO
from ultralytics.nn.tasks import DetectionModel

from uod_plugin.data.demo import demo_dataset
from uod_plugin.models import restoration
from uod_plugin.restore import parse_restoration

GROUPS = r"(\d)\.png"


@pytest.fixture(scope="module")
def run(uod, checkpoint, read_table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    data = demo_dataset(folder / "demo")
    shutil.copy(checkpoint, folder / "plain.pt")
    saved = torch.load(checkpoint, weights_only=False)
    restoration.record(saved["model"], parse_restoration("wiener:k=8,r=0.01", saved["train_args"]["imgsz"]))
    torch.save(saved, folder / "restoring.pt")
    stock = DetectionModel("yolo26n.yaml", nc=3, verbose=False)
    torch.save({"model": stock, "train_args": {"imgsz": 64}}, folder / "stock.pt")
    before = sorted(data.parent.rglob("*"))
    uod("eval", "plain.pt", "restoring.pt", "stock.pt", "--data", data, "--by", GROUPS, "--out", "out", cwd=folder)
    written = set(data.parent.rglob("*")) - set(before)
    return SimpleNamespace(folder=folder, data=data, written=written, rows=read_table(folder / "out" / "metrics.csv"))


def ap_of(row):
    return float(row["map50"]), float(row["map50_95"])


def test_ap_is_that_of_pycocotools_for_the_whole_a_class_and_a_group(run, coco_ap):
    labels, boxes = (
        json.loads((run.folder / "out" / n).read_text()) for n in ("labels.json", "1-plain/detections.json")
    )
    sevens = [image["id"] for image in labels["images"] if image["file_name"].endswith("7.png")]
    cases = {("all", "all"): {}, ("all", "starfish"): {"catIds": [2]}, ("7", "all"): {"imgIds": sevens}}
    for (group, name), subset in cases.items():
        assert ap_of(run.rows["plain.pt", group, name]) == pytest.approx(coco_ap(labels, boxes, **subset), abs=0.005)


@pytest.mark.parametrize("model", ["plain.pt", "restoring.pt"])
def test_ap_is_that_of_yolo_val(run, model, tmp_path):
    box = YOLO(run.folder / model).val(data=str(run.data), plots=False, project=str(tmp_path)).box
    assert box.map50 > 0.1
    assert ap_of(run.rows[model, "all", "all"]) == pytest.approx((box.map50, box.map), abs=0.015)


def test_recorded_restoration_is_applied(run):
    """By the boxes' scores, since a good model's AP may hardly change."""

    def best_scores(folder):
        boxes = json.loads((run.folder / "out" / folder / "detections.json").read_text())
        return sorted((box["score"] for box in boxes), reverse=True)[:30]

    results = YOLO(run.folder / "restoring.pt")(run.data.parent / "images" / "val", conf=0.01, verbose=False)
    wanted = torch.cat([result.boxes.conf for result in results]).topk(30).values.tolist()
    assert best_scores("2-restoring") == pytest.approx(wanted, abs=0.001)
    assert best_scores("1-plain") != pytest.approx(wanted, abs=0.001)


def test_the_interval_holds_the_figure(run):
    row = run.rows["plain.pt", "all", "all"]
    assert float(row["map50_low"]) < float(row["map50"]) < float(row["map50_high"])


def test_a_stock_checkpoint_writes_no_cache_among_the_data(run):
    assert run.rows["stock.pt", "all", "all"]["images"] == "64"
    assert not run.written and not (run.folder / "runs").exists()
