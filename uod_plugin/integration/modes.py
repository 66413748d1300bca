"""Wraps the modes of `ultralytics.YOLO`. A run that is ours goes to `runs`; any other is passed on untouched."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable

from uod_plugin.common.errors import UodError
from uod_plugin.integration.options import DEFAULTS, check_options, is_muon, load_arguments, restores
from uod_plugin.integration.ownership import FORMAT, FORMAT_KEY, is_our_file, is_our_spec
from uod_plugin.integration.privacy import go_private
from uod_plugin.integration.seams import wrap


def patch(engine: Any) -> None:
    model = getattr(engine, "Model", None)
    wrap(model, "_new", _new)
    for mode in ("train", "tune", "val", "predict", "export"):
        wrap(model, mode, partial(_run, mode))
    wrap(model, "track", _track)
    wrap(model, "benchmark", _benchmark)


def _new(stock: Callable[..., None], yolo: Any, cfg: str, *args: Any, **kwargs: Any) -> None:
    if not is_our_file(cfg):
        return stock(yolo, cfg, *args, **kwargs)
    go_private()
    try:
        stock(yolo, cfg, *args, **kwargs)
        spec = yolo.model.yaml
        check_options(spec)
        if spec.get("motion"):
            from uod_plugin.models.motion import rebuild

            rebuild(yolo)
        if spec.get("recipe"):
            size = spec["recipe"].get("imgsz", yolo.model.args["imgsz"])
            yolo.overrides["imgsz"] = yolo.model.args["imgsz"] = size
    except Exception as error:  # a wrong row can fail in any layer, with any type of error
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise UodError(cause if str(cfg) in cause else f"{cfg}: {cause}") from error
    yolo.model.yaml[FORMAT_KEY] = FORMAT
    return None


def _run(mode: str, stock: Callable[..., Any], yolo: Any, /, *args: Any, **kwargs: Any) -> Any:
    asked = {**load_arguments(kwargs["cfg"]), **kwargs} if mode in ("train", "tune") and kwargs.get("cfg") else kwargs
    spec = getattr(yolo.model, "yaml", None)
    optioned = any(asked.get(name) is not None for name in DEFAULTS) or is_muon(asked.get("optimizer"))
    if is_ours(yolo) or optioned or is_our_file(asked.get("resume")) or is_our_file(asked.get("pretrained")):
        from uod_plugin.integration import runs

        if runs.is_plain_detector(yolo):
            go_private()
            return getattr(runs, mode)(partial(stock, yolo), yolo, *args, **asked)
        if restores(asked.get("restore", (spec or {}).get("restore"))):
            raise UodError(f"{yolo.model_name}: restore= works with YOLO detection models only")
        if asked.get("motion"):
            raise UodError(f"{yolo.model_name}: motion= works with YOLO detection models only")
        if mode in ("train", "tune") and is_muon(asked.get("optimizer")):
            raise UodError(f"{yolo.model_name}: Muon works with YOLO detection models only; pass optimizer=AdamW")
    for name in ("restore", "motion"):
        kwargs.pop(name, None)  # None, or off
    if mode == "predict" and hasattr(yolo.predictor, "uod_options"):
        yolo.predictor = None  # left by an earlier call with our options
    return stock(yolo, *args, **kwargs)


def _track(stock: Callable[..., Any], yolo: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Ultralytics fills in its own threshold before it calls `predict`."""
    if kwargs.get("conf") is None and is_ours(yolo):
        from uod_plugin.models.info import info_of

        kwargs["conf"] = info_of(yolo.model).conf
    return stock(yolo, *args, **kwargs)


def is_ours(yolo: Any) -> bool:
    spec = getattr(yolo.model, "yaml", None)
    return is_our_spec(spec) if isinstance(spec, dict) else is_our_file(yolo.model)


def _benchmark(stock: Callable[..., Any], yolo: Any, /, *args: Any, **kwargs: Any) -> Any:
    for name in ("restore", "motion", "look_ahead"):
        if kwargs.get(name) is not None:  # Ultralytics would ignore it
            raise UodError(f"benchmark does not take {name}=; it measures the model as it was trained")
    if is_ours(yolo) and not (args or kwargs.get("data")):
        kwargs["data"] = yolo.overrides.get("data")  # Ultralytics would score it on COCO's classes
        if not kwargs["data"]:
            raise UodError(f"{yolo.model_name}: does not record a dataset; pass data=YOUR.yaml")
    return stock(yolo, *args, **kwargs)
