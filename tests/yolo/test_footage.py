"""`yolo predict` on video files, with one of our models."""

import av
import cv2
import numpy as np
from ultralytics import YOLO

from uod_plugin.data.demo import draw_scene


def write_video(path, frames, container=None):
    image = draw_scene(np.random.default_rng(5), 128)[0]
    with av.open(str(path), "w", format=container) as file:
        stream = file.add_stream("mpeg4" if container is None else "mpeg2video", rate=25)
        stream.width = stream.height = 128
        for index in range(frames):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(image, index // 4, 0), "bgr24")))
        file.mux(stream.encode())


def test_every_readable_frame_is_done_and_each_loss_fails_the_command(yolo, checkpoint, tmp_path):
    folder = tmp_path / "dives"
    folder.mkdir()
    (folder / "a.mp4").touch()
    (folder / "broken.jpg").touch()
    write_video(folder / "b.avi", 60)
    (folder / "b.avi").write_bytes((folder / "b.avi").read_bytes()[:-3000])
    write_video(folder / "c.MTS", 12, "mpegts")
    arguments = ["source=dives", "vid_stride=5", "save=False", "save_txt"]
    done = yolo("predict", f"model={checkpoint}", *arguments, cwd=tmp_path, ok=False)
    warnings = [line for line in done.stdout.splitlines() if "WARNING" in line]
    assert all(any(name in line for line in warnings) for name in ("a.mp4", "b.avi", "broken.jpg"))
    labels = tmp_path / "runs/detect/predict/labels"
    assert {file.stem for file in labels.glob("c_*")} == {"c_1", "c_6", "c_11"}
    assert (labels / "b_1.txt").exists()
    assert "Traceback" not in done.output


def test_batches_end_with_their_video(checkpoint, tmp_path):
    write_video(tmp_path / "a.mp4", 5)
    write_video(tmp_path / "b.mp4", 4)
    results = YOLO(checkpoint).predict(tmp_path, batch=3)
    assert [result.path[-5] for result in results] == list("aaaaabbbb")


def test_images_that_are_cut_short_or_too_large_are_named_and_the_rest_is_done(released, tmp_path, monkeypatch):
    monkeypatch.setattr("uod_plugin.common.images.MAX_PIXELS", 100 * 100)
    noise = np.random.default_rng(0).integers(0, 256, (128, 128, 3), np.uint8)
    for name, side in {"a": 96, "cut": 96, "large": 128, "z": 96}.items():
        cv2.imwrite(str(tmp_path / f"{name}.jpg"), noise[:side, :side])
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "cut.jpg").read_bytes()[:3000])
    model = YOLO(released / "tiny.pt")
    assert [result.path[-5:] for result in model(tmp_path, batch=3, verbose=False)] == ["a.jpg", "z.jpg"]
    cut, large = model.predictor.dataset.problems
    assert "cut.jpg" in cut and "cut short" in cut
    assert "large.jpg" in large and "exceeds the limit" in large
