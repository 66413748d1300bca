"""The packaged model, through every way of running it."""

import json
import os
import shutil
import subprocess
import sys

import cv2
import numpy as np
import onnxruntime
import pytest
import torch
from ultralytics import YOLO

from uod_plugin.common.errors import UodError
from uod_plugin.integration.lookup import WEIGHTS
from uod_plugin.models.loading import load_backend
from uod_plugin.survey.folder import Survey
from uod_plugin.survey.surveying import Settings, survey
from uod_plugin.video import VideoReader

FISH, LARGE = "uod-fish.pt", "uod-fish-large.pt"


def rows(results):
    return [result.boxes.data.numpy()[:, :5] for result in results]


def predicted(source, model=FISH, **options):
    return rows(YOLO(model).predict(source, stream=True, verbose=False, **options))


def gap(ours, theirs):
    """The largest difference between the best boxes of any frame: in pixels, or in hundredths of the score."""
    assert len(ours) == len(theirs)
    best = [[np.asarray(boxes[0] if len(boxes) else np.zeros(5))[:5] for boxes in side] for side in (ours, theirs)]
    return (np.abs(np.subtract(*best)) * (1, 1, 1, 1, 100)).max()


@pytest.fixture(scope="module")
def bay(dives):
    return dives / "videos" / "bay.mov"


@pytest.fixture(scope="module")
def wanted(bay):
    """The boxes on a recording, live, and with no background."""
    modes = {"recording": {}, "live": {"look_ahead": 0}, "photos": {"motion": False}}
    return {name: predicted(bay, **options) for name, options in modes.items()}


