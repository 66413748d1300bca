"""Shorter starts and ends of a process that loads PyTorch, whose objects Python's collector goes through in vain."""

from __future__ import annotations

import atexit
import gc
from contextlib import contextmanager
from typing import Iterator


@contextmanager
def collector_paused() -> Iterator[None]:
    """For a block that imports timm or torchvision, a third of whose time would go to the collector."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def exit_quickly() -> None:
    """For a command. The collector's last passes take up to a second, and free what the system frees anyway."""
    atexit.register(gc.freeze)
