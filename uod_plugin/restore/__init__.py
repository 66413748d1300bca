"""Underwater image restoration after RIRD-YOLOv3: arrays in, arrays out."""

from uod_plugin.restore.metrics import uciqe, uiqm
from uod_plugin.restore.parsing import parse_restoration
from uod_plugin.restore.quality import is_usable, quality_index
from uod_plugin.restore.restoration import Restoration
from uod_plugin.restore.tuning import search

__all__ = ["Restoration", "is_usable", "parse_restoration", "quality_index", "search", "uciqe", "uiqm"]
