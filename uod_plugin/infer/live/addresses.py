"""What a source's name means."""

import os
import re
from typing import Tuple, Union

import cv2

from ...common.errors import UodError

# The hardware converter gives no three-channel format, so the CPU drops the fourth.
JETSON_TO_BGR = "nvvidconv ! video/x-raw,format=BGRx ! videoconvert ! video/x-raw,format=BGR"
_CSI = re.compile(r"csi:(\d+)(?::(\d+)x(\d+))?(?:@(\d+))?$")


def is_live(source: str) -> bool:
    if is_sdp(source):
        return True
    is_named_so = source.isdigit() or source.startswith(("csi:", "/dev/video")) or "://" in source or " ! " in source
    return is_named_so and not os.path.isfile(source)


def is_sdp(source: str) -> bool:
    return source.lower().endswith(".sdp") and "://" not in source and " ! " not in source


def has_gstreamer() -> bool:
    return bool(re.search(r"GStreamer:\s+YES", cv2.getBuildInformation()))


def capture_arguments(source: str) -> Tuple[Union[int, str], int]:
    """What `cv2.VideoCapture` takes for a live source."""
    if re.match(r"\s*(file://|filesrc\s)", source, re.IGNORECASE):
        raise UodError("a file as a URL or in a pipeline would lose frames; give its plain path")
    if source.isdigit() and len(source) > 3:
        raise UodError(f"{source}: is neither a file nor a camera's number")
    if source.startswith("csi:"):
        match = _CSI.match(source)
        if not match:
            raise UodError(f"{source}: a CSI camera is written csi:0, or with its mode, csi:0:1280x720@30")
        sensor, width, height, rate = match.groups()
        mode = (f",width={width},height={height}" if width else "") + (f",framerate={rate}/1" if rate else "")
        source = (
            f"nvarguscamerasrc sensor-id={sensor} ! video/x-raw(memory:NVMM),format=NV12{mode} ! {JETSON_TO_BGR} ! "
            "appsink drop=true max-buffers=1"
        )
    if " ! " in source:
        if not has_gstreamer():
            raise UodError("this OpenCV has no GStreamer; JetPack's own has, and one from pip hides it")
        return source, cv2.CAP_GSTREAMER
    if "://" in source:
        return source, cv2.CAP_FFMPEG
    return (int(source), cv2.CAP_ANY) if source.isdigit() else (source, cv2.CAP_V4L2)


def public_name(source: str) -> str:
    """For logs. Cameras take passwords in any part of a URL but its host, and in any property of a pipeline."""
    if " ! " in source:
        return source.split()[0]
    scheme, separator, rest = source.partition("://")
    return scheme + separator + re.split(r"[/?#]", rest.rpartition("@")[2])[0]
