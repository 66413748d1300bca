"""Reads Darknet's weight files. They hold numbers and no structure, so the network is told from the file's size."""

from __future__ import annotations

import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from uod_plugin.common.errors import UodError

EPS = 1e-5
"""Of Darknet's batch norm."""
MAX_CLASSES = 10_000


class Shape(NamedTuple):
    """A convolution with batch norm. A `c2` of 0 marks an output convolution, which has a bias instead."""

    c1: int
    c2: int
    kernel: int
    stride: int = 1

    def count(self, outputs: int) -> int:
        return self.c2 * (4 + self.c1 * self.kernel**2) if self.c2 else outputs * (1 + self.c1)


@dataclass(frozen=True)
class Network:
    name: str
    shapes: list[Shape]  # in the file's order
    cuts: tuple[int, ...]  # the numbers of convolutions in its published partial files
    trunk: int  # the leading convolutions that a model must share


@dataclass(frozen=True)
class Layer:
    """A convolution's (c2, c1, k, k) weight, and its batch norm's four (c2,) vectors."""

    shape: Shape
    weight: np.ndarray
    shift: np.ndarray
    scale: np.ndarray
    mean: np.ndarray
    variance: np.ndarray


def _yolov4_tiny() -> Network:
    shapes = [Shape(3, 32, 3, 2), Shape(32, 64, 3, 2)]
    for c in (64, 128, 256):
        shapes += [Shape(c, c, 3), *[Shape(c // 2, c // 2, 3)] * 2, Shape(c, c, 1)]
    shapes += [Shape(512, 512, 3), Shape(512, 256, 1), Shape(256, 512, 3), Shape(512, 0, 1)]
    shapes += [Shape(256, 128, 1), Shape(384, 256, 3), Shape(256, 0, 1)]
    return Network("YOLOv4-tiny", shapes, cuts=(17,), trunk=14)  # yolov4-tiny.conv.29


def _yolov3() -> Network:
    shapes = [Shape(3, 32, 3)]
    for c, blocks in ((32, 1), (64, 2), (128, 8), (256, 8), (512, 4)):
        shapes += [Shape(c, 2 * c, 3, 2), *[Shape(2 * c, c, 1), Shape(c, 2 * c, 3)] * blocks]
    for c in (512, 256, 128):
        shapes += [Shape(1024, c, 1)] if c == 512 else [Shape(2 * c, c, 1), Shape(3 * c, c, 1)]
        shapes += [*[Shape(c, 2 * c, 3), Shape(2 * c, c, 1)] * 2, Shape(c, 2 * c, 3), Shape(2 * c, 0, 1)]
    return Network("YOLOv3", shapes, cuts=(52, 58), trunk=52)  # darknet53.conv.74, yolov3.conv.81


NETWORKS = (_yolov4_tiny(), _yolov3())


def is_darknet(name: object) -> bool:
    return isinstance(name, (str, Path)) and bool(re.search(r"\.(weights|conv\.\d+)$", str(name).lower()))


def read_darknet(path: Path) -> tuple[Network, list[Layer]]:
    """The network in a file, and its convolutions in order, less the output convolutions."""
    if not path.is_file():
        raise UodError(f"{path}: no such Darknet weights file; nothing is downloaded")
    with path.open("rb") as file:
        major, minor, revision = struct.unpack("<3I", file.read(12).ljust(12, b"\xff"))
        if max(major, minor, revision) >= 1000:
            raise UodError(f"{path}: is not a Darknet weights file")
        header = 20 if major * 10 + minor >= 2 else 16  # version 0.2 widened the count of images seen
        network, shapes, outputs = _identify(path, path.stat().st_size - header)
        file.seek(header)
        blocks = [(shape, np.fromfile(file, "<f4", shape.count(outputs))) for shape in shapes]
    layers = []
    for number, (shape, values) in enumerate(blocks, 1):
        if shape.c2:
            vectors, weight = values[: 4 * shape.c2].reshape(4, -1), values[4 * shape.c2 :]
            # Misplaced numbers, in a file that has a right size by chance, show as negative variances.
            if not np.isfinite(values).all() or vectors[3].min() < 0 or not weight.any():
                raise UodError(f"{path}: is damaged, or is not {network.name}: convolution {number} is not valid")
            layers.append(Layer(shape, weight.reshape(shape.c2, shape.c1, shape.kernel, -1), *vectors))
    return network, layers


def _identify(path: Path, size: int) -> tuple[Network, list[Shape], int]:
    """The network that fills `size` bytes, the convolutions that are there, and the width of its outputs."""
    for network in NETWORKS:
        for shapes in (network.shapes[:cut] for cut in network.cuts):
            if size == 4 * sum(shape.count(0) for shape in shapes):
                return network, shapes, 0
        without, with_one = (4 * sum(shape.count(outputs) for shape in network.shapes) for outputs in (0, 1))
        outputs, rest = divmod(size - without, with_one - without)
        if not rest and outputs % 3 == 0 and 1 <= outputs // 3 - 5 <= MAX_CLASSES:
            return network, network.shapes, outputs
    names = " or ".join(network.name for network in NETWORKS)
    raise UodError(f"{path}: is cut short, or is another network: its size is not that of Darknet's {names}")
