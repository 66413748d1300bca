"""Shorter starts and ends of a process that loads PyTorch, whose objects Python's collector goes through in vain."""

from __future__ import annotations

import atexit
import gc
import os
import sys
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
    atexit.register(_leave_to_the_system)


def _leave_to_the_system() -> None:
    gc.freeze()
    if "triton" in sys.modules:  # PyTorch loads it, and it would list each of its objects that is left as a leak
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
