"""Ultralytics' other entrances, and what its users do with a video."""

import shutil
import sys

import av
import cv2
import numpy as np
import pytest
import torch
from ultralytics import YOLO
from ultralytics.utils import LOGGER, ROOT, YAML

from uod_plugin.common.errors import UodError
from uod_plugin.integration.lookup import WEIGHTS
from uod_plugin.integration.safe_loading import load_model
from uod_plugin.nn import RestoringModel
from uod_plugin.video import Frame, VideoReader, VideoWriter

SEABED = cv2.resize(np.random.default_rng(0).integers(60, 200, (12, 16, 3), np.uint8), (128, 96))
TIMES = [0, 0.04, 0.08, 0.2, 0.24, 0.5, 0.54, 0.58, 0.9, 0.94]


def scene(number):
    return cv2.ellipse(SEABED.copy(), ((20 + 2 * number, 48), (30, 12), 0), (20, 20, 20), -1)


def write_video(path, times):
    with VideoWriter(path, 25) as writer:
        for number, time_s in enumerate(times):
            writer.write(scene(number), time_s)
    return path


@pytest.mark.parametrize(("motion", "mode"), [(False, "predict"), (True, "track")])
def test_each_result_of_a_video_has_its_frame_and_time(released, motion, mode, tmp_path):
    for name in "ab":
        write_video(tmp_path / f"{name}.mp4", TIMES)
    run = getattr(YOLO(released / "uod-fish.pt"), mode)
    results = run(tmp_path, motion=motion, batch=4, vid_stride=2, imgsz=128, conf=0.001, verbose=False)
    assert [result.frame for result in results] == [0, 2, 4, 6, 8] * 2
    assert [result.cpu()[:1].time_s for result in results] == pytest.approx(TIMES[::2] * 2)


def test_frames_in_a_loop_get_one_note_and_photos_get_none(released, monkeypatch):
    notes = []
    monkeypatch.setattr(LOGGER, "warning", notes.append)
    model, tracking = YOLO(released / "uod-fish.pt"), YOLO(released / "uod-fish.pt")
    for number, photo in enumerate((SEABED, 255 - SEABED, SEABED[::-1].copy())):
        model(photo, imgsz=128, verbose=False)
        tracking.track(scene(number), persist=True, imgsz=128, verbose=False)
    assert not notes
    for number in range(4):
        model(scene(number), imgsz=128, verbose=False)
    [note] = notes
    assert "model.track(frame, persist=True)" in note


def test_frames_too_large_to_hold_are_decoded_again(released, tmp_path, monkeypatch):
    video, model = write_video(tmp_path / "a.mp4", np.arange(24) / 25), YOLO(released / "uod-fish.pt")
    alive, most = set(), []

    class Counted(Frame):
        def __init__(self, *args):
            super().__init__(*args)
            alive.add(id(self))
            most.append(len(alive))

        def __del__(self):
            alive.discard(id(self))

    monkeypatch.setattr("uod_plugin.video.reader.Frame", Counted)
    held = model(video, imgsz=128, conf=0.01, verbose=False)
    assert max(most) == 24
    most.clear()
    monkeypatch.setattr("uod_plugin.models.video_frames.MOST_HELD_BYTES", 10 * SEABED.nbytes)
    again = model(video, imgsz=128, conf=0.01, verbose=False)
    assert max(most) <= 4
    assert len(again) == 24
    for one, other in zip(held, again):
        assert np.array_equal(one.orig_img, other.orig_img) and torch.equal(one.boxes.data, other.boxes.data)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_the_command_takes_under_2_gb_for_4k_in_10_bits(python, released, tmp_path):
    frame = av.VideoFrame.from_ndarray(cv2.resize(SEABED, (3840, 2160)), "bgr24").reformat(format="yuv420p10le")
    with av.open(str(tmp_path / "part.ts"), "w") as part:
        stream = part.add_stream("libx264", rate=25, options={"preset": "ultrafast"})
        stream.width, stream.height, stream.pix_fmt = 3840, 2160, "yuv420p10le"
        for number in range(10):
            frame.pts = number
            part.mux(stream.encode(frame))
        part.mux(stream.encode())
    (tmp_path / "4k.ts").write_bytes((tmp_path / "part.ts").read_bytes() * 8)  # 2 GB of frames
    script = (  # on one core, since each thread of the decoder holds frames too
        "import os, sys; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); sys.argv[0] = 'yolo';"
        "from ultralytics.cfg import entrypoint; entrypoint(); print(open('/proc/self/status').read())"
    )
    done = python("-c", script, "predict", f"model={released / 'uod-fish.pt'}", "source=4k.ts", cwd=tmp_path)
    assert "(frame 80/" in done.stdout and "Results saved" in done.stdout
    assert int(done.stdout.partition("VmHWM:")[2].split()[0]) * 1024 < 2e9


