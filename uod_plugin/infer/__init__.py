"""From frames to detections, tracks and counts, with NumPy and OpenCV alone.

`uod jetson` copies this package to boards that have Python 3.6 and neither PyTorch nor Ultralytics. So its imports are
relative, and it does without dataclasses and postponed annotations.
"""

from .backends import Backend, open_backend
from .counting import Counts, MaxN
from .crossing import Line
from .detections import Detections
from .detector import Detector, TimedImage
from .info import ModelInfo
from .tracking import Tracker
from .voting import ClassVote

__all__ = [
    "Backend",
    "ClassVote",
    "Counts",
    "Detections",
    "Detector",
    "Line",
    "MaxN",
    "ModelInfo",
    "TimedImage",
    "Tracker",
    "open_backend",
]
