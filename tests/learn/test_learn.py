import re
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from uod_plugin.augment.scene import IGNORED
from uod_plugin.cli.main import app
from uod_plugin.common.errors import UodError
from uod_plugin.infer import Detector
from uod_plugin.integration.safe_loading import load_model
from uod_plugin.learn import datasets, fitting, learning
from uod_plugin.learn.datasets import from_dataset
from uod_plugin.learn.frames import Labelled, LabelledFrame
from uod_plugin.learn.scoring import figures_of
from uod_plugin.models.info import info_of
from uod_plugin.models.loading import load_backend

WIDTH, HEIGHT = 448, 256
SEABED = cv2.resize(np.random.default_rng(0).normal(110, 12, (16, 28, 3)), (WIDTH, HEIGHT)).astype(np.uint8)


def drawn(seed):
    """A red star and a black urchin, which no fish detector knows, and their boxes from 0 to 1."""
    rng, image, boxes = np.random.default_rng(seed), SEABED.copy(), []
    for left, arms, width, colour in ((40, 5, 8, (40, 40, 230)), (260, 24, 2, (10, 10, 10))):
        x, y = left + int(rng.integers(150)), int(rng.integers(40, 216))
        for angle in np.arange(arms) * 2 * np.pi / arms:
            cv2.line(image, (x, y), (round(x + 26 * np.cos(angle)), round(y + 26 * np.sin(angle))), colour, width)
        boxes.append(np.array([x - 28, y - 28, x + 28, y + 28]) / (WIDTH, HEIGHT, WIDTH, HEIGHT))
    return image, np.array(boxes)


def write_dataset(root, stems, yaml="train: images\nnames: [star, urchin]\n"):
    for folder in ("images", "labels"):
        (root / folder).mkdir(parents=True)
    for seed, stem in enumerate(stems):
        image, boxes = drawn(seed)
        cv2.imwrite(str(root / "images" / f"{stem}.png"), image)
        rows = np.hstack([[[0], [1]], (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]])
        np.savetxt(root / "labels" / f"{stem}.txt", rows, "%g")
    (root / "data.yaml").write_text(yaml)
    return root / "data.yaml"


@pytest.fixture
def photos(tmp_path):
    return write_dataset(tmp_path / "photos", "abcdefgh")


@pytest.fixture(scope="module")
def network():
    return load_model("uod-fish.pt").model


def test_a_few_photos_teach_two_new_classes_and_the_settings_stay(uod, photos, tmp_path):
    small = load_model("uod-fish.pt")
    small.model.yaml.update(min_imgsz=192, conf=0.35, iou=0.4)
    torch.save({**small.ckpt, "model": small.model, "train_args": {"imgsz": 224}}, tmp_path / "small.pt")
    before = sorted(photos.parent.rglob("*"))
    done = uod("learn", photos, "--out", "site.pt", "--model", "small.pt", "--steps", 500, cwd=tmp_path)
    assert "Learnt from 6 frames, and scored on 2 with 4 animals" in done.output and "by class" in done.output
    assert sorted(photos.parent.rglob("*")) == before
    assert {file.name for file in tmp_path.iterdir()} == {"photos", "small.pt", "site.pt"}
    backend = load_backend(tmp_path / "site.pt", onnx=False)
    started = load_backend(tmp_path / "small.pt", onnx=False).info
    assert backend.info == started._replace(names=("star", "urchin")) and (started.motion, started.conf) == (True, 0.35)
    image, boxes = drawn(99)
    found = Detector(backend, agnostic=True).detect(image)
    assert sorted(found.class_id) == [0, 1]
    np.testing.assert_allclose(found.xyxy[np.argsort(found.class_id)], boxes * ((WIDTH, HEIGHT) * 2), atol=12)


def test_nothing_is_written_if_the_model_got_worse(shared, tmp_path, monkeypatch):
    def ruined(start, *_):
        network = fitting.blended(start, start, 1)
        for branch in network.model[-1].cv2:
            branch[-1].bias.data += 8  # boxes far too large, also at a quarter of that
        return network

    monkeypatch.setattr(learning, "fitted", ruined)
    labelled = from_dataset(shared / "obsea" / "data.yaml")
    few = replace(labelled, frames=labelled.frames[:2], held_out=labelled.held_out[::30])
    monkeypatch.setattr(datasets, "from_dataset", lambda _: few)
    done = CliRunner().invoke(app, ["learn", "few.yaml", "--out", str(tmp_path / "site.pt"), "--single-cls"])
    assert isinstance(done.exception, UodError) and "was not written, since the model got worse" in str(done.exception)
    before, after = map(float, re.search(r"any class\D+([\d.]+)\D+([\d.]+)", done.output).groups())
    assert after < before and "Wrote" not in done.output and not list(tmp_path.iterdir())


