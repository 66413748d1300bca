"""Cameras and streams, for the runner and for `yolo predict`.

H.264 and H.265 over RTP and RTSP are received here, and only decoded by a library. A board has no library that hands
over a stream's coded frames, which a recording needs, and FFmpeg's receiver holds each frame until the next one begins.
Every other source goes through OpenCV.
"""

from .addresses import is_live, public_name
from .frames import LiveFrame
from .recorder import Recorder
from .source import LiveSource

__all__ = ["LiveFrame", "LiveSource", "Recorder", "is_live", "public_name"]
