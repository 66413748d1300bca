"""Draw the manual's picture: demo scenes, blurred and veiled as by water, and restored.

python benchmarks/restore_figure.py docs/images/restoration.jpg
"""

from __future__ import annotations

import sys

import cv2
import numpy as np

from uod_plugin.data.demo import draw_scene
from uod_plugin.restore import Restoration
from uod_plugin.restore.sheet import TILE, before_and_after

# The water's colour and the share of the scene's light that gets through it, in BGR.
WATERS = (((120, 150, 60), (0.4, 0.45, 0.3)), ((190, 120, 30), (0.5, 0.45, 0.3)))


def main(path: str) -> None:
    rng, restoration, pairs = np.random.default_rng(3), Restoration(size=TILE), []
    for water, through in WATERS:
        scene = cv2.GaussianBlur(draw_scene(rng, TILE)[0], (0, 0), 1)
        murky = (scene * through + water * (1 - np.array(through))).astype(np.uint8)
        pairs.append((murky, restoration(murky)))
    cv2.imwrite(path, before_and_after(pairs, str(restoration)), (cv2.IMWRITE_JPEG_QUALITY, 85))


if __name__ == "__main__":
    main(sys.argv[1])