@pytest.fixture(scope="module")
def exported(yolo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("elsewhere")
    yolo("export", f"model={FISH}", "format=onnx", "imgsz=256,448", cwd=folder)
    return folder / "uod-fish.onnx"


def test_it_is_small_and_exports_into_the_working_folder(exported):
    sizes = {file.name: file.stat().st_size for file in WEIGHTS.iterdir()}
    assert sizes.keys() == {FISH, LARGE, "csp-tiny.npz"} and sizes[FISH] < 8e6 and sizes[LARGE] < 30e6
    assert exported.exists()


@pytest.mark.parametrize("name", [FISH, LARGE])
def test_it_is_found_by_name_and_finds_a_swimming_fish_offline(yolo, dives, bay, tmp_path, name):
    environment = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty"), "ULTRALYTICS_SAFE_LOAD": "1"}
    yolo("predict", f"model={name}", f"source={bay}", "save_txt", f"save_dir={tmp_path}", cwd=tmp_path, env=environment)
    for number in range(30):
        [found] = np.loadtxt(tmp_path / "labels" / f"bay_{number + 1}.txt", ndmin=2)
        assert found == pytest.approx(np.loadtxt(dives / "labels" / f"bay_{number}.txt"), abs=0.06)  # with a margin


def test_prediction_folds_the_backbones_norms_and_leaves_the_model_fit_to_save(dives, tmp_path):
    model, batch = YOLO(FISH), torch.rand(1, 7, 64, 96, generator=torch.Generator().manual_seed(0))
    model.predict(dives / "images" / "bay_0.png", verbose=False)
    model.save(tmp_path / "saved.pt")
    folded, saved = model.predictor.model.model, YOLO(tmp_path / "saved.pt").model
    assert not any(isinstance(layer, torch.nn.BatchNorm2d) for layer in folded.modules())
    torch.testing.assert_close(folded(batch)[0], saved(batch)[0], atol=1e-2, rtol=1e-3)


def test_a_local_file_of_that_name_comes_first(checkpoint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(checkpoint, FISH)
    assert len(YOLO(FISH).names) > 1


def test_the_three_uses_differ_and_photos_get_no_background(wanted, dives):
    assert gap(wanted["recording"], wanted["live"]) > 1 and gap(wanted["live"], wanted["photos"]) > 1
    photos = [cv2.imread(str(dives / "images" / f"bay_{number}.png")) for number in range(30)]
    assert gap(predicted(photos, conf=0.01), predicted(dives / "videos" / "bay.mov", conf=0.01, motion=False)) < 0.01


@pytest.mark.parametrize(("mode", "options"), [("recording", {}), ("live", {"look_ahead": 0})])
def test_val_gives_the_boxes_of_predict(wanted, dives, tmp_path, mode, options):
    YOLO(FISH).val(data=dives / "data.yaml", conf=0.25, save_json=True, plots=False, save_dir=tmp_path, **options)
    found = [[] for _ in range(30)]
    for box in json.loads((tmp_path / "predictions.json").read_text()):
        clip, number = box["image_id"].split("_")
        x, y, width, height = box["bbox"]
        if clip == "bay":
            found[int(number)].append([x, y, x + width, y + height, box["score"]])
    assert gap(found, wanted[mode]) < 0.3


def test_each_video_and_each_clip_of_images_starts_afresh(wanted, dives):
    alone = wanted["recording"] + predicted(dives / "videos" / "reef.mov")
    assert gap(predicted(dives / "videos", batch=4), alone) < 0.01
    by_name = {result.path: result for result in YOLO(FISH).predict(dives / "images", verbose=False)}
    names = [f"{clip}_{number}.png" for clip, count in (("bay", 30), ("reef", 14)) for number in range(count)]
    assert gap(rows(by_name[str(dives / "images" / name)] for name in names), alone) < 0.01


def test_a_list_of_files_gets_the_backgrounds_of_their_clip(wanted, dives):
    backwards = [dives / "images" / f"bay_{number}.png" for number in reversed(range(30))]
    assert gap(predicted(backwards)[::-1], wanted["recording"]) < 0.01


def test_a_float_array_is_a_photo_like_any_other(dives):
    photo = cv2.imread(str(dives / "images" / "bay_9.png"))
    [ours], [theirs] = (predicted(image, conf=1e-9, imgsz=320) for image in (photo.astype(np.float32), photo))
    assert len(theirs) and np.array_equal(ours, theirs)


def test_a_dataset_that_says_it_is_grey_is_scored(dives, tmp_path):
    (tmp_path / "grey.yaml").write_text(f"path: {dives}\ntrain: images\nval: images\nnames: [fish]\nchannels: 1\n")
    assert YOLO(FISH).val(data=tmp_path / "grey.yaml", imgsz=320, plots=False, save_dir=tmp_path).box.map50 > 0.5


def test_a_stream_and_a_tracking_loop_are_live(wanted, bay, tmp_path):
    (tmp_path / "cameras.streams").write_text(str(bay))
    assert gap(predicted(tmp_path / "cameras.streams", stream_buffer=True), wanted["live"]) < 0.01

    model, seen = YOLO(FISH), []
    model.add_callback("on_predict_postprocess_end", lambda predictor: seen.extend(rows(predictor.results)))
    with VideoReader(bay) as video:
        tracks = [model.track(frame.image, persist=True, conf=0.25, verbose=False)[0].boxes.id for frame in video]
    assert gap(seen, wanted["live"]) < 0.01
    assert len({int(ids[0]) for ids in tracks[-10:]}) == 1


def test_an_export_gives_the_checkpoints_boxes(wanted, exported, bay):
    assert gap(predicted(bay, str(exported)), wanted["recording"]) < 0.05
    assert gap(predicted(bay, str(exported), motion=False), wanted["photos"]) < 0.05


def test_an_export_takes_a_tensor_as_a_photo(exported):
    photos = torch.rand(1, 3, 256, 448, generator=torch.Generator().manual_seed(0))
    ours, theirs = (predicted(photos, model, conf=1e-9) for model in (str(exported), FISH))
    assert len(theirs[0]) and gap(ours, theirs) < 0.05


def test_a_dynamic_export_runs_at_its_own_size(wanted, bay, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dynamic = YOLO(FISH).export(format="onnx", dynamic=True, simplify=False)
    assert gap(predicted(bay, dynamic), wanted["recording"]) < 0.05


def test_an_export_fails_without_its_background(yolo, exported, dives):
    session = onnxruntime.InferenceSession(exported)
    with pytest.raises(Exception, match="invalid dimensions"):
        session.run(None, {"images": np.zeros((1, 3, 256, 448), np.float32)})
    photo = dives / "images" / "bay_0.png"
    done = yolo(
        "predict", f"model={exported}", f"source={photo}", cwd=exported.parent, env={"UOD_PLUGIN": "0"}, ok=False
    )
    assert "invalid dimensions" in done.output


def test_motion_false_exports_a_graph_for_photos(wanted, bay, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plain = YOLO(FISH).export(format="onnx", imgsz=(256, 448), motion=False)
    assert onnxruntime.InferenceSession(plain).get_inputs()[0].shape == [1, 3, 256, 448]
    assert gap(predicted(bay, plain), wanted["photos"]) < 0.5  # it cannot tell padding, whose spread differs
    with pytest.raises(UodError, match="has no background input"):
        predicted(bay, plain, motion=True)


@pytest.fixture(scope="module")
def jetson_folder(uod, bay, tmp_path_factory):
    folder = tmp_path_factory.mktemp("board") / "fish"
    uod("jetson", FISH, "--board", "nano", "--source", bay, "--out", folder)
    return folder


@pytest.mark.parametrize("version", ["own", "36"])
def test_the_jetson_runner_gives_the_boxes_of_predict(wanted, jetson_folder, bay, version):
    python = sys.executable if version == "own" else os.environ.get("UOD_PYTHON36")
    if not python:
        pytest.skip('needs a Python 3.6: eval "$(.ci/board-pythons DIR)"')
    for mode, options in {"recording": [], "live": ["--look-ahead", "0"], "photos": ["--no-motion"]}.items():
        lines = subprocess.check_output([python, jetson_folder / "run.py", bay, *options], text=True).splitlines()
        found = [[[*box["xyxy"], box["score"]] for box in json.loads(line)["boxes"]] for line in lines]
        assert gap(found, wanted[mode]) < 0.5


def test_a_survey_gives_it_backgrounds(wanted, bay, exported, tmp_path):
    for out, model in ((tmp_path / "checkpoint", FISH), (tmp_path / "export", exported)):
        survey([bay], out, model, Settings(fps=25))
        found = [one.rows for one in next(Survey.load(out).scans()).detections()]
        assert gap(found, wanted["recording"]) < 0.05 and gap(found, wanted["photos"]) > 1


def test_a_survey_counts_with_the_large_model_as_pytorch_does(uod, bay, tmp_path):
    uod("survey", bay, "--out", tmp_path, "--fps", 25)
    found = [one.rows for one in next(Survey.load(tmp_path).scans()).detections()]
    assert gap(found, predicted(bay, LARGE)) < 0.05 and load_backend(LARGE).runtime == "ONNX Runtime"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"look_ahead": -1}, "from 0"),
        ({"look_ahead": 10**6}, "to 256"),
        ({"motion": "live"}, "True or False"),
        ({"restore": "wiener"}, "cannot be used with a motion model"),
    ],
)
def test_a_wrong_option_is_refused(bay, options, cause):
    with pytest.raises(UodError, match=cause):
        predicted(bay, **options)
