import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from ultralytics import YOLO
from ultralytics.utils import nms

from uod_plugin.common.errors import UodError


@pytest.fixture
def data(make_dataset, tmp_path):
    return make_dataset(tmp_path / "reef", {"val": 12}, size=128)


@pytest.fixture
def val(checkpoint, data, tmp_path):
    return lambda **arguments: YOLO(checkpoint).val(data=str(data), plots=False, project=tmp_path, **arguments)


def relabel(data, names, change):
    data.write_text(f"val: images/val\nnames: {names}\n")
    for file in data.parent.glob("labels/val/*.txt"):
        rows = (row.split(" ", 1) for row in file.read_text().splitlines())
        file.write_text("".join(f"{change[int(kind)]} {box}\n" for kind, box in rows if int(kind) in change))


def test_classes_in_another_order_are_matched_by_name(val, data):
    expected = val()
    relabel(data, ["Jellyfish", "fish", "starfish"], {0: 1, 1: 2, 2: 0})
    assert expected.box.map50 > 0.5
    assert val().maps.tolist() == expected.maps.tolist()
    assert val(classes=[0]).maps[2] == expected.maps[2] > 0  # the dataset's first class is the model's last


def test_a_dataset_yaml_may_have_an_alias(val, data):
    data.write_text("val: &images images/val\ntest: *images\nnames: [fish, starfish, jellyfish]\n")
    assert val(split="test").box.map50 > 0.5


def test_training_scores_a_crowded_image_with_room_for_false_boxes(train, slim, make_dataset, tmp_path):
    data = make_dataset(tmp_path / "school", {"train": 4, "val": 2})
    rows = (f"0 {0.1 + n % 20 / 25} {0.1 + n // 20 / 15} 0.05 0.05\n" for n in range(200))
    (data.parent / "labels" / "val" / "val0.txt").write_text("".join(rows))
    assert train(slim, data=str(data)).trainer.validator.args.max_det == 400


def test_a_class_that_the_model_lacks_is_an_error_unless_left_out(val, data):
    relabel(data, ["crab", "starfish", "jellyfish"], {0: 0, 1: 1, 2: 2})
    with pytest.raises(UodError, match=r"\['crab'\] do not match"):
        val()
    assert val(classes=[1, 2]).box.map50 > 0.5


def test_an_absent_class_is_shown_as_absent(val, data, log):
    relabel(data, ["fish", "starfish", "jellyfish"], {0: 0, 2: 2})
    assert np.isnan(val().maps).tolist() == [False, True, False]
    assert "starfish     absent" in log.text


def test_images_of_one_name_in_two_folders_are_kept_apart(val, data):
    for kind, suffix in (("images", "jpg"), ("labels", "txt")):
        for index, light in enumerate(("day", "night")):
            folder = data.parent / kind / "val"
            (folder / light).mkdir()
            (folder / f"val{index}.{suffix}").rename(folder / light / f"0001.{suffix}")
    assert {"day/0001.jpg", "night/0001.jpg"} < val().box.image_metrics.keys()


def test_a_slow_machine_gets_the_same_score(val, monkeypatch):
    expected = val().box.map
    monkeypatch.setattr(nms, "time", SimpleNamespace(time=itertools.count(step=60).__next__))
    assert val().box.map == expected
