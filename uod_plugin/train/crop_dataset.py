"""The training set for `crop=` and `motion=True`: our augmentation in the place of Ultralytics' mosaics."""

from __future__ import annotations

import math
import random
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from ultralytics.utils import LOGGER
from ultralytics.utils.ops import xywhn2xyxy, xyxy2xywhn

from uod_plugin.augment.backgrounds import random_background
from uod_plugin.augment.debris import with_debris
from uod_plugin.augment.pasting import Cutout, cut_out, with_pasted
from uod_plugin.augment.scene import Scene, cropped, kept_still
from uod_plugin.augment.water import in_other_water
from uod_plugin.data.clips import clips_of
from uod_plugin.motion.background import LOOK_AHEAD, STEP, Sample, estimate, stacked, window
from uod_plugin.train.dataset import UodDataset

SAMPLE_BYTES = 2 << 30  # of backgrounds' samples in memory; a larger dataset has them further apart
MOST_CUTOUTS = 2000
BY_CLIP = 0.5  # of samples come from a clip drawn at random, so that short clips are not drowned by long ones
KEPT_STILL = 0.02


class CropDataset(UodDataset):
    """`crop` is a sample's side as a share of `imgsz`, and `water` the share of samples that get other water."""

    def __init__(self, *, crop: float, water: float, motion: bool, **kwargs: Any) -> None:
        self.water, self.motion = water, motion
        super().__init__(**kwargs)
        self.side = max(round(crop * self.imgsz / self.stride), 2) * self.stride
        index_of = {Path(file): index for index, file in enumerate(self.im_files)}
        self.clips = [[index_of[image] for image in clip] for clip in clips_of(list(index_of)).values()]
        self.places = {index: (n, place) for n, clip in enumerate(self.clips) for place, index in enumerate(clip)}
        filmed = sum(len(clip) for clip in self.clips if len(clip) > STEP)
        self.step = max(STEP, math.ceil(filmed * 2 * self.imgsz**2 / SAMPLE_BYTES))
        self.samples = [self._samples(clip) for clip in self.clips]
        self.cutouts = self._cutouts() if self.hyp.copy_paste else []
        if self.cutouts:
            LOGGER.info(f"{self.prefix}{sum(map(len, self.cutouts))} animals of {len(self.cutouts)} clips to paste")

    def build_transforms(self, hyp: Any) -> None:
        self.hyp = hyp

    def __getitem__(self, index: int) -> dict[str, Any]:
        if len(self.clips) < len(self) and random.random() < BY_CLIP:
            index = random.choice(random.choice(self.clips))
        scene, hyp = self._scene(index), self.hyp
        if self.motion:
            scene = replace(scene, background=self._background(index, scene.frame))
        scene = cropped(scene, self.side, float(np.max(hyp.scale)), hyp.degrees, hyp.fliplr, hyp.flipud)
        if random.random() < KEPT_STILL:
            scene = kept_still(scene)
        if self.cutouts and random.random() < hyp.copy_paste:
            scene = with_debris(scene)
        if self.cutouts and random.random() < hyp.copy_paste:
            scene = with_pasted(scene, self.cutouts, disguise=self.single_cls or self.data["nc"] == 1)
        if random.random() < self.water:
            scene = in_other_water(scene)
        image = stacked(scene.frame, scene.background) if self.motion else cv2.cvtColor(scene.frame, cv2.COLOR_BGR2RGB)
        return {
            "im_file": self.im_files[index],
            "img": torch.from_numpy(image).permute(2, 0, 1),
            "cls": torch.from_numpy(scene.classes).float().view(-1, 1),
            "bboxes": torch.from_numpy(xyxy2xywhn(scene.xyxy, self.side, self.side)).float(),
            "batch_idx": torch.zeros(len(scene.classes)),
        }

    def _scene(self, index: int) -> Scene:
        frame, label = self.load_image(index)[0], self.labels[index]
        return Scene(frame, None, xywhn2xyxy(label["bboxes"], *frame.shape[1::-1]), label["cls"].ravel())

    def _background(self, index: int, frame: np.ndarray) -> np.ndarray | None:
        clip, place = self.places[index]
        if len(self.clips[clip]) <= STEP:
            return None
        samples, anchor = self.samples[clip], place // self.step
        if not samples:  # too short for a large dataset's step, so quick to read
            samples, anchor = [Sample(self.load_image(other)[0]) for other in self.clips[clip][::STEP]], place // STEP
        background = random_background(samples, anchor)
        return background if Sample(frame).same_view(samples[anchor]) else None  # a cut may lie between the two

    def _samples(self, clip: list[int]) -> list[Sample]:
        if len(clip) <= self.step or not (self.motion or self.hyp.copy_paste):
            return []
        return [Sample(self.load_image(index)[0]) for index in clip[:: self.step]]

    def _cutouts(self) -> list[list[Cutout]]:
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
