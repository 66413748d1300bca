"""Restoration through `yolo`: applied once, and alike, in every mode."""

import json
import pickle

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from ultralytics import YOLO
from ultralytics.data import YOLODataset
from ultralytics.models.yolo.detect import DetectionTrainer, DetectionValidator
from ultralytics.nn.modules import Conv

from uod_plugin.callbacks import add_restoration
from uod_plugin.common.errors import UodError
from uod_plugin.motion.background import Sample
from uod_plugin.restore import Restoration
from uod_plugin.train.restoring import restore_dataset
from uod_plugin.train.trainer import UodTrainer

NO_AUGMENTATION = dict.fromkeys(("mosaic", "hsv_h", "hsv_s", "hsv_v", "translate", "scale", "fliplr"), 0.0)


@pytest.fixture
def seen():
    """Each image that reaches a first convolution, as BGR bytes."""
    images = []

    def watch(module, inputs):
        if isinstance(module, Conv) and module.conv.in_channels == 3 and inputs[0].shape[2:] == (64, 64):
            images.extend((inputs[0].float() * 255).round().byte().flip(1).permute(0, 2, 3, 1).numpy())

    handle = torch.nn.modules.module.register_module_forward_pre_hook(watch)
    yield images
    handle.remove()


def expected_pixels(file, restoration):
    """Resize, restore, pad. 150×101 becomes 64×43; rounding up, as stock loaders do, would give 44."""
    small = cv2.resize(cv2.imread(str(file)), (64, 43))
    return np.pad(restoration(small) if restoration else small, ((10, 11), (0, 0), (0, 0)), constant_values=114)


def was_seen(images, expected):
    found = any(np.array_equal(image, expected) for image in images)
    images.clear()
    return found


@pytest.fixture
def data(make_dataset, tmp_path):
    return make_dataset(tmp_path / "reef", {"train": 8, "val": 4}, size=128, window=(150, 101))


@pytest.mark.parametrize(
    ("method", "cache", "workers"), [("wiener", False, 0), ("wiener", "ram", 2), ("clahe", "disk", 2)]
)
def test_the_same_pixels_reach_the_network_in_every_mode(method, cache, workers, train, slim, data, seen, tmp_path):
    class WithWorkers(UodTrainer):
        def get_dataloader(self, *args, **kwargs):
            self.args.workers = workers  # Ultralytics starts none on a CPU
            return super().get_dataloader(*args, **kwargs)

    file = data.parent / "images/train/train0.jpg"
    expected = expected_pixels(file, Restoration(method, size=64))
    run = train(slim, trainer=WithWorkers, restore=method, cache=cache, epochs=2, amp=False, **NO_AUGMENTATION).trainer
    assert bool(run.train_loader.num_workers) == bool(workers)
    # Stock training centres a picture with an odd margin on a half pixel, so the sample itself is compared there.
    assert np.array_equal(run.train_loader.dataset.load_image(0)[0], expected[10:53])
    val_pixels = expected_pixels(data.parent / "images/val/val0.jpg", Restoration(method, size=64))
    assert sum(np.array_equal(image, val_pixels) for image in seen) == 3  # two epochs and the final check
    seen.clear()

    model = YOLO(run.last)
    model.val(split="train", cache=cache, plots=False, project=tmp_path)
    assert was_seen(seen, expected)
    model.predict(file, rect=False)
    assert was_seen(seen, expected)
    model.predict(file, rect=False, restore="off")
    assert was_seen(seen, expected_pixels(file, None))
    model.track(file, rect=False)
    assert was_seen(seen, expected)


def test_training_batches_are_restored_once_from_the_models_yaml(train, slim, make_dataset, seen, tmp_path):
    data = make_dataset(tmp_path / "even", {"train": 8, "val": 4}, size=128, window=(128, 96))
    slim.write_text(slim.read_text() + "restore: {k: 3, gamma: 0.8}\n")
    train(slim, data=str(data), epochs=2, amp=False, **NO_AUGMENTATION)
    restored = Restoration(k=3, gamma=0.8, size=64)(
        cv2.resize(cv2.imread(str(data.parent / "images/train/train5.jpg")), (64, 48))
    )
    assert sum(np.array_equal(image[8:56], restored) for image in seen) == 2


def test_a_stock_model_searches_records_and_restores_even_when_called_bare(train, data, seen):
    model = YOLO(train("yolo11n.yaml", restore="auto").trainer.last)
    found = Restoration(**model.model.yaml["restore"])
    assert found != Restoration(size=64)
    file = data.parent / "images/val/val0.jpg"
    raw = torch.from_numpy(expected_pixels(file, None)).permute(2, 0, 1).flip(0)[None] / 255
    for call in (model.model, model.predict):
        seen.clear()
        call(raw)
        assert np.abs(seen[-1].astype(int) - expected_pixels(file, found)).mean() < 0.2


