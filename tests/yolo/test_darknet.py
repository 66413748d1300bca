"""Darknet files of random numbers, written from Darknet's own description of each network, and read by OpenCV 4."""

import os
import struct
import subprocess

import numpy as np
import pytest
import torch
from ultralytics import YOLO

from uod_plugin.common.errors import UodError
from uod_plugin.train.pretrained import load_darknet

OPENCV = """
import sys, cv2, numpy
cfg, weights, image, out, *layers = sys.argv[1:]
net = cv2.dnn.readNetFromDarknet(cfg, weights)
net.setInput(numpy.load(image))
names = [[name for name in net.getLayerNames() if name.startswith("conv_")][int(layer)] for layer in layers]
numpy.savez(out, *net.forward(names))
"""


class Darknet:
    """A .cfg, and random weights for it."""

    def __init__(self):
        self.cfg = "[net]\nwidth=64\nheight=64\nchannels=3\n"
        self.widths, self.numbers, self.outputs = [], [], {}
        self.rng = np.random.default_rng(0)

    def add(self, kind, width=None, numbers=(), **keys):
        self.cfg += f"\n[{kind}]\n" + "".join(f"{key}={value}\n" for key, value in keys.items())
        self.widths.append(width or self.widths[-1])
        self.numbers.append(b"".join(np.asarray(part, "<f4").tobytes() for part in numbers))

    def kernel(self, filters, size):
        shape = (filters, self.widths[-1] if self.widths else 3, size, size)
        return (self.rng.random(shape, np.float32) - 0.5) * float(12 / np.prod(shape[1:])) ** 0.5

    def conv(self, filters, size, stride=1):
        shift, mean = self.rng.normal(0, 0.1, (2, filters))
        scale, variance = self.rng.uniform(0.7, 1.3, (2, filters))
        small = 1 if self.widths else 0.1  # a variance of 0.01, where a wrong eps shows
        numbers = (shift, scale, mean * small, variance * small**2, self.kernel(filters, size) * small)
        keys = {"filters": filters, "size": size, "stride": stride, "pad": 1, "activation": "leaky"}
        self.add("convolutional", filters, numbers, batch_normalize=1, **keys)

    def route(self, *layers, groups=1):
        half = {"groups": 2, "group_id": 1} if groups == 2 else {}
        self.add("route", sum(self.widths[i] for i in layers) // groups, layers=",".join(map(str, layers)), **half)

    def output(self, classes):
        """The output convolution, and a route in the place of [yolo], which holds no weights."""
        filters = 3 * (5 + classes)
        bias, kernel = self.rng.normal(0, 0.1, filters), self.kernel(filters, 1)
        self.outputs[self.cfg.count("[convolutional]")] = (kernel, bias.astype("f4"))
        self.add("convolutional", filters, (bias, kernel), filters=filters, size=1, stride=1, activation="linear")
        self.route(-1)

    def save(self, file, layers=None, minor=2):
        header = struct.pack("<3iq" if minor >= 2 else "<3ii", 0, minor, 5, 32013312)
        file.write_bytes(header + b"".join(self.numbers[:layers]))
        return file


def yolov4_tiny(classes=80):
    net = Darknet()
    net.conv(32, 3, 2)
    net.conv(64, 3, 2)
    for width in (64, 128, 256):
        net.conv(width, 3)
        net.route(-1, groups=2)
        net.conv(width // 2, 3)
        net.conv(width // 2, 3)
        net.route(-1, -2)
        net.conv(width, 1)
        net.route(-6, -1)
        net.add("maxpool", size=2, stride=2)
    for filters, size in ((512, 3), (256, 1), (512, 3)):
        net.conv(filters, size)
    net.output(classes)
    net.route(-4)
    net.conv(128, 1)
    net.add("upsample", stride=2)
    net.route(-1, 23)
    net.conv(256, 3)
    net.output(classes)
    return net


def yolov3():
    net = Darknet()
    net.conv(32, 3)
    for width, blocks in ((64, 1), (128, 2), (256, 8), (512, 8), (1024, 4)):
        net.conv(width, 3, 2)
        for _ in range(blocks):
            net.conv(width // 2, 1)
            net.conv(width, 3)
            net.add("shortcut", activation="linear", **{"from": -3})
    for width, earlier in ((512, None), (256, 61), (128, 36)):
        if earlier:
            net.route(-4)
            net.conv(width, 1)
            net.add("upsample", stride=2)
            net.route(-1, earlier)
        for _ in range(3):
            net.conv(width, 1)
            net.conv(2 * width, 3)
        net.output(80)
    return net


@pytest.fixture(scope="module")
def tiny():
    return yolov4_tiny()


@pytest.mark.parametrize(
    ("describe", "name", "published_bytes", "partial", "convolutions"),
    [
        (yolov4_tiny, "yolov4-tiny.yaml", 24_251_276, 29, 17),
        (yolov3, "yolov3-anchor.yaml", 248_007_048, 74, 52),
    ],
)
def test_features_are_those_of_opencvs_importer(describe, name, published_bytes, partial, convolutions, tmp_path):
    python = os.environ.get("UOD_PYTHON38") or pytest.skip('needs OpenCV 4: eval "$(.ci/board-pythons DIR)"')
    net = describe()
    weights, cfg, image, out = (tmp_path / file for file in ("net.weights", "net.cfg", "image.npy", "out.npz"))
    assert net.save(weights).stat().st_size == published_bytes
    cfg.write_text(net.cfg)
    np.save(image, np.random.default_rng(1).random((1, 3, 64, 64), np.float32))
    subprocess.run([python, "-c", OPENCV, cfg, weights, image, out, *map(str, net.outputs)], check=True)

    model = YOLO(name).model.eval()
    load_darknet(model, weights)
    with torch.no_grad():
        features = model(torch.from_numpy(np.load(image)))[1]["feats"]
        hidden = [branch[0](feature) for branch, feature in zip(model.model[-1].cv2, features)][::-1]
    expected = list(np.load(out).values())
    assert len(hidden) == len(expected)
    for ours, output, theirs in zip(hidden, net.outputs.values(), expected):
        logits = torch.conv2d(ours, *map(torch.from_numpy, output)).numpy()  # the reader leaves this layer out
        assert np.abs(logits - theirs).max() < 0.005 * theirs.std()

    weights.unlink()
    assert len(load_darknet(model, net.save(tmp_path / f"net.conv.{partial}", partial))) == convolutions


def test_old_headers_and_other_class_counts_are_read(tmp_path):
    net = yolov4_tiny(classes=2)
    model = YOLO("yolov4-tiny.yaml").model
    load_darknet(model, net.save(tmp_path / "old.weights", minor=1))
    last = model.model[-1].cv2[0][0].conv.weight.detach().numpy()
    assert last.tobytes() == net.numbers[35][-last.nbytes :]


def test_yolo_uod_trains_from_the_backbone_of_yolov4_tiny(tiny, yolo, quick, words, tmp_path):
    file = tiny.save(tmp_path / "YOLOv4-tiny.CONV.29", 29)
    done = yolo("train", "model=yolo-uod.yaml", f"pretrained={file}", "lr0=1e-9", *words(quick))
    assert "took 14 convolutions" in done.output and "% of the backbone starts from random" in done.output
    mix = YOLO(tmp_path / "runs" / "train" / "weights" / "last.pt").model.model[6].mix.conv.weight.numpy().ravel()
    assert mix == pytest.approx(np.frombuffer(tiny.numbers[23], "<f4")[-mix.size :], abs=1e-4)


def test_a_checkpoint_takes_them_too(tiny, train, own_checkpoint, tmp_path, log):
    train(own_checkpoint, pretrained=tiny.save(tmp_path / "tiny.weights"))
    assert "took 14 convolutions" in log.text


def test_wrong_files_are_short_errors(tiny, slim, tmp_path):
    file = tiny.save(tmp_path / "tiny.weights")
    whole, model = file.read_bytes(), YOLO("yolo-uod.yaml").model
    one_class = 4 * 3 * (513 + 257)
    cases = [
        (b"", "not a Darknet"),
        (b"<!DOCTYPE html><title>Not found</title>", "not a Darknet"),
        (whole[:20], "cut short"),
        (whole[:-4], "cut short"),
        (whole + bytes(4), "another network"),
        (tiny.save(tmp_path / "at-a-layer.weights", 28).read_bytes(), "cut short"),
        (whole[:-one_class], "damaged"),  # as long as a whole file for 79 classes
        (whole[:1000] + struct.pack("<f", np.nan) + whole[1004:], "damaged"),
        (whole[:20] + bytes(len(whole) - 20), "damaged"),
    ]
    for content, cause in cases:
        file.write_bytes(content)
        with pytest.raises(UodError, match=rf"tiny\.weights: .*{cause}"):
            load_darknet(model, file)
    with pytest.raises(UodError, match="no such Darknet"):
        load_darknet(model, tmp_path / "absent.weights")
    for other in (slim, "yolov5s-anchor.yaml"):
        with pytest.raises(UodError, match="holds YOLOv4-tiny, whose backbone is not this model's"):
            load_darknet(YOLO(other).model, tiny.save(file))
