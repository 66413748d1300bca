"""A hardware decoder, where PyAV offers one and it gives the image that the software decoder gives."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from uod_plugin.common.errors import UodError
from uod_plugin.video.frame import Renderer
from uod_plugin.video.packets import open_video

DEVICES = ("videotoolbox", "cuda", "d3d11va", "vaapi")
LEAST_PIXELS = 1280 * 720  # below this, starting a device takes longer than it saves


def hardware_for(path: Path) -> Any:
    """The `hwaccel` with which to open an H.264 or HEVC file, or None. `UOD_HWACCEL=0` turns it off."""
    for accelerator in _offered() if os.environ.get("UOD_HWACCEL") != "0" else ():
        try:
            (stamp, image), (wanted_stamp, wanted) = _first_frame(path, accelerator), _first_frame(path, None)
        except (UodError, av.FFmpegError, RuntimeError, StopIteration):  # no such device, or not for this profile
            continue
        if (stamp, image.shape) == (wanted_stamp, wanted.shape) and cv2.absdiff(image, wanted).mean() < 2:
            return accelerator
    return None


def _offered() -> list[Any]:
    """What this build of PyAV was compiled for, whether or not the machine has it."""
    try:
        from av.codec.hwaccel import HWAccel, hwdevices_available
    except ImportError:  # before PyAV 14.1
        return []
    return [HWAccel(device, allow_software_fallback=False) for device in DEVICES if device in hwdevices_available()]


def _first_frame(path: Path, accelerator: Any) -> tuple[int | None, np.ndarray]:
    with open_video(path, accelerator) as container:
        decoded = next(container.decode(video=0))
        return decoded.pts, Renderer(decoded)(decoded, 0.25)
