import json
import os
import runpy
import shutil
import subprocess
import sys
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest

from uod_plugin.data.demo import draw_scene


@pytest.fixture(scope="session")
def interpreter():
    def find(version):
        path = sys.executable if version == "own" else os.environ.get("UOD_PYTHON" + version.replace(".", ""))
        return path or pytest.skip(f'needs a Python {version}: eval "$(.ci/board-pythons DIR)"')

    return find


@pytest.fixture(scope="session")
def on_board(interpreter):
    def run(version, *args, ok=True, env=None):
        """Run Python with these arguments. The result's `frames` are the JSON lines that it printed."""
        command = [interpreter(version), *map(str, args)]
        environment = {**os.environ, "LC_ALL": "C", **(env or {})}
        done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=120)
        assert (done.returncode == 0) == ok and "Traceback" not in done.stderr, done.stderr[-3000:]
        done.frames = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
        return done

    return run


@pytest.fixture(scope="session")
def scenes():
    """Pictures of 240 by 140, so that they are both scaled and padded on their way into the network."""
    rng = np.random.default_rng(7)
    return [cv2.resize(draw_scene(rng, 128)[0], (240, 240))[50:190] for _ in range(12)]


@pytest.fixture(scope="session")
def write_video():
    def write(path, pictures, codec="libx264", times_ms=None, **muxer_options):
        """25 frames a second unless times are given. The codec "png" is lossless."""
        with av.open(str(path), "w", options=muxer_options) as container:
            options = {"preset": "veryfast", "x264-params": "cpu-independent=1"}  # the same bytes every time
            stream = container.add_stream(codec, rate=25, options=options if codec == "libx264" else {})
            stream.height, stream.width = pictures[0].shape[:2]
            stream.pix_fmt = "rgb24" if codec == "png" else "yuv420p"
            stream.codec_context.gop_size, stream.codec_context.thread_count = 5, 1
            tick = stream.codec_context.time_base = Fraction(1, 1000 if times_ms else 25)
            for stamp, picture in zip(times_ms or range(len(pictures)), pictures):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="bgr24")
                frame.pts, frame.time_base = stamp, tick
                container.mux(stream.encode(frame))
            container.mux(stream.encode(None))
        return path

    return write


@pytest.fixture(scope="session")
def clip(tmp_path_factory, write_video, scenes):
    return write_video(tmp_path_factory.mktemp("clip") / "clip.avi", scenes, "png")


@pytest.fixture(scope="session")
def weights(tmp_path_factory, checkpoint):
    """The checkpoint, alone in its folder."""
    folder = tmp_path_factory.mktemp("weights")
    shutil.copyfile(checkpoint, folder / "best.pt")
    return folder / "best.pt"


@pytest.fixture(scope="session")
def bundle(tmp_path_factory, uod, weights, clip):
    out = tmp_path_factory.mktemp("bundle") / "for the board"
    uod("jetson", weights, "--board", "nano", "--out", out, "--source", clip)
    return out


@pytest.fixture(scope="session")
def variants(tmp_path_factory, python, weights):
    """The checkpoint with its weights moved by 0.1%, with restoration, and with that and awkward class names."""
    folder = tmp_path_factory.mktemp("variants")
    code = """
import sys, torch
from ultralytics import YOLO
from uod_plugin.models import restoration

moved = YOLO(sys.argv[1])
torch.manual_seed(0)
for weight in moved.model.parameters():
    weight.data *= 1 + 0.001 * torch.randn_like(weight)
moved.save("moved.pt")

restored = YOLO(sys.argv[1])
restoration.record(restored.model, restoration.fixed("wiener", 128))
restored.save("restored.pt")
restored.model.names = {0: "$(touch ran)'; \\"", 1: "sjøstjerne", 2: "010"}
restored.save("renamed.pt")
"""
    python("-c", code, weights, cwd=folder)
    return folder


@pytest.fixture(scope="session")
def predicted(tmp_path_factory, yolo, clip):
    def predict(model):
        """What `yolo predict` finds in each frame of the clip: rows of x1, y1, x2, y2, score, class."""
        out = tmp_path_factory.mktemp("predicted")
        yolo("predict", f"model={model}", f"source={clip}", "save=False", "save_txt", "save_conf", f"save_dir={out}")
        frames = []
        for number in range(1, 13):
            file = out / "labels" / f"clip_{number}.txt"
            rows = np.loadtxt(file, ndmin=2) if file.exists() else np.zeros((0, 6))
            centre, half = rows[:, 1:3] * (240, 140), rows[:, 3:5] * (120, 70)
            frames.append(np.column_stack((centre - half, centre + half, rows[:, 5], rows[:, 0])))
        assert sum(map(len, frames)) > 15
        return frames

    return predict


@pytest.fixture(scope="session")
def expected(predicted, weights):
    return predicted(weights)


@pytest.fixture(scope="session")
def assert_same_boxes():
    def check(frames, wanted, pixels=0.05, score=0.001, share=1.0):
        """`share` of each side's boxes are on the other. With rounding, a box at a threshold can fall either way."""
        matched = []
        assert len(frames) == len(wanted)
        for frame, rows in zip(frames, wanted):
            found = np.array([[*box["xyxy"], box["score"], box["class"]] for box in frame["boxes"]]).reshape(-1, 6)
            same = (abs(found[:, None] - rows) <= (*[pixels] * 4, score, 0)).all(2)
            matched += [*same.any(0), *same.any(1)]
        assert np.mean(matched) >= share

    return check


@pytest.fixture(scope="session")
def cameras():
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("stand_ins") / "cameras.py")))


@pytest.fixture(scope="session")
def reef(scenes):
    """Two seconds in which the animals of one scene, 240 by 140, sway."""
    return [np.roll(scenes[3], round(4 * np.sin(number * np.pi / 15)), 1) for number in range(60)]


@pytest.fixture(scope="session")
def reef_stream(tmp_path_factory, cameras, reef):
    return cameras.film(tmp_path_factory.mktemp("reef") / "reef.ts", "h264", [(reef, 60)])


@pytest.fixture(scope="session")
def squares_bundle(tmp_path_factory, uod):
    """A folder whose model finds red squares as fish and green ones as crabs, so that every count is known."""
    folder = tmp_path_factory.mktemp("squares")
    model = runpy.run_path(str(Path(__file__).parents[1] / "survey" / "conftest.py"))["write_detector"](
        folder / "a.onnx"
    )
    uod("jetson", model, "--board", "nano", "--out", folder / "board")
    return folder / "board"


@pytest.fixture(scope="session")
def squares():
    def draw(*fish, crab=(200, 100)):
        """For `squares_bundle`: 256 by 128, with squares of 16 at these corners."""
        picture = np.zeros((128, 256, 3), np.uint8)
        for (x, y), channel in [*((corner, 2) for corner in fish), (crab, 1)]:
            picture[y : y + 16, x : x + 16, channel] = 230
        return picture

    return draw
