"""The training set for `crop=`, `mix=` and `motion=True`: our augmentation in the place of Ultralytics' own."""

from __future__ import annotations

import math
import random
from dataclasses import replace
from pathlib import Path
from typing import Any, Sequence

import cv2
import numpy as np
from torch.utils.data import get_worker_info
from ultralytics.utils import LOGGER
from ultralytics.utils.ops import xywhn2xyxy

from uod_plugin.augment.backgrounds import random_background
from uod_plugin.augment.cropping import TILE, Geometry, cropped, packed
from uod_plugin.augment.cutouts import Cutout, cut_along, cut_out
from uod_plugin.augment.scene import IGNORED, Scene
from uod_plugin.augment.variation import varied
from uod_plugin.common.errors import UodError
from uod_plugin.common.images import read_image
from uod_plugin.data.clips import clips_of
from uod_plugin.data.yolo_labels import LabelFinder, read_outlines
from uod_plugin.models.motion import has_a_fixed_view
from uod_plugin.motion.background import LOOK_AHEAD, STEP, Sample, estimate, window
from uod_plugin.motion.stills import SHORTEST_CLIP
from uod_plugin.train.dataset import UodDataset
from uod_plugin.train.mix import Source, labels_of
from uod_plugin.train.mosaics import as_sample, collated

SAMPLE_BYTES = 2 << 30  # of backgrounds' samples in memory; a larger dataset has them further apart
CACHE_BYTES = 6 << 30  # of full-size images, with `cache=True`, in all of a loader's workers together
MOST_CUTOUTS = 2000  # from clips, and as many from outlines
BY_CLIP = 0.5  # of crops come from a clip drawn at random, so that short clips are not drowned by long ones


