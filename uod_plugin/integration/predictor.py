"""Prediction and tracking for our models and options."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Callable, ClassVar

import numpy as np
import torch
from ultralytics.data import build
from ultralytics.models.yolo.detect import DetectionPredictor
from ultralytics.utils import LOGGER

from uod_plugin.common.errors import UodError
from uod_plugin.integration.options import is_auto
from uod_plugin.integration.seams import diverted
from uod_plugin.integration.suppression import no_time_limit
from uod_plugin.models import motion, restoration
from uod_plugin.motion.background import Estimator, stacked
from uod_plugin.motion.stills import Stills
from uod_plugin.nn.restoring_model import restore_batch
from uod_plugin.nn.timm_backbone import with_norms_folded
from uod_plugin.restore import Restoration, is_usable, parse_restoration, search


class UodPredictor(DetectionPredictor):
    uod_options: ClassVar[dict[str, Any]] = {}

    def setup_model(self, model: Any, verbose: bool = True) -> None:
        self.restore = restoration.requested(self.uod_options, model)
        self.motion = motion.requested(self.uod_options, model)
        self._searched: dict[Any, Restoration] = {}
        self._estimators: dict[Any, Estimator[None]] = {}
        super().setup_model(with_norms_folded(model), verbose)
        if self.motion:
            self.model.channels = 3  # what the sources are read with
        restoration.mark_input(self.model.model, restored=True)  # the predictor's own copy

    def setup_source(self, source: Any, *args: Any, **kwargs: Any) -> None:
        with diverted(build, "LoadImagesAndVideos", self._footage):
            super().setup_source(source, *args, **kwargs)
        trackers = getattr(self, "trackers", ())
        self._searched = {key: found for key, found in self._searched.items() if key in trackers}
        self._estimators = {key: estimator for key, estimator in self._estimators.items() if key in trackers}
        self.restoration = None if is_auto(self.restore) else parse_restoration(self.restore, max(self.imgsz))

    def _footage(self, _stock: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        from uod_plugin.integration.footage import Footage  # PyAV is loaded only where files are read

        return Footage(*args, look_ahead=self.motion.look_ahead if self.motion else None, imgsz=self.imgsz, **kwargs)

    def preprocess(self, im: Any) -> torch.Tensor:
        batch = super().preprocess(im)
        if self.motion and batch.shape[1] == 3:  # a tensor of photos, stacked here since an export cannot do it
            return torch.cat([batch, batch, torch.ones_like(batch[:, :1])], 1)
        if not isinstance(im, torch.Tensor) or not (self.restoration or is_auto(self.restore)):
            return batch
        if not (self.restoration and self.restoration.in_graph):
            raise UodError(f"restore={self.restore} needs images or arrays as its source, not a tensor")
        return restore_batch(batch, self.restoration.at_size(max(batch.shape[2:])))

    def pre_transform(self, im: list[np.ndarray]) -> list[np.ndarray]:
        """Restoration leaves the letterbox's padding out, so this equals restoring before padding."""
        if self.motion:
            stacks = getattr(self.dataset, "stacks", None) or self._listed(im)
            return super().pre_transform(stacks or [self._stacked(place, image) for place, image in enumerate(im)])
        padded = super().pre_transform(im)
        if is_auto(self.restore):
            return [self._search(path, image)(boxed) for path, image, boxed in zip(self.batch[0], im, padded)]
        return list(map(self.restoration, padded)) if self.restoration else padded

    @property
    def _in_loop(self) -> bool:
        """Arrays that are tracked one by one are a video too, for as long as their tracker persists."""
        return self.args.mode == "track" and self.source_type.from_img

    def _listed(self, images: list[np.ndarray]) -> list[np.ndarray] | None:
        """A list of files gets the backgrounds that their folder would. Ultralytics has read them all already."""
        if self._in_loop or not self.source_type.from_img or not self.motion or self.motion.look_ahead is None:
            return None
        files = list(map(Path, self.dataset.paths))
        if not all(map(os.path.isfile, files)):  # arrays, under names that Ultralytics made up
            return None
        pictures = [motion.fitted(image, self.imgsz) for image in images]
        by_file = dict(zip(files, pictures))
        stills = Stills(list(by_file), self.motion.look_ahead)
        return [stills.stacked(file, picture, by_file.get) for file, picture in zip(files, pictures)]

    def _stacked(self, place: int, image: np.ndarray) -> np.ndarray:
        """A motion model's input for a live source, which has only earlier frames, or else for a photo."""
        picture = motion.fitted(image, self.imgsz)
        is_live = self._in_loop or self.source_type.stream or self.source_type.screenshot
        if not (is_live and self.motion and self.motion.look_ahead is not None):
            return stacked(picture)
        video = self.trackers[0] if self._in_loop else place
        if video not in self._estimators:
            self._estimators[video] = Estimator(0, self.args.vid_stride if self.source_type.stream else 1)
        [(_, stack)] = self._estimators[video].push(picture, None)
        return stack

    def _search(self, path: str, image: np.ndarray) -> Restoration:
        """What a video's first usable frame gave, or a photo itself. Until there is one, the defaults."""
        video = self.trackers[0] if self._in_loop else path
        if video in self._searched:
            return self._searched[video]
        if not is_usable(image):
            return Restoration(size=max(self.imgsz))
        found = search([image], max(self.imgsz))
        if self._in_loop or self.dataset.mode != "image":
            self._searched[video] = found
            LOGGER.info(f"{path}: restore={found}")
        return found

    def postprocess(self, *args: Any, **kwargs: Any) -> Any:
        with no_time_limit():
            return super().postprocess(*args, **kwargs)

    def predict_cli(self, source: Any = None, model: Any = None) -> None:
        """The command fails after it has done all it can. A Python caller keeps its results, and is warned."""
        super().predict_cli(source, model)
        problems = getattr(self.dataset, "problems", None)
        if problems:
            more = f" ({len(problems) - 1} more, above)" if problems[1:] else ""
            raise UodError(f"{problems[0]}{more}. All that could be read was processed.")
