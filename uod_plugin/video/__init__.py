"""Reading video with true times and an account of what was lost, and writing it with the same times."""

from uod_plugin.video.frame import Frame
from uod_plugin.video.reader import VIDEO_SUFFIXES, VideoReader, is_video
from uod_plugin.video.sampling import Sampling
from uod_plugin.video.timeline import Loss
from uod_plugin.video.writer import VideoWriter

__all__ = ["VIDEO_SUFFIXES", "Frame", "Loss", "Sampling", "VideoReader", "VideoWriter", "is_video"]
