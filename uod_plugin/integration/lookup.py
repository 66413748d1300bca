"""Finds the files that ship with the package from any folder, by a bare name or, for YAMLs, as `cfg/KIND/NAME`."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any, Callable

from uod_plugin.integration.seams import wrap

_PACKAGE = Path(__file__).resolve().parents[1]
CFG = _PACKAGE / "cfg" if (_PACKAGE / "cfg").is_dir() else _PACKAGE.parent / "cfg"  # a wheel, or a checkout
WEIGHTS = _PACKAGE / "weights"
DEMO = "uod-demo.yaml"


def patch(checks: Any) -> None:
    wrap(checks, "check_file", _check_file)


def _check_file(stock: Callable[..., Any], file: Any, *args: Any, **kwargs: Any) -> Any:
    if isinstance(file, (str, Path)) and str(file).endswith(".yaml") and not os.path.exists(file):
        file = packaged(Path(file)) or file
    return stock(file, *args, **kwargs)


def located(weights: str | Path) -> Path:
    """A checkpoint's file: the local one, or else the one of that name which ships with the package."""
    path = Path(weights)
    return WEIGHTS / path if not os.path.exists(path) and _ships(str(path)) else path


def _ships(name: str) -> bool:
    return name in (file.name for file in WEIGHTS.glob("*.pt"))


def packaged(name: Path) -> Path | None:
    """The YAML or checkpoint of that name which ships with the package."""
    if _ships(str(name)):
        return WEIGHTS / name
    if str(name) == DEMO:
        from ultralytics.utils import USER_CONFIG_DIR

        from uod_plugin.data.demo import demo_dataset

        return demo_dataset(USER_CONFIG_DIR / "uod")
    return next((file for file in CFG.glob("*/*.yaml") if name.parts in (file.parts[-1:], file.parts[-3:])), None)


def model_yaml(name: Path) -> Path | None:
    """The local or packaged file behind a model's name, which may carry a scale: `reef8s.yaml` for `reef8.yaml`."""
    for candidate in (name, name.with_name(re.sub(r"(?<=\d)[nslmx]", "", name.name, count=1))):
        found = candidate if os.path.isfile(candidate) else packaged(candidate)
        if found:
            return found
    return None
