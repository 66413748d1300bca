"""Which restoration a run uses, and its record in the model's YAML dict."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

from ultralytics.nn.tasks import DetectionModel

from uod_plugin.common.errors import UodError
from uod_plugin.integration.options import is_auto
from uod_plugin.integration.ownership import FORMAT, FORMAT_KEY
from uod_plugin.models.info import info_of
from uod_plugin.nn import RestoringModel
from uod_plugin.restore import Restoration, parse_restoration


def requested(options: Mapping[str, Any], model: Any) -> Any:
    """What the caller must apply for `model`, a network or an export's path: the option, or else the record."""
    if not isinstance(model, (str, Path)):
        return options.get("restore", getattr(model, "yaml", {}).get("restore"))
    if "restore" in options and info_of(model).restore:
        raise UodError(f"{model}: restores inside its graph, so restore= cannot change it; export the checkpoint again")
    return options.get("restore")


def fixed(value: Any, size: int) -> Restoration | None:
    """The restoration for a long side of `size`, in the modes that cannot search."""
    if is_auto(value):
        raise UodError("restore=auto searches in train, predict and track only; give a method or its parameters")
    return parse_restoration(value, size)


def record(model: DetectionModel, restoration: Restoration | None) -> None:
    """Make `restoration` part of `model`. Without one, a stock network stays loadable where we are not installed."""
    if type(model) not in (DetectionModel, RestoringModel):
        if restoration:
            raise UodError(f"restore= cannot be recorded in a {type(model).__name__}")
        return
    model.yaml = {key: value for key, value in model.yaml.items() if key != "restore"}
    model.yaml[FORMAT_KEY] = FORMAT
    if restoration:
        model.yaml["restore"] = restoration.to_dict()
    model.__class__ = RestoringModel if restoration else DetectionModel


def mark_input(model: Any, *, restored: bool) -> None:
    """Tell each network in `model` whether its input is restored already."""
    for module in getattr(model, "modules", tuple)():
        if isinstance(module, RestoringModel):
            module.input_is_restored = restored
