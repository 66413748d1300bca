"""Once a process uses one of our models or options, it sends nothing, installs nothing and fetches no font.

This lasts for the process and not for one call, because Ultralytics draws its plots in threads that outlive the call.
"""

from __future__ import annotations

import functools
import sys
from pathlib import Path
from typing import Any, Callable

from uod_plugin.integration.seams import require_seams, wrap


@functools.lru_cache(maxsize=None)
def go_private() -> None:
    require_seams()
    from ultralytics.utils import checks, events, plots
    from ultralytics.utils.callbacks import platform

    from uod_plugin.infer.backends import silence_runtimes

    silence_runtimes()
    events.events.enabled = False
    checks.AUTOINSTALL = False
    wrap(checks, "is_online", lambda _stock: False)  # training would ask PyPI for a newer version
    wrap(plots, "check_font", _local_font)
    wrap(platform, "_upload_file", _all_but_images)
    if "sentry_sdk" in sys.modules and Path(sys.argv[0]).name == "yolo":
        sys.modules["sentry_sdk"].init(dsn="")  # `yolo` has set up crash reports to Ultralytics


def _all_but_images(stock: Callable[..., Any], *args: Any, visual: bool = False, **kwargs: Any) -> Any:
    """With an API key, Ultralytics' logger would upload training images beside the metrics and the weights."""
    return None if visual else stock(*args, **kwargs)


def _local_font(_stock: Callable[..., Path], font: str = "Arial.ttf") -> Path:
    from matplotlib import get_data_path
    from ultralytics.utils import USER_CONFIG_DIR

    present = (path for path in (Path(font), USER_CONFIG_DIR / Path(font).name) if path.is_file())
    return next(present, Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"))
