"""Underwater object detection for Ultralytics. Python imports this file at every start, so it imports nothing."""

__version__ = "0.1.0"