def test_a_saved_video_keeps_the_frames_after_a_change_of_size(released, tmp_path):
    with (tmp_path / "joined.ts").open("wb") as joined:
        for side in (96, 64):
            with av.open(str(tmp_path / "part.ts"), "w") as part:
                stream = part.add_stream("libx264", rate=25)
                stream.width = stream.height = side
                for number in range(6):
                    part.mux(stream.encode(av.VideoFrame.from_ndarray(scene(number)[:side, :side].copy(), "bgr24")))
                part.mux(stream.encode())
            joined.write((tmp_path / "part.ts").read_bytes())
    results = YOLO(released / "tiny.pt")(tmp_path / "joined.ts", save=True, project=tmp_path, name="out", verbose=False)
    assert [result.orig_shape[0] for result in results] == [96] * 6 + [64] * 6
    with VideoReader(next(tmp_path.glob("out/joined.*"))) as saved:
        assert len(list(saved)) == 12


def test_frames_are_saved_without_a_video_and_the_command_ends_quietly(yolo, released, tmp_path):
    write_video(tmp_path / "a.mp4", TIMES)
    model = f"model={released / 'uod-fish.pt'}"
    done = yolo("predict", model, "source=a.mp4", "save=False", "save_frames", "conf=0.99", cwd=tmp_path)
    saved = [file for file in (tmp_path / "runs").rglob("*") if file.is_file()]
    assert sorted(file.name for file in saved) == sorted(f"a_{number}.jpg" for number in range(1, 11))
    first = next(file for file in saved if file.name == "a_1.jpg")
    assert cv2.absdiff(cv2.imread(str(first)), scene(0)).mean() < 5
    assert not done.stderr


def test_a_list_of_sources_may_begin_with_a_byte_order_mark(released, tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), SEABED)
    (tmp_path / "list.txt").write_text("a.png\n", encoding="utf-8-sig")
    [result] = YOLO(released / "tiny.pt")(tmp_path / "list.txt", verbose=False)
    assert np.array_equal(result.orig_img, SEABED)


@pytest.mark.parametrize("mode", ["train", "val", "predict"])
def test_tiles_are_refused_and_not_ignored(released, mode):
    with pytest.raises(UodError, match="tile= does not work"):
        getattr(YOLO(released / "uod-fish.pt"), mode)(tile=True)


def test_re_identification_by_cells_is_refused_for_an_anchor_head(slim, tmp_path):
    YAML.save(tmp_path / "own.yaml", {**YAML.load(ROOT / "cfg" / "trackers" / "botsort.yaml"), "with_reid": True})
    with pytest.raises(UodError, match="with_reid needs one box a cell"):
        YOLO(slim).track(SEABED, tracker=str(tmp_path / "own.yaml"), imgsz=64)


@pytest.mark.parametrize(("mode", "quantize"), [("train", 8), ("train", "int8"), ("tune", 8)])
def test_training_in_int8_is_refused(slim, mode, quantize):
    with pytest.raises(UodError, match="quantize=8 cannot train"):
        getattr(YOLO(slim), mode)(quantize=quantize)


