"""The set on which a model is validated or calibrated, with each image prepared as prediction prepares it."""

from __future__ import annotations

import copy
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from uod_plugin.common.images import Shape, as_shape, read_image
from uod_plugin.infer.info import ModelInfo
from uod_plugin.infer.letterbox import resized
from uod_plugin.models.motion import Motion
from uod_plugin.motion.background import stacked
from uod_plugin.motion.stills import Stills
from uod_plugin.train.dataset import UodDataset


def scoring_set(info: ModelInfo, motion: Motion | None, rect: bool = False) -> dict[str, Any]:
    """The arguments that choose a validation set. Stock networks keep Ultralytics', which pads more than prediction."""
    if motion or info.min_imgsz or info.head == "LightDetect" or (rect and info.scored_on_squares):
        return {"kind": ScoringDataset, "info": info, "motion": motion}
    return {}


class ScoringDataset(UodDataset):
    """With `motion`, each image gets the background of its clip."""

    im_files: list[str]
    labels: list[dict[str, Any]]

    def __init__(self, *, info: ModelInfo, motion: Motion | None, imgsz: Any, rect: bool, **kwargs: Any) -> None:
        self.info = info._replace(imgsz=as_shape(imgsz), static=np.ndim(imgsz) > 0)  # an export gives two sides
        self.motion, self.pads_to_stride = motion, rect
        if motion:
            kwargs["cache"] = None  # a cache would hold each image without its background
        super().__init__(imgsz=imgsz, rect=rect or bool(info.min_imgsz and not self.info.static), **kwargs)

    def get_img_files(self, img_path: str | list[str]) -> list[str]:
        files = super().get_img_files(img_path)
        if not self.motion:
            return files
        self.stills = Stills(list(map(Path, files)), self.motion.look_ahead or 0)
        return list(map(str, self.stills.places))

    def set_rectangle(self) -> None:
        """Ultralytics' sort would shuffle the images of a clip, and each would then read its own neighbours."""
        self.labels.sort(key=lambda label: self._layout(label["im_file"])[1])
        self.im_files = [label["im_file"] for label in self.labels]
        self.canvases = [self._layout(file)[1] for file in self.im_files]
        self.batch = np.arange(self.ni) // self.batch_size
        self.batch_shapes = np.maximum.reduceat(self.canvases, np.arange(0, self.ni, self.batch_size))

    def batches_of_one_shape(self) -> list[list[int]]:
        """Pad no image for the sake of another, and return the batches that then have to be used."""
        self.batch, self.batch_shapes = np.arange(self.ni), np.array(self.canvases)
        groups = (list(group) for _, group in groupby(range(self.ni), self.canvases.__getitem__))
        return [group[at : at + self.batch_size] for group in groups for at in range(0, len(group), self.batch_size)]

    def load_image(self, i: int, *_args: Any, **_kwargs: Any) -> tuple[np.ndarray, Shape, Shape]:
        file = self.im_files[i]
        if not self.motion:
            sized = copy.copy(self)  # it shares the caches
            sized.imgsz = self._layout(file)[0]
            return UodDataset.load_image(sized, i, rect_mode=False)
        image = self._read(Path(file))
        stack = stacked(image) if self.motion.look_ahead is None else self.stills.stacked(Path(file), image, self._read)
        return stack, self.shapes[file], (image.shape[0], image.shape[1])

    def _layout(self, file: str) -> tuple[Shape, Shape]:
        return self.info.layout(self.shapes[file], rect=self.pads_to_stride)

    def _read(self, file: Path) -> np.ndarray:
        return resized(read_image(file), self._layout(str(file))[0])  # in colour, even from a grey dataset
