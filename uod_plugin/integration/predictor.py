"""Prediction and tracking for our models and options."""

from __future__ import annotations

import os
from concurrent.futures import wait
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from ultralytics.data.build import check_source
from ultralytics.models.yolo.detect import DetectionPredictor
from ultralytics.utils import LOGGER

from uod_plugin.common.cores import usable_cores
from uod_plugin.common.errors import UodError
from uod_plugin.common.images import require_saved
from uod_plugin.common.memory import memory_reused
from uod_plugin.common.startup import collector_paused
from uod_plugin.infer.letterbox import Letterbox
from uod_plugin.infer.nms import Nms
from uod_plugin.integration.options import is_auto
from uod_plugin.integration.ownership import has_our_layers
from uod_plugin.models import motion, restoration
from uod_plugin.models.export_cache import WORTH_EXPORTING
from uod_plugin.models.info import info_of
from uod_plugin.models.results import SavedVideos, VideoResults
from uod_plugin.models.streams import StreamLoader, live_sources
from uod_plugin.models.torch_backend import hand_to_onnx, suppressed
from uod_plugin.models.trackers import BLIND_TRACKERS, UodTracker, give_times, start_tracks_at
from uod_plugin.motion.background import STEP, Estimator, stacked
from uod_plugin.motion.stills import Stills, backgrounds_note
from uod_plugin.nn import AnchorDetect
from uod_plugin.nn.restoring_model import restore_batch
from uod_plugin.nn.timm_backbone import with_norms_folded
from uod_plugin.restore import Restoration, is_usable, parse_restoration, search


