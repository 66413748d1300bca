"""Every command gives all the boxes of `yolo predict`, with the settings that the weights carry."""

import csv
import json
import shutil
from collections import defaultdict

import cv2
import numpy as np
import pytest
import torch
from ultralytics import YOLO

from uod_plugin.data.demo import NAMES, draw_scene
from uod_plugin.evaluate.evaluation import evaluate
from uod_plugin.infer import Detector
from uod_plugin.models.loading import load_backend
from uod_plugin.survey.folder import Survey
from uod_plugin.survey.surveying import Settings, survey
from uod_plugin.video import VideoReader

CONF, CLIPS, FRAMES = 0.35, ("hd", "small"), 13


def predicted(model, source, **options):
    return [result.boxes.data.numpy() for result in YOLO(model).predict(source, stream=True, verbose=False, **options)]


def from_coco(boxes, stem_of, conf):
    found = defaultdict(list)
    for box in boxes:
        x, y, width, height = box["bbox"]
        if box["score"] > conf:
            found[stem_of(box)].append([x, y, x + width, y + height, box["score"], box["category_id"] - 1])
    return found


def validated(model, data, out, conf, **options):
    YOLO(model).val(data=data, conf=conf, save_json=True, plots=False, save_dir=out, **options)
    return from_coco(json.loads((out / "predictions.json").read_text()), lambda box: box["image_id"], conf)


def evaluated(out, conf):
    images = json.loads((out / "labels.json").read_text())["images"]
    stems = {image["id"]: image["file_name"].partition(".")[0] for image in images}
    return from_coco(
        json.loads(next(out.glob("*/detections.json")).read_text()), lambda box: stems[box["image_id"]], conf
    )


def surveyed(out, conf):
    return [found.rows[found.score > conf] for scan in Survey.load(out).scans() for found in scan.detections()]


def from_lines(text):
    frames = map(json.loads, text.splitlines())
    return [[[*box["xyxy"], box["score"], box["class"]] for box in frame["boxes"]] for frame in frames]


def in_order(found):
    return [found[f"{clip}_{number}"] for clip in CLIPS for number in range(FRAMES)]


@pytest.fixture(scope="module")
def wanted(tuned, reef):
    """With each size and threshold spelled out: 1080p at the trained size, and the small clip at the smallest."""
    sizes = zip(CLIPS, (640, 320))
    frames = [predicted(tuned, reef / "videos" / f"{clip}.avi", imgsz=size, conf=CONF, iou=0.5) for clip, size in sizes]
    assert min(map(len, frames[0])) >= 40 and min(map(len, frames[1])) >= 2
    return frames[0] + frames[1]


@pytest.fixture
def assert_wanted(wanted, assert_same_rows):
    return lambda frames: assert_same_rows(frames, wanted[: len(frames)], conf=CONF)


def test_predict(yolo, tuned, reef, assert_wanted, tmp_path):
    arguments = "save=False", "save_txt", "save_conf", f"save_dir={tmp_path}"
    printed = yolo("predict", f"model={tuned}", f"source={reef / 'videos'}", *arguments).stdout
    assert "hd.avi: 384x640 " in printed and "small.avi: 192x320 " in printed
    found = {}
    for clip, size in zip(CLIPS, ((1920, 1080), (240, 140))):
        for number in range(FRAMES):
            rows = np.loadtxt(tmp_path / "labels" / f"{clip}_{number + 1}.txt", ndmin=2)
            centre, half = rows[:, 1:3] * size, rows[:, 3:5] * size / 2
            found[f"{clip}_{number}"] = np.column_stack((centre - half, centre + half, rows[:, 5], rows[:, 0]))
    assert_wanted(in_order(found))


def test_a_small_image_is_not_blown_up_beside_a_large_one(tuned, reef, assert_same_rows):
    large, small = (cv2.imread(str(reef / "images" / f"{clip}_0.bmp")) for clip in CLIPS)
    shapes, model = [], YOLO(tuned)
    model.add_callback("on_predict_batch_end", lambda one: shapes.extend(box.image.shape for box in one._letterboxes))
    _, beside = model.predict([large, small], conf=0.05, verbose=False)
    assert [shape[:2] for shape in shapes] == [(360, 640), (187, 320)]
    [alone] = predicted(tuned, small, conf=0.05)
    assert np.abs(alone[:, :4] - beside.boxes.xyxy[0].numpy()).max(1).min() < 3


def test_val(tuned, reef, assert_wanted, tmp_path):
    assert_wanted(in_order(validated(tuned, reef / "data.yaml", tmp_path, CONF)))


def test_eval(uod, tuned, reef, wanted, assert_wanted, tmp_path):
    uod("eval", tuned, "--data", reef / "data.yaml", "--out", tmp_path, "--resamples", 0)
    assert_wanted(in_order(evaluated(tmp_path, CONF)))
    total = next(csv.DictReader((tmp_path / "metrics.csv").open()))
    assert int(total["found"]) + int(total["false_boxes"]) == sum(map(len, wanted))


