"""Builds, loads and scores networks that have our layers or options."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any, Callable

from uod_plugin.common.errors import UodError
from uod_plugin.integration.lookup import located
from uod_plugin.integration.options import load_arguments, restores
from uod_plugin.integration.ownership import FORMAT, FORMAT_KEY, LAYERS, is_our_file, is_our_spec
from uod_plugin.integration.privacy import go_private
from uod_plugin.integration.seams import wrap


def patch(tasks: Any) -> None:
    wrap(tasks, "yaml_model_load", _yaml_model_load)
    wrap(tasks, "parse_model", _parse_model)
    wrap(tasks, "torch_safe_load", _torch_safe_load)
    wrap(getattr(tasks, "DetectionModel", None), "init_criterion", _init_criterion)
    wrap(getattr(tasks, "BaseModel", None), "load", _load)


def _yaml_model_load(stock: Callable[..., dict[str, Any]], path: Any) -> dict[str, Any]:
    """Put a recipe's values in place of its name, so that a checkpoint does not need the file."""
    spec = stock(path)
    if isinstance(spec.get("recipe"), str):
        beside = Path(path).parent / spec["recipe"]
        spec["recipe"] = load_arguments(beside if beside.is_file() else spec["recipe"])
    return spec


def _load(stock: Callable[..., None], model: Any, weights: Any, *args: Any, **kwargs: Any) -> None:
    """Weights that learnt on restored images bring their restoration, unless the model states its own."""
    stock(model, weights, *args, **kwargs)
    source = (weights.get("ema") or weights["model"]) if isinstance(weights, dict) else weights
    if "MotionModel" in (type(source).__name__, type(model).__name__):
        from uod_plugin.train.pretrained import load_first_filters

        load_first_filters(model, source.state_dict())
    if type(source).__name__ == "RestoringModel" and type(model).__name__ == "DetectionModel":
        from uod_plugin.models.restoration import record
        from uod_plugin.restore import Restoration

        if model.yaml.get("restore", source.yaml["restore"]) == source.yaml["restore"]:
            record(model, Restoration(**source.yaml["restore"]))


def _parse_model(stock: Callable[..., Any], d: dict[str, Any], ch: int, verbose: bool = True) -> Any:
    if not any(len(row) == 4 and row[2] in LAYERS for row in d["backbone"] + d["head"]):
        return stock(d, ch, verbose)
    from uod_plugin.integration.parser import parse

    return parse(stock, d, ch, verbose)


def _torch_safe_load(stock: Callable[..., Any], weight: Any, *args: Any, **kwargs: Any) -> Any:
    if not is_our_file(weight):
        return stock(weight, *args, **kwargs)
    go_private()
    _allow_our_layers()
    from uod_plugin.models.info import calibrate

    shipped = located(weight)
    checkpoint, file = stock(weight if shipped == Path(weight) else str(shipped), *args, **kwargs)
    spec = getattr(checkpoint.get("ema") or checkpoint.get("model"), "yaml", {})
    if spec.get(FORMAT_KEY, FORMAT) > FORMAT:
        raise UodError(f"{weight}: was written by a newer uod_plugin; upgrade it")
    for name in ("model", "ema"):
        calibrate(checkpoint.get(name), weight)
    return checkpoint, file if shipped == Path(weight) else weight  # so that exports do not go into the package


@functools.lru_cache(maxsize=None)
def _allow_our_layers() -> None:
    """In safe loading, as Ultralytics' own are: a checkpoint may fill one in, and may not call its constructor."""
    import torch
    from ultralytics.nn import tasks

    from uod_plugin import nn

    if tasks._SafeLoad.SUPPORTED:
        layers = (getattr(nn, name) for name in nn.__all__)
        torch.serialization.add_safe_globals([(tasks._Restore(c), f"{c.__module__}.{c.__name__}") for c in layers])


def _init_criterion(stock: Callable[..., Any], model: Any) -> Any:
    if not is_our_spec(model.yaml):
        return stock(model)
    from uod_plugin.loss.smoothing import SmoothedBCE
    from uod_plugin.nn import RestoringModel

    if restores(model.yaml.get("restore")) and not isinstance(model, RestoringModel):
        raise UodError("a model with restore: would train unrestored here; call callbacks.add_restoration(trainer)")
    head, smoothing = model.model[-1], model.yaml.get("label_smoothing", 0.0)
    if hasattr(head, "build_loss"):
        gains = dict(model.args)
        return head.build_loss(gains["box"], gains["cls"], smoothing, getattr(model, "class_weights", None))
    criterion = stock(model)
    if smoothing:
        for branch in (criterion.one2many, criterion.one2one) if hasattr(criterion, "one2one") else (criterion,):
            branch.bce = SmoothedBCE(smoothing)
    return criterion