class CropDataset(UodDataset):
    """`crop` is a sample's side as a share of `imgsz`, and `water` the share of crops that get a colour cast."""

    def __init__(
        self, *, crop: float, water: float, motion: bool, min_imgsz: int | None, mix: Sequence[Source], **kwargs: Any
    ) -> None:
        self.water, self.motion, self.mix = water, motion, mix
        self.cache_bytes = CACHE_BYTES if kwargs.pop("cache") in (True, "ram") else 0
        self.side = max(round(crop * kwargs["imgsz"] / kwargs["stride"]), 2) * kwargs["stride"]
        super().__init__(**kwargs)
        self.min_imgsz = min(min_imgsz or self.imgsz, self.imgsz)
        self.sources = [self._source(number) for number in range(max(len(mix), 1))]
        self.clips = [clip for clips, _ in self.sources for clip in clips]
        self.places = {index: (n, place) for n, clip in enumerate(self.clips) for place, index in enumerate(clip)}
        long_clips = [[Path(self.im_files[i]) for i in clip] for clip in self.clips if len(clip) >= SHORTEST_CLIP]
        # Without a fixed view, a moving camera's frames get made-up backgrounds too, or the model would see none.
        self.has_fixed_view = motion and has_a_fixed_view(long_clips, self.imgsz)
        if motion:
            filmed = sum(map(len, long_clips)) * self.has_fixed_view
            LOGGER.info(f"{self.prefix}{filmed:,} of {self.ni:,} images lie in clips that can give a background")
        sampled = [index for clip in self.clips if len(clip) > STEP for index in clip]
        pixels = sum(math.prod(self.labels[index]["shape"]) * min(self._zoom(index), 1) ** 2 for index in sampled)
        self.step = max(STEP, math.ceil(3.5 * pixels / SAMPLE_BYTES))
        self.images_changed()

    def images_changed(self) -> None:
        """Take the pixels that are kept in memory. Called again once `load_image` restores."""
        self.cached: dict[int, np.ndarray] = {}
        self.cache_room = self.cache_bytes
        self.samples = [self._samples(clip) for clip in self.clips]
        self.cutouts = self._cut_from_clips() + self._cut_along_outlines() if self.hyp.copy_paste else []
        if self.cutouts:
            LOGGER.info(f"{self.prefix}{sum(map(len, self.cutouts))} animals to paste")

    def get_img_files(self, img_path: str | list[str]) -> list[str]:
        return [] if self.mix else super().get_img_files(img_path)

    def get_labels(self) -> list[dict[str, Any]]:
        if not self.mix:
            return super().get_labels()
        parts = (labels_of(source, self.fraction, self.prefix) for source in self.mix)
        labels = [{**label, "source": number} for number, part in enumerate(parts) for label in part]
        if not any(len(label["cls"]) for label in labels):
            raise UodError("mix=: none of the datasets has a box of the run's classes")
        self.shapes = {label["im_file"]: label["shape"] for label in labels}
        self.im_files = [label["im_file"] for label in labels]
        return labels

    def build_transforms(self, hyp: Any) -> None:
        self.hyp = hyp

    def __len__(self) -> int:
        """An epoch has about as many crops as there are images, and a large sample holds several."""
        return math.ceil(len(self.labels) * min(TILE / self.side, 1) ** 2)

    def __getitem__(self, index: int) -> dict[str, Any]:
        in_turn = [index] if not self.mix and len(self) == len(self.labels) else []
        drawn: list[int] = []

        def crop_for(room: tuple[int, int]) -> Scene:
            drawn.append(self._draw(in_turn.pop() if in_turn else None))
            return self._crop(drawn[-1], room)

        mosaic = packed(self.side, crop_for, motion=self.motion)
        return {"im_file": self.im_files[drawn[0]], **as_sample(mosaic)}

    collate_fn = staticmethod(collated)

    def _draw(self, in_turn: int | None) -> int:
        [(clips, images)] = random.choices(self.sources, [source.weight for source in self.mix] or None)
        if len(clips) < len(images) and random.random() < BY_CLIP:
            return random.choice(random.choice(clips))
        return random.choice(images) if in_turn is None else in_turn

    def _crop(self, index: int, room: tuple[int, int]) -> Scene:
        scene, hyp = self._scene(index), self.hyp
        is_filmed = self.has_fixed_view and self._clip_length(index) >= SHORTEST_CLIP
        if self.motion and is_filmed:
            scene = replace(scene, background=self._background(index, scene.frame))
        zoom = self._zoom(index) * max(self.labels[index]["shape"]) / max(scene.frame.shape[:2])
        scene = cropped(scene, room, zoom, Geometry(float(np.max(hyp.scale)), hyp.degrees, hyp.fliplr, hyp.flipud))
        as_video, disguise = self.motion and not is_filmed, self.single_cls or self.data["nc"] == 1
        return varied(
            scene, self.cutouts, pasting=hyp.copy_paste, water=self.water, as_video=as_video, disguise=disguise
        )

    def _zoom(self, index: int) -> float:
        """The scale at which prediction sees an image."""
        side = max(self.labels[index]["shape"])
        return min(max(side, self.min_imgsz), self.imgsz) / side

    def _frame(self, index: int) -> np.ndarray:
        """At full size; but a clip's frames no larger than in prediction, so that their samples fit in memory."""
        if index in self.cached:
            return self.cached[index]
        if self.restoration:  # it is defined at the network's scale
            frame = self.load_image(index)[0]
        else:
            frame, zoom = read_image(Path(self.im_files[index])), self._zoom(index)
            if zoom < 1 and self._clip_length(index) > STEP and (self.motion or self.hyp.copy_paste):
                frame = cv2.resize(frame, None, fx=zoom, fy=zoom)
        cost = frame.nbytes * getattr(get_worker_info(), "num_workers", 1)  # each fills a cache of its own
        if cost < self.cache_room:
            self.cached[index] = frame
            self.cache_room -= cost
        return frame

    def _clip_length(self, index: int) -> int:
        return len(self.clips[self.places[index][0]])

    def _scene(self, index: int) -> Scene:
        frame, label = self._frame(index), self.labels[index]
        ignored = label.get("ignored", np.zeros((0, 4)))
        xyxy = xywhn2xyxy(np.vstack([label["bboxes"], ignored]), *frame.shape[1::-1])
        classes = np.append(label["cls"], np.full(len(ignored), IGNORED))
        return Scene(frame, None, xyxy, classes, self.mix[label["source"]].negatives if self.mix else 1)

    def _source(self, source: int) -> tuple[list[list[int]], list[int]]:
        """One dataset's clips and its images, as indices."""
        labels = enumerate(self.labels)
        index_of = {Path(label["im_file"]): index for index, label in labels if label.get("source", 0) == source}
        clips = [[index_of[image] for image in clip] for clip in clips_of(list(index_of)).values()]
        return clips, list(index_of.values())

    def _background(self, index: int, frame: np.ndarray) -> np.ndarray | None:
        clip, place = self.places[index]
        samples, anchor = self.samples[clip], place // self.step
        if not samples:  # too short for a large dataset's step, so quick to read
            samples, anchor = [Sample(self._frame(other)) for other in self.clips[clip][::STEP]], place // STEP
        background = random_background(samples, anchor)
        return background if Sample(frame).same_view(samples[anchor]) else None  # a cut may lie between the two

    def _samples(self, clip: list[int]) -> list[Sample]:
        if len(clip) <= self.step or not (self.motion or self.hyp.copy_paste):
            return []
        return [Sample(self._frame(index)) for index in clip[:: self.step]]

    def _cut_from_clips(self) -> list[list[Cutout]]:
        by_clip, apart = [], math.ceil(sum(map(len, self.samples)) / MOST_CUTOUTS) or 1
        for clip, samples in zip(self.clips, self.samples):
            found: list[Cutout] = []
            for anchor in range(0, len(samples), apart):
                scene = self._scene(clip[anchor * self.step])
                if len(scene.xyxy):
                    chosen = [samples[index] for index in window(anchor, len(samples), LOOK_AHEAD // STEP)]
                    found += cut_out(replace(scene, background=estimate(chosen, samples[anchor])))
            by_clip.append(found)
        return list(filter(None, by_clip))

    def _cut_along_outlines(self) -> list[list[Cutout]]:
        find, by_image, count = LabelFinder(), [], 0
        for index in np.random.default_rng(0).permutation(len(self.labels)):
            label = self.labels[index]
            data = self.mix[label["source"]].dataset if self.mix else None
            posed = data.has_keypoints if data else self.data.get("has_keypoints")
            file = find(Path(label["im_file"])) if len(label["cls"]) and not posed else None
            outlines = read_outlines(file) if file else []
            if outlines:
                by_image.append(list(cut_along(self._scene(index), outlines)))
                count += len(by_image[-1])
            if count >= MOST_CUTOUTS:
                break
        return list(filter(None, by_image))
