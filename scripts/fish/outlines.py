"""Outlines for labelled boxes, from SAM 2.1 (Ravi et al. 2024). They give cut-outs to paste, and tighter boxes."""

from __future__ import annotations

from pathlib import Path
from typing import Iterator

import cv2
import numpy as np
import torch
from training_sets import GOOD_OUTLINE, OUTLINES, PHOTO_SETS, corners_cell, labelled_fish

from uod_plugin.common.tables import write_csv

SAM = "facebook/sam2.1-hiera-tiny"
SIDE = 512  # half of SAM's own, which is five times as fast and enough for images of this size
SMALLEST = 0.08  # of an image's side, for a box that is worth cutting out
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Outliner:
    def __init__(self) -> None:
        from transformers import Sam2Config, Sam2Model

        config = Sam2Config.from_pretrained(SAM)
        config.prompt_encoder_config.image_size = SIDE
        config.vision_config.backbone_feature_sizes = [[SIDE // stride] * 2 for stride in (4, 8, 16)]
        self.model = Sam2Model.from_pretrained(SAM, config=config).eval()

    def __call__(self, image: np.ndarray, xyxy: np.ndarray) -> Iterator[tuple[float, np.ndarray]]:
        """For each box, SAM's estimate of its IoU and the outline's (n, 2) corners. Coordinates run from 0 to 1."""
        rgb = (cv2.resize(image, (SIDE, SIDE), interpolation=cv2.INTER_AREA)[..., ::-1] / 255 - MEAN) / STD
        with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16):
            found = self.model(
                pixel_values=torch.from_numpy(rgb).float().permute(2, 0, 1)[None],
                input_boxes=torch.from_numpy(xyxy * SIDE).float()[None],
                multimask_output=False,
            )
        for logits, score in zip(found.pred_masks[0, :, 0].float().numpy(), found.iou_scores.flatten().tolist()):
            mask = (cv2.resize(logits, (2 * SIDE, 2 * SIDE)) > 0).astype(np.uint8)
            shapes = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
            shape = max(shapes, key=cv2.contourArea, default=np.zeros((1, 1, 2), np.int32))
            whole = min(cv2.contourArea(shape) / max(mask.sum(), 1) / 0.9, 1)  # a mask in pieces is a poor one
            corners = cv2.approxPolyDP(shape, max(cv2.arcLength(shape, True) / 400, 1), True)[:, 0]
            yield score * whole, (corners + 0.5) / (2 * SIDE)


def write_outlines(data: Path) -> None:
    outliner, rows = Outliner(), []
    for name in PHOTO_SETS:
        for image, boxes in labelled_fish(data, name):
            sides = (boxes[:, 2:] - boxes[:, :2]).max(1)
            wanted = np.flatnonzero((sides >= SMALLEST) | (name == "schools"))
            if len(wanted):
                found = outliner(cv2.imread(str(image)), boxes[wanted])
                rows += [row_of(name, image.name, index, *outline) for index, outline in zip(wanted, found)]
    write_csv(OUTLINES, [("set", "image", "box", "score", "corners"), *rows])


def row_of(name: str, image: str, index: int, score: float, corners: np.ndarray) -> tuple[object, ...]:
    """Of a doubtful outline only the extent is kept."""
    kept = corners if score >= GOOD_OUTLINE else np.array([corners.min(0), corners.max(0)])
    return name, image, index, f"{score:.2f}", corners_cell(kept)