class UodPredictor(DetectionPredictor):
    """The option `min_imgsz` is there only if the input size is to follow the source."""

    uod_options: ClassVar[dict[str, Any]] = {}
    _is_command = False  # then no callback and no caller sees the batches

    def setup_model(self, model: Any, verbose: bool = True) -> None:
        self.info = info_of(model)._replace(min_imgsz=self.uod_options.get("min_imgsz"))
        self.restore = restoration.requested(self.uod_options, model)
        self.motion = motion.requested(self.uod_options, model)
        self._searched: dict[Any, Restoration] = {}
        self._estimators: dict[Any, Estimator[None]] = {}
        self._loop_note = motion.LoopNote()
        self._frames, self._may_export = 0, has_our_layers(getattr(model, "yaml", {}))
        super().setup_model(with_norms_folded(model), verbose)
        self.model.prefetch = True  # files are decoded, and their backgrounds estimated, while the network runs
        if self.motion:
            self.model.channels = 3  # what the sources are read with
        restoration.mark_input(self.model.model, restored=True)  # a copy, unless a command will end with this run

    def setup_source(self, source: Any, *args: Any, **kwargs: Any) -> None:
        if isinstance(source, (str, Path, int)):
            source, *other_kinds = check_source(source)
            if isinstance(source, str) and (cameras := live_sources(source)):
                source = StreamLoader(cameras, self.args, self.model.channels)
            elif not any(other_kinds):
                from uod_plugin.integration.files import FileLoader  # PyAV is loaded only where files are read

                look_ahead = self.motion.look_ahead if self.motion else None
                settings = self.args.batch, self.args.vid_stride, self.model.channels
                source = FileLoader(source, *settings, look_ahead=look_ahead, letterbox=self._fitted)
                if self._is_command and not self.args.show:
                    uses_pixels = self.args.mode == "track" and self._stock_tracker not in BLIND_TRACKERS
                    source.blank = not (uses_pixels or self.args.save or self.args.save_crop or self.args.save_frames)
                    if self._may_export and self.device.type == "cpu" and not (uses_pixels or self.args.visualize):
                        source.video_batch = max(source.bs, usable_cores(), STEP)  # a frame a core, and an even load
        with collector_paused():
            super().setup_source(source, *args, **kwargs)
        trackers = getattr(self, "trackers", ())
        self._searched = {key: found for key, found in self._searched.items() if key in trackers}
        self._estimators = {key: estimator for key, estimator in self._estimators.items() if key in trackers}
        self._letterboxes: list[Letterbox] = []
        self._backgrounds: list[bool] = []
        self._saved = SavedVideos()
        self.info = self.info._replace(imgsz=tuple(self.imgsz))
        self.restoration = None if is_auto(self.restore) else parse_restoration(self.restore, max(self.imgsz))

    def run_callbacks(self, event: str) -> None:
        if event == "on_predict_postprocess_end":
            for result, stamp in zip(self.results, getattr(self.dataset, "stamps", ())):
                VideoResults.of(result, *stamp)
            give_times(getattr(self, "trackers", []) if self.args.mode == "track" else [], self.dataset)
        if event == "on_predict_start" and self.args.mode == "track":
            import_module("ultralytics.trackers.track").TRACKER_MAP["uod"] = UodTracker
        super().run_callbacks(event)
        if event == "on_predict_end":
            self._saved.check()
        if event == "on_predict_end" and self._backgrounds and self.args.verbose:
            LOGGER.info(backgrounds_note(self._backgrounds))
        if event == "on_predict_start" and self.info.conf is not None and self._stock_tracker:
            start_tracks_at(self.args.conf, getattr(self, "trackers", ()))
        if event == "on_predict_start" and self.args.mode == "track" and getattr(self, "_embed", None):
            self._settle_appearance()

    def _settle_appearance(self) -> None:
        """For a tracker that asks for features. Ultralytics takes a head to have a layer a level, and a box a cell."""
        head = self.model.model.model[-1] if self.model.format == "pt" else None
        if not isinstance(head, AnchorDetect):
            return
        if self.trackers[0].args.tracker_type != "ultralytics-tracker":  # the one that samples the map under each box
            raise UodError(f"{self.args.tracker}: with_reid needs one box a cell, and an anchor head has several")
        if isinstance(head.f, int):
            self._embed = None  # so it tracks by motion alone, as it does with an export

    @property
    def _stock_tracker(self) -> str | None:
        """The name of the tracker's YAML, unless that is a file of the user's own."""
        return None if os.path.exists(self.args.tracker) else self.args.tracker

    def preprocess(self, im: Any) -> torch.Tensor:
        batch = super().preprocess(im)
        if self.motion and batch.shape[1] == 3:  # a tensor of photos, stacked here since an export cannot do it
            return torch.cat([batch, batch, torch.ones_like(batch[:, :1])], 1)
        if self.motion and self.dataset.mode == "image" and (len(im) > 1 or not self.source_type.from_img):
            self._backgrounds += motion.with_background(batch)
        if not isinstance(im, torch.Tensor) or not (self.restoration or is_auto(self.restore)):
            return batch
        if not (self.restoration and self.restoration.in_graph):
            raise UodError(f"restore={self.restore} needs images or arrays as its source, not a tensor")
        return restore_batch(batch, self.restoration.at_size(max(batch.shape[2:])))

    def pre_transform(self, im: list[np.ndarray]) -> list[np.ndarray]:
        """Restoration leaves the letterbox's padding out, so this equals restoring before padding."""
        if self.motion or self.info.min_imgsz or self._pixel_aspect != 1:
            self._letterboxes = getattr(self.dataset, "letterboxes", None) or self._with_backgrounds(im)
            height, width = np.max([one.canvas for one in self._letterboxes], 0).tolist()
            for one in self._letterboxes:
                one.canvas = height, width
            padded = [one.padded() for one in self._letterboxes]
        else:
            self._letterboxes, padded = [], super().pre_transform(im)
        if not (self.restoration or is_auto(self.restore)):
            return padded
        sizes = [max(one.image.shape[:2]) for one in self._letterboxes] or [max(self.imgsz)] * len(im)
        found = (self.restoration or self._search(path, image) for path, image in zip(self.batch[0], im))
        return [one.at_size(size)(np.ascontiguousarray(image)) for one, size, image in zip(found, sizes, padded)]

    def _fitted(self, image: np.ndarray, pixel_aspect: float) -> Letterbox:
        return self.info.letterbox(image, None if self.info.min_imgsz else self.imgsz, self.args.rect, pixel_aspect)

    @property
    def _pixel_aspect(self) -> float:
        return getattr(self.dataset, "pixel_aspect", 1.0)

    @property
    def _in_loop(self) -> bool:
        """Arrays that are tracked one by one are a video too, for as long as their tracker persists."""
        return self.args.mode == "track" and self.source_type.from_img

    def _with_backgrounds(self, images: list[np.ndarray]) -> list[Letterbox]:
        """For all sources but `FileLoader`. A live one has only earlier frames, and an array is a photo."""
        letterboxes = [self._fitted(image, self._pixel_aspect) for image in images]
        if not self.motion:
            return letterboxes
        scaled, look_ahead = [one.image for one in letterboxes], self.motion.look_ahead
        if look_ahead is not None and (self._in_loop or self.source_type.stream or self.source_type.screenshot):
            stacks = [self._estimator(place).push(image, None)[0][1] for place, image in enumerate(scaled)]
        elif look_ahead is not None and all(map(os.path.isfile, self.batch[0])):  # a list of files, all in one batch
            files = list(map(Path, self.batch[0]))
            by_file = dict(zip(files, scaled))
            stills = Stills(list(by_file), look_ahead)
            stacks = [stills.stacked(file, image, by_file.get) for file, image in zip(files, scaled)]
        else:
            stacks = list(map(stacked, scaled))
            if look_ahead is not None and len(scaled) == 1:
                self._loop_note.see(scaled[0])
        for letterbox, stack in zip(letterboxes, stacks):
            letterbox.image = stack
        return letterboxes

    def _estimator(self, place: int) -> Estimator[None]:
        video = self.trackers[0] if self._in_loop else place
        if video not in self._estimators:
            self._estimators[video] = Estimator(0, self.args.vid_stride if self.source_type.stream else 1)
        return self._estimators[video]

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

    def inference(self, im: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        self._frames += len(im)
        is_long = self.source_type.stream or max(self._frames, getattr(self.dataset, "length", 0)) >= WORTH_EXPORTING
        if self._may_export and is_long:
            self._may_export = False
            hand_to_onnx(self.model, self.args, len(im))
        return super().inference(im, *args, **kwargs)

    def postprocess(self, preds: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(getattr(self, "_feats", None), list):  # re-identification by levels needs each box's cell
            given, iou = self.args, kwargs.get("iou", self.args.iou)
            nms = Nms(
                given.conf, iou, self.info.suppress_parts, given.max_det, given.agnostic_nms, False, given.classes
            )
            preds = suppressed(preds, nms)
        return super().postprocess(preds, *args, **kwargs)

    def construct_results(self, preds: Any, img: torch.Tensor, orig_imgs: Any) -> list[Any]:
        """Ultralytics takes each image to fill the input, which a small one beside a large one does not."""
        if not self._letterboxes:
            return super().construct_results(preds, img, orig_imgs)
        results = []
        for rows, letterbox, image, path in zip(preds, self._letterboxes, orig_imgs, self.batch[0]):
            rows[:, :4] = rows.new_tensor(letterbox.to_frame(rows[:, :4].cpu().numpy()))
            results.append(self.construct_result(rows, img.new_empty((0, 0, *letterbox.frame)), image, path))
        return results

    def save_predicted_images(self, save_path: Path, frame: int | None = 0, i: int = 0) -> None:
        if isinstance(self.dataset, StreamLoader):
            self.dataset.save(save_path, self.plotted_img, i)
            return
        if self.dataset.mode != "image" and self.args.save:
            self.plotted_img: np.ndarray = self._saved.add(save_path, self.plotted_img, self._pixel_aspect)
        super().save_predicted_images(save_path, frame, i)
        if self.dataset.mode == "image":
            wait(self._saving or ())
            require_saved(save_path.with_suffix(".jpg"))
        elif self.args.save_frames:
            require_saved(self.save_dir / f"{save_path.stem}_frames" / f"{save_path.stem}_{frame}.jpg")

    def predict_cli(self, source: Any = None, model: Any = None, cfg: Any = None) -> None:
        """The command fails after it has done all it can. A Python caller keeps its results, and is warned."""
        self._is_command = True
        with memory_reused():
            super().predict_cli(source, model, cfg)
        problems = getattr(self.dataset, "problems", None)
        if problems:
            more = f" ({len(problems) - 1} more, above)" if problems[1:] else ""
            raise UodError(f"{problems[0]}{more}. All that could be read was processed.")
