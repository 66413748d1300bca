"""Keeps Ultralytics from speaking, reporting or fetching in a step that a `uod` command takes for its own ends."""

from __future__ import annotations

import logging
from contextlib import contextmanager
from typing import Any, Iterator

from ultralytics.utils import LOGGER


def nothing(*_args: Any, **_kwargs: Any) -> Any:
    """Stands in for the steps that download, unpack or report."""


@contextmanager
def quiet(level: int = logging.ERROR) -> Iterator[None]:
    """Ultralytics logs nothing below `level`."""
    before = LOGGER.level
    LOGGER.setLevel(max(before, level))
    try:
        yield
    finally:
        LOGGER.setLevel(before)
