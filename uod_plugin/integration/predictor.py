"""Prediction and tracking for our models and options."""

from __future__ import annotations

from typing import Any, ClassVar

from ultralytics.models.yolo.detect import DetectionPredictor


class UodPredictor(DetectionPredictor):
    uod_options: ClassVar[dict[str, Any]] = {}