def test_a_folder_of_footage_is_told_from_a_survey(photos):
    done = CliRunner().invoke(app, ["learn", str(photos.with_name("images")), "--out", "site.pt"])
    assert "holds neither a survey nor a dataset YAML" in str(done.exception)


def test_a_clips_frames_get_its_background_and_photos_none(photos, tmp_path, network):
    clip = from_dataset(write_dataset(tmp_path / "clip", [f"dive_{number}" for number in range(30)]))
    scene = clip.frames[9].scene(info_of(network))
    assert np.abs(scene.background[..., 2::-1].astype(int) - SEABED).mean() < 0.2
    assert from_dataset(photos).frames[0].scene(info_of(network)).background is None


def test_an_ignored_region_is_no_background_in_training(photos, network):
    scene = from_dataset(photos).frames[0].scene(info_of(network))
    star_unknown = replace(scene, classes=np.array([IGNORED, 0]))
    red_cells = []
    for _, batch in zip(range(20), fitting._batches(network, [star_unknown])):
        red, green = batch["img"][:, :2, 2::4, 2::4].int().unbind(1)
        red_cells.append(torch.stack(batch["negatives"])[red - green > 150])
    weights = torch.cat(red_cells)
    assert len(weights) > 500 and weights.mean() < 0.05


def test_a_frames_weight_for_its_background_reaches_the_loss(photos, network):
    scene = replace(from_dataset(photos).frames[0], negatives=0.5).scene(info_of(network))
    assert 0.5 in torch.stack(next(fitting._batches(network, [scene]))["negatives"])


def test_a_box_in_an_ignored_region_is_not_false(shared, network):
    scene = max(from_dataset(shared / "obsea" / "data.yaml").frames, key=lambda f: len(f.xyxy)).scene(info_of(network))
    known = np.arange(len(scene.xyxy)) % 2 == 0
    whole, ignored, dropped = (
        figures_of(network, [one], ["fish"])
        for one in (
            scene,
            replace(scene, classes=np.where(known, 0, IGNORED)),
            replace(scene, xyxy=scene.xyxy[known], classes=scene.classes[known]),
        )
    )
    assert ignored.animals == known.sum() and ignored.false_boxes <= whole.false_boxes < dropped.false_boxes


def frame(clip, animals=1):
    return LabelledFrame(None, np.zeros((animals, 4)), np.zeros(animals), clip)


@given(st.lists(st.tuples(st.integers(1, 200), st.booleans()), max_size=8), st.integers(2, 40))
def test_both_sides_get_animals_and_no_frame_is_on_both(clips, last):
    frames = [frame(str(n), int(full)) for n, (size, full) in enumerate([*clips, (last, True)]) for _ in range(size)]
    to_learn, held_out = Labelled("", ["fish"], frames).split()
    assert not set(map(id, to_learn)) & set(map(id, held_out))
    assert sum(one.has_animals for one in to_learn) >= sum(one.has_animals for one in held_out) > 0
    assert len(to_learn) <= 300


def test_clips_are_held_out_whole():
    to_learn, held_out = Labelled("", ["fish"], [frame(clip) for clip in "abcde" for _ in range(6)]).split()
    assert len(held_out) == 6 and not {one.clip for one in to_learn} & {one.clip for one in held_out}


def test_a_val_split_is_held_out_less_the_training_images(photos):
    (photos.parent / "train.txt").write_text("".join(f"./images/{stem}.png\n" for stem in "abc"))
    photos.write_text("train: train.txt\nval: images\nnames: [star, urchin]\n")
    assert [[one.clip for one in side] for side in from_dataset(photos).split()] == [list("abc"), list("defgh")]
    photos.write_text("train: images\nval: images\nnames: [star, urchin]\n")
    assert list(map(len, from_dataset(photos).split())) == [6, 2]


def test_what_cannot_work_is_refused_before_training(photos, tmp_path, released):
    labelled, out = from_dataset(photos), tmp_path / "site.pt"
    with pytest.raises(UodError, match="needs animals labelled in two frames"):
        learning.learn(replace(labelled, frames=labelled.frames[:1]), out)
    with pytest.raises(UodError, match="tunes YOLO-UOD2 checkpoints"):
        learning.learn(labelled, out, released / "tiny.onnx")
    with pytest.raises(UodError, match=r"must end in \.pt"):
        learning.learn(labelled, photos)
    out.write_text("mine")
    with pytest.raises(UodError, match="already exists"):
        learning.learn(labelled, out)
    assert out.read_text() == "mine"
