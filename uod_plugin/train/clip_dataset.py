"""The set on which a motion model is validated or calibrated: each image with the background of its clip."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from uod_plugin.common.images import read_image
from uod_plugin.models.motion import fitted
from uod_plugin.motion.background import stacked
from uod_plugin.motion.stills import Stills
from uod_plugin.train.dataset import UodDataset


class ClipDataset(UodDataset):
    """With `look_ahead=None` every image is a photo. The clips are read from the file names."""

    im_files: list[str]
    labels: list[dict[str, Any]]

    def __init__(self, *, look_ahead: int | None, **kwargs: Any) -> None:
        self.look_ahead = look_ahead
        kwargs["cache"] = None  # a cache would hold each image without its background
        super().__init__(**kwargs)

    def get_img_files(self, img_path: str | list[str]) -> list[str]:
        self.stills = Stills(list(map(Path, super().get_img_files(img_path))), self.look_ahead or 0)
        return list(map(str, self.stills.places))

    def set_rectangle(self) -> None:
        """Ultralytics' sort by shape shuffles images of one shape, and each would then read its own neighbours."""
        order = {file: (np.divide(*self.shapes[file]), place) for place, file in enumerate(self.im_files)}
        super().set_rectangle()
        self.labels.sort(key=lambda label: order[label["im_file"]])
        self.im_files = [label["im_file"] for label in self.labels]

    def load_image(self, i: int, *args: Any, **kwargs: Any) -> tuple[np.ndarray, tuple[int, int], tuple[int, int]]:
        file = self.im_files[i]
        picture = self.read_fitted(Path(file))
        stack = (
            stacked(picture) if self.look_ahead is None else self.stills.stacked(Path(file), picture, self.read_fitted)
        )
        return stack, self.shapes[file], (picture.shape[0], picture.shape[1])

    def read_fitted(self, file: Path) -> np.ndarray:
        return fitted(read_image(file), self.imgsz)  # in colour, even from a grey dataset
