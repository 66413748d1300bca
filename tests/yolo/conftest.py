import shutil

import cv2
import numpy as np
import pytest
import torch
from ultralytics import YOLO

from uod_plugin.data.demo import NAMES, draw_scene
from uod_plugin.integration.lookup import CFG


def write_dataset(root, sizes, size=64, window=None):
    """Demo scenes. `window` is (width, height) to stretch them to."""
    rng = np.random.default_rng(7)
    for split, count in sizes.items():
        for kind in ("images", "labels"):
            (root / kind / split).mkdir(parents=True)
        for index in range(count):
            image, boxes = draw_scene(rng, size)
            cv2.imwrite(str(root / "images" / split / f"{split}{index}.jpg"), cv2.resize(image, window or (size, size)))
            np.savetxt(root / "labels" / split / f"{split}{index}.txt", boxes, fmt="%d %.4f %.4f %.4f %.4f")
    (root / "data.yaml").write_text(f"train: images/train\nval: images/val\nnames: [{', '.join(NAMES)}]\n")
    return root / "data.yaml"


@pytest.fixture(scope="session")
def make_dataset():
    return write_dataset


@pytest.fixture
def data(tmp_path):
    return write_dataset(tmp_path / "reef", {"train": 8, "val": 4})


@pytest.fixture
def slim(tmp_path):
    """YOLO-UOD at an eighth of its width."""
    file = tmp_path / "slim.yaml"
    file.write_text((CFG / "models" / "yolo-uod.yaml").read_text() + "\nwidth_multiple: 0.125\n")
    return file


@pytest.fixture
def quick(data, tmp_path):
    """The arguments of a short run."""
    sizes = {"imgsz": 64, "epochs": 1, "batch": 4, "nbs": 4, "warmup_epochs": 0}
    return {"data": str(data), "plots": False, "project": str(tmp_path / "runs"), **sizes}


@pytest.fixture
def train(quick):
    def run(model, **arguments):
        model = YOLO(model)
        model.train(**{**quick, **arguments})
        return model

    return run


@pytest.fixture(scope="session")
def words():
    return lambda arguments: [f"{name}={value}" for name, value in arguments.items()]


@pytest.fixture(scope="session")
def same_weights():
    def compare(*files):
        first, second = (torch.load(file, weights_only=False)["model"].state_dict() for file in files)
        return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)

    return compare


@pytest.fixture
def own_checkpoint(checkpoint, tmp_path):
    return shutil.copy(checkpoint, tmp_path / "best.pt")


@pytest.fixture
def log(caplog):
    from ultralytics.utils import LOGGER

    LOGGER.addHandler(caplog.handler)
    yield caplog
    LOGGER.removeHandler(caplog.handler)
