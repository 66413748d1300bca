"""The images of the self-test."""

from __future__ import annotations

from itertools import islice
from pathlib import Path

import numpy as np

from uod_plugin.common.images import Shape, fitted
from uod_plugin.data.demo import draw_scene
from uod_plugin.deploy.runner.video_file import VideoFile
from uod_plugin.infer.letterbox import resized, shown_shape

DRAWN, FILMED, FRAMES_APART = 3, 3, 15


def filmed(source: Path) -> list[np.ndarray]:
    """A few frames from the start of a video, or a photo, in their true shape."""
    frames = islice(VideoFile(source), 0, FILMED * FRAMES_APART, FRAMES_APART)
    return [resized(frame.image, shown_shape(frame.image.shape, frame.pixel_aspect)) for frame in frames]


def sample_images(frames: list[np.ndarray], shape: Shape) -> dict[str, np.ndarray]:
    """By file name, and already at the network's scale, so that the board's own resizing plays no part.

    Black and white are there because FP16 fails on them first.
    """
    rng = np.random.default_rng(0)
    images = {f"filmed-{index}.png": resized(frame, fitted(frame.shape, shape)) for index, frame in enumerate(frames)}
    images.update(
        {f"drawn-{index}.png": draw_scene(rng, max(shape))[0][: shape[0], : shape[1]] for index in range(DRAWN)}
    )
    images["black.png"], images["white.png"] = (np.full((*shape, 3), level, np.uint8) for level in (0, 255))
    return images
