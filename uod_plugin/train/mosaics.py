"""Mosaics of crops as the samples and batches that a network and its loss take."""

from __future__ import annotations

from typing import Any

import torch
from ultralytics.data.dataset import YOLODataset
from ultralytics.utils.ops import xyxy2xywhn

from uod_plugin.augment.cropping import Mosaic


def as_sample(mosaic: Mosaic) -> dict[str, Any]:
    side = len(mosaic.image)
    return {
        "img": torch.from_numpy(mosaic.image).permute(2, 0, 1),
        "cls": torch.from_numpy(mosaic.classes).float().view(-1, 1),
        "bboxes": torch.from_numpy(xyxy2xywhn(mosaic.xyxy, side, side)).float(),
        "batch_idx": torch.zeros(len(mosaic.classes)),
        "negatives": torch.from_numpy(mosaic.negatives),
    }


def collated(samples: list[dict[str, Any]]) -> dict[str, Any]:
    """The images stay channels-last in memory, as they were drawn, which saves transposing them."""
    batch = YOLODataset.collate_fn([{**sample, "img": sample["img"].permute(1, 2, 0)} for sample in samples])
    return {**batch, "img": batch["img"].permute(0, 3, 1, 2)}
