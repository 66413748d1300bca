"""The examples of docs/detector.md, run as they are written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs" / "detector.md").read_text(), re.S)
COUNTING = """
import cv2
from runner.infer import TimedImage, MaxN, Tracker
video, maxn = cv2.VideoCapture({!r}), MaxN()
frames = [TimedImage(video.read()[1], number, number / 25) for number in range(24)]
[at_once] = detector.push(frames[0].image)
for tracked in Tracker().run(found[found.score > 0.4] for found in Detector(detector.backend).run(frames)):
    maxn.push(tracked)
print(maxn.counts)
"""


@pytest.fixture
def folder(released, tmp_path, monkeypatch):
    """`dive.mp4` has four fish."""
    monkeypatch.chdir(tmp_path)
    for name, file in (
        ("dive.mp4", "dives/bay.mp4"),
        ("best.pt", "tiny.pt"),
        ("reef.jpg", "reef/images/val/cove_0.jpg"),
    ):
        shutil.copyfile(released / file, name)
    shutil.copyfile(released / "uod-fish.pt", "uod-fish.pt")
    return tmp_path


def test_on_a_desktop(folder, capsys):
    names = {}
    exec("import cv2; from ultralytics import YOLO; image, time_s = cv2.imread('reef.jpg'), 7.0", names)
    for example in (EXAMPLES[0], EXAMPLES[1], EXAMPLES[3]):
        exec(example, names)
    assert "{'fish': 4}" in capsys.readouterr().out
    assert (names["found"].time_s, names["found"].shape) == (7.0, (90, 160))
    info = names["load_backend"]("tuned.pt", onnx=False).info
    assert (info.conf, info.suppress_parts) == (0.3, True)


def test_on_a_board(uod, folder):
    uod("jetson", "uod-fish.pt", "--board", "nano", "--camera", "320x180", "--out", "board", cwd=folder)
    code = EXAMPLES[2] + COUNTING.format(str(folder / "dive.mp4"))
    python = os.environ.get("UOD_PYTHON36", sys.executable)
    assert subprocess.check_output([python, "-c", code], cwd=folder / "board", text=True) == "{0: 4}\n"