def test_survey(uod, tuned, reef, assert_wanted, tmp_path):
    done = uod("survey", reef / "videos", "--model", tuned, "--fps", 25, "--out", tmp_path)
    assert_wanted(surveyed(tmp_path, CONF))
    assert Survey.load(tmp_path).settings.conf == CONF
    assert int(done.stdout.split()[2]) == pytest.approx(48, abs=2)


def test_the_runner_and_predict_with_a_dynamic_export(python, tuned, reef, assert_wanted, tmp_path):
    export = YOLO(shutil.copy(tuned, tmp_path)).export(format="onnx", dynamic=True, simplify=False)
    videos = (reef / "videos" / f"{clip}.avi" for clip in CLIPS)
    lines = (python("-m", "uod_plugin.deploy.runner", video, "--model", export).stdout for video in videos)
    assert_wanted(from_lines("".join(lines)))
    assert_wanted(predicted(export, reef / "videos"))


def test_a_jetson_folder(uod, python, tuned, reef, wanted, assert_same_rows, tmp_path):
    video = reef / "videos" / "small.avi"
    assert "input 320x192" in uod("jetson", tuned, "--board", "nano", "--source", video, "--out", tmp_path).stdout
    assert_same_rows(from_lines(python(tmp_path / "run.py", video).stdout), wanted[FRAMES:], conf=CONF)
    manifest = json.loads((tmp_path / "bundle.json").read_text())
    assert (manifest["conf"], manifest["calibration"], manifest["suppress_parts"]) == (CONF, [2.5, 0.3], True)


def test_one_s_own_code_frame_by_frame(tuned, reef, assert_wanted):
    detector, found = Detector(load_backend(tuned, workers=1)), []
    for clip in CLIPS:
        with VideoReader(reef / "videos" / f"{clip}.avi") as video:
            assert not [one for frame in video for one in detector.push(frame.image, frame.time_s)]
        found += detector.flush()
    assert [(one.frame, one.time_s) for one in found] == [(n, n / 25) for n in range(FRAMES)] * 2
    assert_wanted([one.rows for one in found])


def test_without_look_ahead_each_result_comes_at_once(tuned, reef, assert_same_rows):
    detector, video = Detector(load_backend(tuned), look_ahead=0), reef / "videos" / "small.avi"
    with VideoReader(video) as frames:
        found = [one.rows for frame in frames for [one] in [detector.push(frame.image)]]
    assert_same_rows(found, predicted(tuned, video, look_ahead=0), conf=CONF)


def test_yolo_uod_on_a_crowd_of_three_classes(python, checkpoint, write_clip, assert_same_rows, tmp_path):
    rng = np.random.default_rng(3)
    scenes = np.vstack([np.hstack([draw_scene(rng, 128)[0] for _ in range(5)]) for _ in range(3)])
    write_clip(tmp_path, "crowd", [(cv2.resize(scenes[12:372], (1920, 1080)), [(0, 0.5, 0.5, 0.1, 0.1)])])
    data, video, options = tmp_path / "data.yaml", tmp_path / "videos" / "crowd.avi", {"imgsz": 640, "rect": True}
    data.write_text(f"val: images\nnames: {list(NAMES)}\n")
    wanted = predicted(checkpoint, video, imgsz=640, conf=0.5)  # over a half, no box is given for a second class
    assert len(wanted[0]) > 15 and len(set(wanted[0][:, 5])) == 3

    evaluate([checkpoint], data, tmp_path / "eval", resamples=0, **options)
    survey([video], tmp_path / "survey", checkpoint, Settings(imgsz=640))
    export = YOLO(shutil.copy(checkpoint, tmp_path)).export(format="onnx", imgsz=(384, 640), simplify=False)
    for found in (
        [validated(checkpoint, data, tmp_path / "val", 0.5, **options)["crowd_0"]],
        [evaluated(tmp_path / "eval", 0.5)["crowd_0"]],
        surveyed(tmp_path / "survey", 0.5),
        from_lines(python("-m", "uod_plugin.deploy.runner", video, "--model", export, "--conf", 0.5).stdout),
    ):
        assert_same_rows(found, wanted, conf=0.5)


def test_the_calibration_is_that_of_the_weights(released, tuned):
    images = torch.rand(1, 7, 64, 64, generator=torch.Generator().manual_seed(0))
    before, after = (YOLO(file).model(images)[0][0, 4].double().logit() for file in (released / "uod-fish.pt", tuned))
    torch.testing.assert_close(after, (before + 0.4) / 3 * 2.5 + 0.3, atol=1e-3, rtol=0)
