"""Ultralytics callbacks for your own training code."""

from __future__ import annotations

from typing import Any

from uod_plugin.common.errors import UodError
from uod_plugin.integration.options import restores
from uod_plugin.integration.privacy import go_private
from uod_plugin.train.restoring import RestorationCallback


def add_restoration(model_or_trainer: Any, restore: Any = "wiener") -> None:
    """Have a `YOLO` model or a detection trainer train on restored images, and record that in its checkpoints.

    `restore` takes the values of `restore=`. A second call replaces the first.
    """
    if not hasattr(model_or_trainer, "train") or not hasattr(model_or_trainer, "add_callback"):
        raise UodError(f"add_restoration takes a YOLO model or a trainer, not a {type(model_or_trainer).__name__}")
    restores(restore)  # a wrong value is refused now, not once the data are read
    go_private()
    RestorationCallback("off" if restore is None else restore).add_to(model_or_trainer)