def test_an_option_on_one_call_does_not_stick_to_a_stock_model(data, seen):
    model, file = YOLO("yolo11n.yaml"), data.parent / "images/val/val0.jpg"
    model.predict(file, imgsz=64, rect=False, restore="stretch")
    assert was_seen(seen, expected_pixels(file, Restoration("stretch")))
    model.predict(file, imgsz=64, rect=False)
    assert was_seen(seen, expected_pixels(file, None))


def test_auto_searches_once_a_video_on_its_first_usable_frame(checkpoint, data, tmp_path, monkeypatch):
    from uod_plugin.integration import predictor

    for name in "ab":
        video = cv2.VideoWriter(str(tmp_path / f"{name}.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 10, (150, 101))
        for image in [np.zeros((101, 150, 3), np.uint8), *map(cv2.imread, map(str, data.parent.glob("images/val/*")))]:
            video.write(image)
        video.release()
    searched, search = [], predictor.search
    monkeypatch.setattr(predictor, "search", lambda images, size: searched.extend(images) or search(images, size))
    assert len(YOLO(checkpoint).predict(str(tmp_path / "*.avi"), restore="auto")) == 10
    assert [image.mean() > 50 for image in searched] == [True, True]
    model = YOLO(checkpoint)
    for persist in (True, True, True, False):
        model.track(searched[0], restore="auto", persist=persist)
    assert len(searched) == 4


SCORE = """
import json, sys
from ultralytics import YOLO
from ultralytics.data import YOLODataset
from ultralytics.models.yolo.detect import DetectionTrainer, DetectionValidator
print(json.dumps([YOLO(sys.argv[1]).val(data=data, plots=False).box.map50 for data in sys.argv[2:]]))
"""


def test_checkpoint_and_export_agree_with_and_without_the_plugin(python, own_checkpoint, make_dataset, tmp_path):
    model = YOLO(own_checkpoint)
    brief = {"epochs": 1, "fraction": 0.5, "lr0": 0.0003, "mosaic": 0.0, "val": False, "plots": False}
    model.train(restore="wiener", project=tmp_path, **brief)
    exported = model.export(format="onnx", opset=13)
    windows = [(256, 192), (192, 256), (200, 200)]
    # Enough pictures that one box on the edge of an IoU of 0.5 moves mAP50 by less than the tolerance.
    sets = [make_dataset(tmp_path / str(w), {"train": 1, "val": 96}, 256, (w, h)) for w, h in windows]
    ours, graph = (
        [YOLO(file).val(data=str(data), plots=False, project=tmp_path).box.map50 for data in sets]
        for file in (model.trainer.best, exported)
    )
    alone = python("-c", SCORE, exported, *sets, cwd=tmp_path, env={"UOD_PLUGIN": "0"})
    assert min(ours) > 0.5
    assert graph == pytest.approx(ours, abs=0.01)
    assert json.loads(alone.stdout.splitlines()[-1]) == pytest.approx(ours, abs=0.01)

    # Scores on easy scenes could hide a missing restoration; the raw outputs cannot.
    image = cv2.resize(cv2.imread(str(sets[2].parent / "images/val/val0.jpg")), (128, 128))
    raw, restored = (
        torch.from_numpy(x).permute(2, 0, 1).flip(0)[None] / 255 for x in (image, Restoration(size=128)(image))
    )
    [output] = onnxruntime.InferenceSession(exported).run(None, {"images": raw.numpy()})
    model.model.input_is_restored = True
    once, never = (np.abs(model.model(x)[0].detach().numpy() - output).mean() for x in (restored, raw))
    assert once < never / 20
    assert "wiener" in {entry.key: entry.value for entry in onnx.load(exported).metadata_props}["restore"]
    with pytest.raises(UodError, match="restores inside its graph"):
        YOLO(exported).predict(image, restore="wiener")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"format": "onnx", "restore": "clahe"}, "histograms"),
        ({"format": "onnx", "restore": "auto"}, "train, predict and track only"),
        ({"format": "ncnn", "restore": "wiener"}, "cannot carry restoration"),
    ],
)
def test_an_export_that_cannot_carry_it_is_refused(arguments, cause, own_checkpoint, tmp_path):
    with pytest.raises(UodError, match=cause):
        YOLO(own_checkpoint).export(**arguments)
    assert list(tmp_path.iterdir()) == [own_checkpoint]


def test_other_tasks_refuse_it():
    with pytest.raises(UodError, match="detection models only"):
        YOLO("yolo11n-seg.yaml").predict(np.zeros((64, 64, 3), np.uint8), restore="wiener")


def test_a_users_own_validator_sees_pictures_restored_once(train, slim, data, seen):
    built = []

    class Validator(DetectionValidator):
        def build_dataset(self, *args):
            built.append(super().build_dataset(*args))
            return built[-1]

    class Trainer(DetectionTrainer):
        def get_validator(self):
            return Validator(self.test_loader, self.save_dir, dict(self.args))

    model = train(slim, trainer=Trainer, restore="wiener", epochs=2)
    assert isinstance(model.trainer.validator, Validator)
    expected = expected_pixels(data.parent / "images/val/val0.jpg", Restoration(size=64))
    assert sum(np.array_equal(image, expected) for image in seen) == 3
    seen.clear()
    model.val(validator=Validator, plots=False, project=data.parent.parent)
    assert len(built) == 1 and was_seen(seen, expected)