def test_a_checkpoint_cannot_call_the_constructor_of_a_layer_of_ours(slim, tmp_path):
    class Built:
        def __reduce__(self):
            return RestoringModel, (str(slim), 3, None, False)

    torch.save({"model": Built(), "uod_format": 1}, tmp_path / "built.pt")
    with pytest.raises(UodError, match="holds more than weights and known layers"):
        load_model(tmp_path / "built.pt")


def test_an_automatic_size_is_refused_by_name():
    with pytest.raises(UodError, match="imgsz=-1 does not work"):
        YOLO("yolo-uod.yaml").train(imgsz=-1)


def test_our_models_keep_their_iou_and_a_stock_one_with_our_options_has_ultralytics():
    def iou(model, **options):
        model = YOLO(model)
        model(SEABED, imgsz=64, verbose=False, **options)
        return model.predictor.args.iou

    assert iou("yolo-uod.yaml") == 0.7
    assert iou("yolo11n.yaml", restore="wiener") == iou("yolo11n.yaml") != 0.7


def test_a_saved_video_that_has_no_room_fails_the_command(python, released, tmp_path):
    pytest.importorskip("resource")
    write_video(tmp_path / "a.mp4", np.arange(30) / 25)
    script = (
        "import resource; from ultralytics.cfg import entrypoint;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)); entrypoint()"
    )
    done = python(
        "-B",
        "-c",
        script,
        "predict",
        f"model={released / 'tiny.pt'}",
        "source=a.mp4",
        "save=True",
        cwd=tmp_path,
        ok=False,
    )
    assert "of 30 frames could be saved" in done.stderr and "Traceback" not in done.output


def test_a_solution_uses_the_model_s_settings_unless_it_is_given_others(released, tmp_path):
    from ultralytics.solutions import ObjectCounter

    def settings(model, **given):
        counter = ObjectCounter(model=str(model), region=[(64, 0), (64, 96)], verbose=False, **given)
        counter(scene(0))
        predictor = counter.model.predictor
        return max(predictor.imgsz), predictor.args.conf, predictor.args.tracker

    checkpoint = torch.load(released / "uod-fish.pt", weights_only=False)
    checkpoint["model"].yaml["conf"], checkpoint["train_args"]["imgsz"] = 0.4, 160
    torch.save(checkpoint, tmp_path / "own.pt")
    assert settings(tmp_path / "own.pt") == (160, 0.4, "uod-track.yaml")
    assert settings(tmp_path / "own.pt", imgsz=96, conf=0.25, tracker="botsort.yaml") == (96, 0.25, "botsort.yaml")
    assert settings(released / "tiny.onnx")[0] == YOLO(released / "tiny.pt").overrides["imgsz"]
    assert settings("yolo11n.yaml") == (640, 0.25, "ultralytics-tracker.yaml")


def test_benchmark_uses_the_model_s_size_and_dataset(released, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [data] = shutil.copytree(released / "reef", tmp_path / "reef").glob("*.yaml")
    checkpoint = torch.load(released / "tiny.pt", weights_only=False)
    checkpoint["train_args"].update(data=str(data), imgsz=96)
    torch.save(checkpoint, "own.pt")
    table = YOLO("own.pt").benchmark(format="onnx")
    assert table["Status❔"] == ["✅"]
    assert f"on {data} at imgsz=96" in (tmp_path / "benchmarks.log").read_text(encoding="utf-8")


def test_without_safe_loading_only_the_packaged_weights_are_loaded(released, tmp_path, monkeypatch):
    monkeypatch.setattr("ultralytics.nn.tasks._SafeLoad.SUPPORTED", False)  # as with PyTorch 2.4, on Python 3.8
    for model in ("uod-fish.pt", shutil.copy(WEIGHTS / "uod-fish.pt", tmp_path / "renamed.pt")):
        assert load_model(model).names == {0: "fish"}
    with pytest.raises(UodError, match="cannot be loaded safely"):
        load_model(shutil.copy(released / "tiny.pt", tmp_path / "uod-fish.pt"))
