"""Non-maximum suppression that finishes its batch."""

from __future__ import annotations

import math
from typing import Any, Callable, ContextManager

from ultralytics.utils import nms

from uod_plugin.integration.seams import diverted


def no_time_limit() -> ContextManager[None]:
    """On a busy machine Ultralytics would give up, and leave the rest of the batch without boxes."""
    return diverted(nms, "non_max_suppression", _unhurried)


def _unhurried(stock: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    return stock(*args, **{**kwargs, "max_time_img": math.inf})
