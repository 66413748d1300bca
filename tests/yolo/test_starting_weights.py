"""The packaged weights from which the backbones of YOLO-UOD and YOLOv4-tiny start."""

import cv2
import numpy as np
import pytest
import torch
from ultralytics import YOLO
from ultralytics.nn.tasks import DetectionModel

from uod_plugin.train.pretrained import CSP_TINY, start_from

DEEPEST = "model.6.mix.conv.weight"


@pytest.fixture(scope="module")
def packaged():
    with np.load(CSP_TINY) as file:
        return {f"model.{name}": torch.from_numpy(file[name]).float() for name in file.files}


def started(model, channels=3, pretrained=True):
    network = DetectionModel(str(model), ch=channels, verbose=False)
    start_from(network, None, pretrained)
    return network


def test_a_run_starts_from_them_and_says_so(yolo, quick, words, packaged, tmp_path):
    done = yolo("train", "model=cfg/models/yolo-uod.yaml", "lr0=1e-9", *words(quick))
    assert "layers 0 to 6 start from the packaged csp-tiny.npz" in done.output and "random weights" not in done.output
    weights = YOLO(tmp_path / "runs" / "train" / "weights" / "last.pt").model.state_dict()
    assert torch.allclose(weights[DEEPEST].float(), packaged[DEEPEST], atol=1e-3)
    assert CSP_TINY.stat().st_size < 8e6


@pytest.mark.parametrize("model", ["yolo-uod", "yolo-uod-eq5", "yolov4-tiny", "yolov4-tiny-dila", "yolov4-tiny-fpna"])
def test_each_row_of_the_ablation_gets_all_of_them(model, packaged):
    weights = started(f"{model}.yaml").state_dict()
    assert all(torch.equal(weights[name], tensor) for name, tensor in packaged.items())


def test_pretrained_false_and_another_width_start_from_random_weights(slim, packaged, log):
    assert not torch.allclose(started("yolo-uod.yaml", pretrained=False).state_dict()[DEEPEST], packaged[DEEPEST])
    started(slim)
    assert log.text.count("the backbone starts from random weights") == 2 and "packaged" not in log.text


@pytest.mark.parametrize("channels", [1, 7])
def test_a_grey_image_gives_the_same_features_with_any_input(channels):
    grey = torch.rand(1, 1, 64, 64, generator=torch.Generator().manual_seed(0))
    features = [started("yolo-uod.yaml", c).eval().model[:7](grey.expand(1, c, 64, 64)) for c in (3, channels)]
    assert torch.allclose(*features, atol=1e-3)


def test_their_features_tell_animals_apart_better_than_random_ones(shared):
    """Aquarium's boxes, which the weights never saw, each named after the most alike box in another photo."""
    crops, names, photos = [], [], []
    for photo, label in enumerate(sorted((shared / "aquarium" / "train" / "labels").iterdir())):
        image = cv2.imread(str(label.parents[1] / "images" / f"{label.stem}.jpg"), cv2.IMREAD_GRAYSCALE)
        for name, *box in np.loadtxt(label, ndmin=2)[:2]:
            x, y, width, height = np.tile(image.shape[::-1], 2) * box
            crops.append(cv2.resize(cv2.getRectSubPix(image, (int(width) + 1, int(height) + 1), (x, y)), (64, 64)))
            names.append(name)
            photos.append(photo)
    batch, names = torch.from_numpy(np.stack(crops))[:, None] / 255, np.array(names)

    def accuracy(pretrained):
        torch.manual_seed(0)
        with torch.no_grad():  # in training mode, since random weights come without statistics
            features = started("yolo-uod.yaml", 1, pretrained).train().model[:7](batch).mean((2, 3))
        likeness = np.corrcoef(features - features.mean(0)) - 2 * np.equal.outer(photos, photos)
        return np.mean(names[likeness.argmax(1)] == names)

    assert accuracy(True) > accuracy(False) + 0.05
