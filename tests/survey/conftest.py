"""Videos of coloured squares, and an ONNX "detector" that finds exactly those, so every count is known."""

import csv
import shutil
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import onnx
import onnx.parser
import pytest

# A box of 8 by 8 pixels around each spot where a channel's mean peaks, scored by that mean: red is class 0, green 1.
# The grey of the padding cancels out, and the ramp breaks ties.
DETECTOR = """
<ir_version: 8, opset_import: ["" : 13]>
squares (float[1, 3, 64, 128] images) => (float[1, 6, 8192] output0) {
    colours = Conv <pads = [4, 4, 3, 3]> (images, means)
    tilted = Add(colours, ramp)
    around = MaxPool <kernel_shape = [9, 9], pads = [4, 4, 4, 4]> (tilted)
    is_peak = Equal(tilted, around)
    peaks = Cast <to = 1> (is_peak)
    scores = Mul(peaks, colours)
    flat = Reshape(scores, shape)
    output0 = Concat <axis = 1> (boxes, flat)
}
"""
WIDTH, HEIGHT, SIDE = 256, 128, 16
RED, GREEN, SEABED = 2, 1, 40


def write_detector(path, names=("fish", "crab")):
    model = onnx.parser.parse_model(DETECTOR)
    y, x = np.mgrid[:64, :128].reshape(2, -1)
    constants = {
        "means": np.float32([[1, 0, -1], [0, 1, -1]])[:, :, None, None] * np.full((8, 8), 1 / 64, np.float32),
        "ramp": np.arange(8192, dtype=np.float32).reshape(64, 128) * 2e-7,
        "shape": np.int64([1, 2, 8192]),
        "boxes": np.float32([[x, y, x * 0 + 8, y * 0 + 8]]),
    }
    model.graph.initializer.extend(onnx.numpy_helper.from_array(value, name) for name, value in constants.items())
    onnx.helper.set_model_props(model, {"names": repr(dict(enumerate(names))), "imgsz": "[64, 128]", "task": "detect"})
    onnx.save(model, path)
    return path


def square(x, y, score=0.9, channel=RED):
    """One with its top left corner at x, y."""
    return x, y, score, channel


def draw(squares, seabed=SEABED):
    picture = np.full((HEIGHT, WIDTH, 3), seabed, np.uint8)
    for x, y, score, channel in squares:
        picture[y : y + SIDE, x : x + SIDE] = np.eye(3)[channel] * round(255 * score)
    return picture


def write_video(path, frames, scene=lambda number: (), times_ms=None, codec="libx264", fps=30, noise=0, **muxer):
    """`scene` gives the squares in a frame, or its picture. `noise` makes all packets about the same size."""
    rng = np.random.default_rng(0)
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=muxer) as container:
        options = {"x264-params": "cpu-independent=1:b-adapt=0:scenecut=0", "preset": "superfast", "crf": "16"}
        stream = container.add_stream(codec, rate=fps, options=options if codec == "libx264" else {"qmax": "2"})
        stream.width, stream.height, stream.pix_fmt = WIDTH, HEIGHT, "yuv420p"
        stream.codec_context.gop_size, stream.codec_context.thread_count = 10, 1
        tick = stream.codec_context.time_base = Fraction(1, 1000 if times_ms else fps)
        for number, stamp in enumerate(times_ms or range(frames)):
            shown = scene(number)
            picture = shown if isinstance(shown, np.ndarray) else draw(shown)
            if noise:
                picture[-16:] = rng.integers(0, noise + 1, (16, WIDTH, 1))
            frame = av.VideoFrame.from_ndarray(picture, format="bgr24")
            frame.pts, frame.time_base = stamp, tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def read_table(path, **wanted):
    with Path(path).open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file, delimiter="\t" if path.suffix == ".txt" else ",")
        return [row for row in rows if all(row[column] == value for column, value in wanted.items())]


class Kit:
    RED, GREEN = RED, GREEN
    draw = staticmethod(draw)
    detector, square, video, table = map(staticmethod, (write_detector, square, write_video, read_table))

    @staticmethod
    def school(count, channel=RED):
        return [
            square(16 + 40 * (at % 6), 16 + 40 * (at // 6 + (channel == GREEN)), 0.9, channel) for at in range(count)
        ]

    @staticmethod
    def tables(folder):
        """The text of every table that a survey wrote, but for the draft sheet, whose paths depend on the folder."""
        files = (
            file for file in sorted(folder.rglob("*")) if file.suffix in (".csv", ".txt") and file.stem != "deployments"
        )
        return {file.relative_to(folder).as_posix(): file.read_text(encoding="utf-8") for file in files}


@pytest.fixture(scope="session")
def kit():
    return Kit


@pytest.fixture(scope="session")
def detector(tmp_path_factory):
    return write_detector(tmp_path_factory.mktemp("model") / "squares.onnx")


@pytest.fixture(scope="session")
def survey(uod, detector):
    def run(videos, out, *options, model=detector, **arguments):
        return uod("survey", videos, "--out", out, "--model", model, *options, **arguments)

    return run


@pytest.fixture(scope="session")
def dives(tmp_path_factory):
    """`reef` has 1 fish, 3 from 2 s to 3 s, and 2 crabs from 1 s. `sand` is empty. GoPro 0123 has 4 fish at 3 s."""
    folder, school = tmp_path_factory.mktemp("dives"), Kit.school
    write_video(folder / "reef.mp4", 120, lambda n: school(3 if 60 <= n < 90 else 1) + school(2 * (n >= 30), GREEN))
    write_video(folder / "day 2" / "sand.mkv", 60)
    write_video(folder / "GH010123.MP4", 60, lambda n: school(1))
    write_video(folder / "GH020123.MP4", 60, lambda n: school(4 if n >= 30 else 1))
    write_video(folder / "GH010124.MP4", 30, lambda n: school(2))
    return folder


@pytest.fixture(scope="session")
def surveyed(survey, dives, tmp_path_factory):
    out = tmp_path_factory.mktemp("surveyed") / "results"
    survey(dives, out, "--fps", 3)
    return out


@pytest.fixture
def results(surveyed, tmp_path):
    """A copy of that survey, to change."""
    return Path(shutil.copytree(surveyed, tmp_path / "results"))
