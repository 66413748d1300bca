"""HDV and DV cameras store pixels that are not square. The network must see the animals in their true shape."""

import json
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from ultralytics import YOLO

from uod_plugin.data.demo import draw_scene


@pytest.fixture(scope="module")
def videos(tmp_path_factory, reef):
    """One picture, stored at half its width and then whole. The whole one is what scaling the other gives."""
    folder = tmp_path_factory.mktemp("anamorphic")
    pictures = {
        "fish": cv2.imread(str(reef / "images" / "small_0.bmp")),
        "shapes": draw_scene(np.random.default_rng(3), 128)[0],
    }
    for name, picture in pictures.items():
        (folder / name).mkdir()
        shape = (320, 187) if name == "fish" else (128, 128)  # as the networks take them
        narrow = cv2.resize(picture, (shape[0] // 2, shape[1]))
        for file, image, aspect in (("a.mov", narrow, 2), ("b.mov", cv2.resize(narrow, shape), 1)):
            with av.open(str(folder / name / file), "w") as container:
                stream = container.add_stream("png", rate=25)
                stream.height, stream.width, stream.pix_fmt = *image.shape[:2], "rgb24"
                stream.codec_context.sample_aspect_ratio = Fraction(aspect)
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")) + stream.encode(None))
    return folder


@pytest.mark.parametrize(
    ("model", "name", "options"),
    [("tuned", "fish", {}), ("tuned", "fish", {"motion": False}), ("checkpoint", "shapes", {})],
)
def test_predict_finds_and_saves_what_square_pixels_give(request, videos, tmp_path, model, name, options):
    yolo = YOLO(request.getfixturevalue(model))
    narrow, whole = yolo.predict(videos / name, conf=0.1, save=True, save_dir=tmp_path, verbose=False, **options)
    assert len(whole) and narrow.orig_shape[1] * 2 == whole.orig_shape[1]
    assert narrow.boxes.data.numpy() * (2, 1, 2, 1, 1, 1) == pytest.approx(whole.boxes.data.numpy(), abs=0.01)
    with av.open(str(next(tmp_path.glob("a.*")))) as saved:
        assert saved.streams.video[0].width == whole.orig_shape[1]


def test_a_board_s_input_takes_the_true_shape(uod, python, tuned, videos, tmp_path):
    video = videos / "fish" / "a.mov"
    uod("jetson", tuned, "--board", "nano", "--source", video, "--out", tmp_path)
    assert json.loads((tmp_path / "bundle.json").read_text())["input_shape"] == [192, 320]
    assert "more padding" not in python(tmp_path / "run.py", video).stderr
