"""The before-and-after sheet."""

from __future__ import annotations

from typing import Sequence

import cv2
import numpy as np

from uod_plugin.restore.arrays import resized

TILE = 480
GAP = 8
HEADING = 32


def before_and_after(pairs: Sequence[tuple[np.ndarray, np.ndarray]], caption: str) -> np.ndarray:
    """One BGR image with a row for each pair. `caption` heads the second column."""
    rows = [np.full((HEADING, 2 * TILE + 3 * GAP, 3), 255, np.uint8)]
    for column, text in enumerate(("before", caption)):
        place = (GAP + column * (TILE + GAP), HEADING - 10)
        cv2.putText(rows[0], text, place, cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0), 1, cv2.LINE_AA)
    for pair in pairs:
        tiles = [resized(image, TILE, cv2.INTER_AREA) for image in pair]
        height, width = tiles[0].shape[:2]
        rows.append(np.full((height + GAP, *rows[0].shape[1:]), 255, np.uint8))
        for column, tile in enumerate(tiles):
            left = GAP + column * (TILE + GAP)
            rows[-1][:height, left : left + width] = tile
    return np.vstack(rows)
