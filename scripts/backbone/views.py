"""Mosaics with their boxes and the teacher's features. The teacher costs twice the student, so each is used often."""

from __future__ import annotations

import random
import shutil
from collections import deque
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
import yaml
from torch import nn
from ultralytics.cfg import get_cfg

from uod_plugin.augment.scene import Scene
from uod_plugin.augment.water import in_other_water
from uod_plugin.nn import TimmBackbone
from uod_plugin.train import cpu
from uod_plugin.train.crop_dataset import CropDataset
from uod_plugin.train.data_yaml import as_dict
from uod_plugin.train.mix import read_mix
from uod_plugin.train.mosaics import collated

TEACHER = "convnext_tiny.fb_in22k"
# Each set's images, its weight, and the weight of what its labels leave out. OzFish has no labels. Aquarium and OBSEA
# judge these weights, so neither they nor anything that has learnt from them may be used here.
SETS = {
    "deepfish/images/train": (1, 1),
    "kelp/images/train": (1, 0.7),
    "fish-photos/images/train": (4, 0.4),
    "schools/images/train": (3, 0.15),
    "ozfish/unlabelled": (2, 0),
}
SIDE, USES, KEPT = 320, 6, 1200
FIRST = 24  # mosaics, which also give the statistics of the teacher's channels


class Views:
    def __init__(self, data: Path, out: Path) -> None:
        self.mosaics = _mosaics(data, out)
        self.teacher = TimmBackbone(3, TEACHER, [1, 2, 3])
        self.teacher.load_pretrained()
        # A few of ConvNeXt's channels are a hundred times the others, and would be all that the student learns.
        self.norms = nn.ModuleList(nn.BatchNorm2d(width, affine=False, momentum=None) for width in self.teacher.widths)
        self.teacher.eval().to(memory_format=torch.channels_last)
        self.kept: deque[dict[str, Any]] = deque(maxlen=KEPT)
        self.owed = 0.0

    def batch(self, size: int) -> dict[str, Any]:
        if not self.kept:
            self._add(FIRST)
            self.norms.eval()
        self.owed += size / USES
        if self.owed >= 4:
            self._add(4)
            self.owed -= 4
        views = [_varied(view) for view in random.sample(list(self.kept), size)]
        levels = zip(*(view.pop("features") for view in views))
        batch = collated(views)
        features = [torch.stack(level).permute(0, 3, 1, 2) for level in levels]
        return {**batch, "img": batch["img"] / 255, "features": features}

    @torch.no_grad()
    def _add(self, count: int) -> None:
        views = [self.mosaics[0] for _ in range(count)]  # with several sets, each is drawn at random
        with torch.autocast("cpu", enabled=cpu.has_bfloat16()):
            levels = self.teacher(collated(views)["img"] / 255)
        levels = [
            norm(level.float()).clamp(-6, 6).half().permute(0, 2, 3, 1) for norm, level in zip(self.norms, levels)
        ]
        self.kept += ({**view, "features": features} for view, *features in zip(views, *levels))


def _varied(view: dict[str, Any]) -> dict[str, Any]:
    """Mirrored or in other water, at random. The teacher's features stay those of the clear image."""
    view = {**view, "batch_idx": torch.zeros(len(view["cls"]))}  # collating adds to it in place
    if random.random() < 0.5:
        frame = cv2.cvtColor(view["img"].permute(1, 2, 0).numpy(), cv2.COLOR_RGB2BGR)
        frame = in_other_water(Scene(frame, None, np.zeros((0, 4)), np.zeros(0))).frame
        view["img"] = torch.from_numpy(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)).permute(2, 0, 1)
    if random.random() < 0.5:
        view.update(
            img=view["img"].flip(2),
            negatives=view["negatives"].flip(1),
            features=[level.flip(1) for level in view["features"]],
            bboxes=view["bboxes"] * torch.tensor([-1, 1, 1, 1]) + torch.tensor([1, 0, 0, 0]),
        )
    return view


def _mosaics(data: Path, out: Path) -> CropDataset:
    entries = []
    for images, (weight, negatives) in SETS.items():
        file = out / f"{images.partition('/')[0]}.yaml"
        folder = data / images if negatives else _with_empty_labels(data / images, out / file.stem)
        file.write_text(yaml.safe_dump({"train": str(folder), "names": ["fish"]}))
        entries.append({"data": file.name, "weight": weight, "negatives": negatives})
    (out / "mix.yaml").write_text(yaml.safe_dump(entries))
    mix = read_mix(out / "mix.yaml", file)
    sizes = {"imgsz": 2 * SIDE, "crop": 0.5, "min_imgsz": 416, "stride": 32}
    hyp = get_cfg(overrides={"scale": 0.7, "degrees": 10.0})
    dataset = as_dict(mix[0].dataset)
    return CropDataset(img_path="", data=dataset, mix=mix, hyp=hyp, water=0, motion=False, cache=False, **sizes)


def _with_empty_labels(images: Path, copy: Path) -> Path:
    shutil.copytree(images, copy, copy_function=shutil.copyfile, dirs_exist_ok=True)
    for image in copy.glob("*.jpg"):
        image.with_suffix(".txt").touch()
    return copy
