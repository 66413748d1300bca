import csv
import time

import cv2
import numpy as np
import pytest

TINY = """
nc: 2
backbone:
  - [-1, 1, Conv, [8, 3, 2]]
  - [-1, 1, Conv, [8, 3, 2]]
  - [-1, 1, Conv, [16, 3, 2]]
head:
  - [[2], 1, Detect, [nc]]
"""


@pytest.fixture(scope="session")
def workshop():
    def write(root):
        """A dataset of two classes with a site in each part, and `tiny.yaml`, a model with none of our layers."""
        generator = np.random.default_rng(0)
        for site, (part, frames) in enumerate({"train": 8, "val": 2, "test": 2}.items(), 1):
            for kind in ("images", "labels"):
                (root / "reef" / kind / part).mkdir(parents=True)
            for frame in range(frames):
                image = generator.integers(0, 60, (32, 32, 3), np.uint8)
                image[8:24, 8:24, frame % 2] = 255
                cv2.imwrite(str(root / "reef" / "images" / part / f"{site}_f{frame:04}.jpg"), image)
                (root / "reef" / "labels" / part / f"{site}_f{frame:04}.txt").write_text(f"{frame % 2} .5 .5 .5 .5\n")
        parts = "train: images/train\nval: images/val\ntest: images/test\n"
        (root / "reef" / "data.yaml").write_text(parts + "names: [fish, crab]\n")
        (root / "tiny.yaml").write_text(TINY)
        return root

    return write


@pytest.fixture
def here(workshop, tmp_path, monkeypatch):
    monkeypatch.chdir(workshop(tmp_path))
    return tmp_path


@pytest.fixture(scope="session")
def table():
    def read(out, name):
        with (out / "tables" / f"{name}.csv").open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    return read


@pytest.fixture(scope="session")
def wait_for():
    def wait(condition):
        deadline_s = time.monotonic() + 300
        while not (found := condition()):
            assert time.monotonic() < deadline_s
            time.sleep(0.01)
        return found

    return wait
