"""A video's frames for Ultralytics' predictor, which wants each full image beside the network's input."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any, Callable, Iterator

import numpy as np

from uod_plugin.infer.letterbox import Letterbox
from uod_plugin.motion.background import Estimator
from uod_plugin.video import Frame, VideoReader

MOST_HELD_BYTES = 512 << 20  # of frames that wait for their background; larger ones are decoded a second time

Fit = Callable[[np.ndarray, float], Letterbox]  # from an image and its pixel aspect


def frames_with_inputs(
    video: VideoReader, stride: int, look_ahead: int | None, fit: Fit, blank: bool
) -> Iterator[tuple[tuple[int, float], np.ndarray, Letterbox | None]]:
    """Each frame's number and time, its image, and with `look_ahead` a motion model's input.

    Where nothing will look at the images, `blank` saves holding them while the background is estimated.
    """
    frames = (frame for frame in video if not frame.index % stride)
    if look_ahead is None:
        yield from (((frame.index, frame.time_s), frame.image, None) for frame in frames)
        return

    def scaled(frame: Frame) -> tuple[np.ndarray, Any]:
        # A frame that waits is converted again afterwards: its BGR pixels would take twice the memory.
        letterbox = fit(frame.to_image() if look_ahead else frame.image, frame.pixel_aspect)
        is_held = not blank and frame.nbytes * (look_ahead // stride) <= MOST_HELD_BYTES
        return letterbox.image, (frame.index, frame.time_s, frame if is_held else None, letterbox)

    with ExitStack() as readers:
        behind = None
        for (index, time_s, held, letterbox), stack in Estimator[Any](look_ahead, stride).run(map(scaled, frames)):
            if not (held or blank):
                behind = behind or readers.enter_context(VideoReader(video.path, threads=2))  # each holds a frame
                held = next(frame for frame in behind if frame.index >= index)
            letterbox.image = stack
            image = held.image if held else np.broadcast_to(np.uint8(0), (*letterbox.frame, 3))
            yield (index, time_s), image, letterbox
