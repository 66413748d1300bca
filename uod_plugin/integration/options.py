"""Our own `key=value` options. They are taken out of the arguments before Ultralytics checks the rest."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Mapping

from uod_plugin.common.errors import UodError

DEFAULTS: Mapping[str, Any] = {
    "label_smoothing": 0.0,
    "restore": None,
    "lr_steps": None,
    "lr_gamma": 0.2,
    "backbone_lr": 1.0,
    "averaging": 0.0,
    "contrast_stretch": 0.0,
    "motion": False,
    "look_ahead": None,
    "crop": 0.0,
    "water": 0.0,
    "mix": None,
    "min_imgsz": None,
}


def take_options(arguments: dict[str, Any]) -> dict[str, Any]:
    """Remove our options from `arguments`, and return them. As in Ultralytics, None means not given."""
    taken = {name: arguments.pop(name) for name in DEFAULTS if name in arguments}
    if isinstance(taken.get("mix"), (str, os.PathLike)):  # a run may be resumed from another folder
        taken["mix"] = os.path.abspath(os.path.expanduser(taken["mix"]))
    return {name: value for name, value in taken.items() if value is not None}


def check_options(options: Mapping[str, Any]) -> None:
    """Check the values of any of our options in `options`."""
    for name in ("label_smoothing", "lr_gamma", "backbone_lr", "averaging", "contrast_stretch", "crop", "water"):
        value = options.get(name, 0)
        if isinstance(value, bool) or not isinstance(value, (int, float)) or not 0 <= value <= 1:
            raise UodError(f"{name}={value!r}: must be a number from 0 to 1")
    if options.get("label_smoothing") == 1:
        raise UodError("label_smoothing=1 would erase the classes: use a value below 1, such as 0.05")
    steps = options.get("lr_steps")
    if steps is not None and not (isinstance(steps, (list, tuple)) and all(type(s) is int and s > 0 for s in steps)):
        raise UodError(f"lr_steps={steps!r}: must be a list of epochs, such as [30,60,90]")
    smallest = options.get("min_imgsz", 32)
    if type(smallest) is not int or smallest < 32:
        raise UodError(f"min_imgsz={smallest!r}: must be a number of pixels, 32 or more")
    if not isinstance(options.get("mix", ""), str):
        raise UodError(f"mix={options['mix']!r}: must be the path of a YAML file that lists datasets")
    restores(options.get("restore"))
    if not isinstance(options.get("motion", False), bool):
        raise UodError(f"motion={options['motion']!r}: must be True or False")
    if "look_ahead" in options:
        from uod_plugin.motion.background import MAX_LOOK_AHEAD

        frames = options["look_ahead"]
        if type(frames) is not int or not 0 <= frames <= MAX_LOOK_AHEAD:
            raise UodError(f"look_ahead={frames!r}: must be a number of frames from 0 (live) to {MAX_LOOK_AHEAD}")


def restores(value: object) -> bool:
    """Whether a value of `restore` is anything but off. A wrong one is an error."""
    if value is None or is_auto(value):
        return value is not None
    from uod_plugin.restore import parse_restoration

    return parse_restoration(value, 416) is not None


def is_auto(restore: object) -> bool:
    return isinstance(restore, str) and restore.strip().lower() == "auto"


def is_muon(optimizer: object) -> bool:
    return str(optimizer).lower() == "muon"


def load_arguments(file: str | Path) -> dict[str, Any]:
    """The arguments in a recipe or any other `cfg=` file, less those that the model decides."""
    from ultralytics.utils import YAML
    from ultralytics.utils.checks import check_yaml

    return {name: value for name, value in YAML.load(check_yaml(file)).items() if name not in ("cfg", "model", "task")}