def test_the_callback_works_on_a_stock_trainer_that_runs_out_of_memory(quick, data, seen):
    class Trainer(DetectionTrainer):
        def preprocess_batch(self, batch):
            if len(batch["img"]) > 2:
                raise RuntimeError("out of memory")  # Ultralytics then builds new loaders, for half the batch
            return super().preprocess_batch(batch)

    trainer = Trainer(overrides={**quick, "model": "yolo11n.yaml", "epochs": 2, **NO_AUGMENTATION})
    add_restoration(trainer, "wiener")
    add_restoration(trainer, "clahe")  # no graph can hold it, so a model that restored again would fail
    trainer.train()
    restoration, dataset = Restoration("clahe", size=64), trainer.train_loader.dataset
    assert trainer.batch_size == 2 and type(dataset) is YOLODataset
    expected = expected_pixels(data.parent / "images/train/train0.jpg", restoration)
    for copy in (dataset, pickle.loads(pickle.dumps(dataset))):  # as a loader's workers get it on Windows
        assert np.array_equal(copy.load_image(0)[0], expected[10:53])
    val_pixels = expected_pixels(data.parent / "images/val/val0.jpg", restoration)[10:53]
    assert np.array_equal(trainer.test_loader.dataset.load_image(0)[0], val_pixels)
    model = YOLO(trainer.best)
    assert model.model.yaml["restore"]["method"] == "clahe" and not model.model.input_is_restored
    model.predict(data.parent / "images/train/train0.jpg", rect=False)
    assert was_seen(seen, expected)


def test_the_callback_works_on_a_model_and_reaches_what_crops_keep_in_memory(slim, quick, make_dataset, tmp_path):
    data = make_dataset(tmp_path / "dive", {"train": 12, "val": 2}, size=128, window=(150, 101))
    for file in data.parent.glob("*/train/*"):
        file.rename(file.with_name(f"dive_{int(file.stem[5:]):04}{file.suffix}"))
    model = YOLO(slim)
    add_restoration(model, "grey-world")
    model.train(**{**quick, "data": str(data)}, crop=1.0, copy_paste=0.5)
    expected = expected_pixels(data.parent / "images/train/dive_0000.jpg", Restoration("grey-world"))[10:53]
    assert np.array_equal(model.trainer.train_loader.dataset.samples[0][0].texture, Sample(expected).texture)
    assert model.model.yaml["restore"]["method"] == "grey-world"
    assert "grey-world" in (model.trainer.save_dir / "args.yaml").read_text()


def test_a_users_own_dataset_is_restored_or_else_refused(train, slim, data, quick):
    class Mirrored(YOLODataset):
        def load_image(self, *args, **kwargs):
            image, *shapes = super().load_image(*args, **kwargs)
            return (image[:, ::-1].copy(), *shapes)

    class Trainer(DetectionTrainer):
        def build_dataset(self, img_path, mode="train", batch=None):
            return Mirrored(img_path=img_path, data=self.data, imgsz=64, augment=False)

    dataset = train(slim, trainer=Trainer, restore="wiener").trainer.train_loader.dataset
    mirrored = cv2.resize(cv2.imread(str(data.parent / "images/train/train0.jpg")), (64, 44))[:, ::-1].copy()
    assert np.array_equal(dataset.load_image(0)[0], Restoration(size=64)(mirrored))
    with pytest.raises(UodError, match="cannot reach the images of a Subset"):
        restore_dataset(torch.utils.data.Subset(dataset, [0]), Restoration())
    slim.write_text(slim.read_text() + "restore: wiener\n")
    with pytest.raises(UodError, match="would train unrestored"):
        DetectionTrainer(overrides={"model": str(slim), **quick}).train()


def test_restoration_follows_the_weights(train, slim, data, seen):
    last = train(slim, restore="grey-world").trainer.last
    file = data.parent / "images/val/val0.jpg"
    for model in (YOLO(slim).load(last), train(slim, pretrained=last)):
        seen.clear()
        model.predict(file, imgsz=64, rect=False, restore=None)
        assert was_seen(seen, expected_pixels(file, Restoration("grey-world")))


def test_a_plain_export_can_be_given_restoration_and_a_restoring_one_keeps_its_scale(own_checkpoint, data, tmp_path):
    common = {"data": str(data), "plots": False, "project": tmp_path, "restore": "wiener"}
    exported = YOLO(YOLO(own_checkpoint).export(format="onnx"))
    assert exported.val(**common).box.map == pytest.approx(YOLO(own_checkpoint).val(**common).box.map, abs=0.002)
    dynamic = YOLO(YOLO(own_checkpoint).export(format="onnx", dynamic=True, restore="wiener"))
    image = np.zeros((64, 128, 3), np.uint8)
    assert len(dynamic.predict(image, imgsz=(64, 128))) == 1
    with pytest.raises(UodError, match="long side of 128 px"):
        dynamic.predict(image, imgsz=256)
