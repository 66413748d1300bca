"""Starts each mode of a run that is ours: settles its arguments, and hands Ultralytics our classes.

Each mode imports its own classes, so that prediction does not wait for those of training.
"""

from __future__ import annotations

import functools
import pickle
from typing import Any, Callable

from ultralytics.cfg import QUANTIZE_ALIASES
from ultralytics.models.yolo.detect import DetectionPredictor, DetectionTrainer, DetectionValidator
from ultralytics.utils import LOGGER

from uod_plugin.common.errors import UodError
from uod_plugin.infer.info import ModelInfo
from uod_plugin.infer.nms import MAX_DET
from uod_plugin.integration.command import check_arguments
from uod_plugin.integration.modes import is_ours
from uod_plugin.integration.options import check_options, take_options
from uod_plugin.integration.ownership import LAYERS, has_our_layers, is_our_file
from uod_plugin.integration.seams import diverted
from uod_plugin.models import motion
from uod_plugin.models.info import calibrate, info_of
from uod_plugin.nn import AnchorDetect
from uod_plugin.nn.darknet import is_darknet
from uod_plugin.train.starting import resumable, with_recipe

Mode = Callable[..., Any]


def is_plain_detector(yolo: Any) -> bool:
    """False for other tasks, and for detectors with trainers of their own, such as RT-DETR and YOLO-World."""
    return yolo.task == "detect" and yolo.task_map["detect"].get("trainer") is DetectionTrainer


def train(stock: Mode, yolo: Any, /, trainer: type | None = None, **arguments: Any) -> Any:
    from uod_plugin.integration.trainer import DivertedTrainer
    from uod_plugin.train.loading import Loading

    arguments.pop("cfg", None)
    if arguments.get("resume"):
        arguments["resume"] = resumable(yolo, arguments["resume"])
    else:
        arguments = with_recipe(yolo, arguments)
    options = _checked(yolo, arguments)
    _refuse_for_anchors(yolo, arguments, "distill_model")
    _refuse_int8(arguments)
    if is_darknet(arguments.get("pretrained")) and not arguments.get("resume"):
        options["pretrained"], arguments["pretrained"] = arguments["pretrained"], False
    return stock(trainer=_with_options(DivertedTrainer, trainer or DetectionTrainer, options, Loading), **arguments)


def tune(stock: Mode, yolo: Any, /, use_ray: bool = False, iterations: int = 300, *args: Any, **arguments: Any) -> Any:
    from uod_plugin.train.tuning import UodTuner

    arguments.pop("cfg", None)
    if use_ray or args:  # Ray's trials come through `train`, which adds the recipe
        return stock(use_ray, iterations, *args, **arguments)
    yolo._check_is_pytorch_model()
    own = {name: arguments.pop(name) for name in list(arguments) if name == "space" or name.startswith("mongodb_")}
    arguments = {"optimizer": "AdamW", **with_recipe(yolo, arguments)}  # `auto` would ignore the tuned learning rate
    options = _checked(yolo, arguments)
    _refuse_int8(arguments)
    return UodTuner(yolo, {**arguments, **own}, options)(iterations=iterations)


def val(stock: Mode, yolo: Any, /, validator: type | None = None, **arguments: Any) -> Any:
    from ultralytics.engine import validator as engine

    from uod_plugin.common.memory import memory_reused
    from uod_plugin.train.data_yaml import load_data
    from uod_plugin.train.loading import ValLoading
    from uod_plugin.train.validator import UodValidator

    options, info = _to_run(yolo, arguments), info_of(yolo.model)
    _settle_size(yolo, info, arguments, options)
    arguments["data"] = arguments.get("data") or yolo.overrides.get("data")
    if not arguments["data"]:
        raise UodError(f"{yolo.model_name}: does not record a dataset; pass data=YOUR.yaml")
    if info.scored_on_squares:
        arguments.setdefault("rect", False)  # square, as a static export sees it: attention pools over the padding
    ours = _with_options(UodValidator, validator or DetectionValidator, options, ValLoading)
    with diverted(engine, "check_det_dataset", load_data), memory_reused():
        return stock(validator=ours, **arguments)


def predict(
    stock: Mode, yolo: Any, /, source: Any = None, stream: bool = False, predictor: type | None = None, **arguments: Any
) -> Any:
    from uod_plugin.integration.predictor import UodPredictor

    options, info = _to_run(yolo, arguments), info_of(yolo.model)
    _settle_size(yolo, info, arguments, options)
    _refuse_for_anchors(yolo, arguments, "visualize")
    arguments["conf"] = info.threshold(arguments.get("conf"))
    options["settings"] = info.calibration, info.suppress_parts  # a kept predictor's own copy would have the old ones
    if info.head in LAYERS or has_our_layers(getattr(yolo.model, "yaml", {})):
        if arguments.get("max_det") is None:
            arguments["max_det"] = yolo.overrides.get("max_det") or MAX_DET
        if arguments.get("mode") == "track":
            arguments.setdefault("tracker", yolo.overrides.get("tracker", "uod-track.yaml"))
    return stock(source, stream, _with_options(UodPredictor, predictor or DetectionPredictor, options), **arguments)


def export(stock: Mode, yolo: Any, /, **arguments: Any) -> Any:
    from ultralytics.engine import exporter

    from uod_plugin.integration.exporter import UodExporter

    info = info_of(yolo.model)
    if arguments.get("nms"):
        arguments["conf"] = info.threshold(arguments.get("conf"))
    if info.min_imgsz and not (arguments.get("imgsz") or arguments.get("dynamic")):
        LOGGER.warning(
            f"this export scales every source to {max(info.imgsz)} px, where the checkpoint's input size follows the "
            "source. Pass dynamic=True to keep that, or imgsz=HEIGHT,WIDTH to suit your camera."
        )
    ours = _with_options(UodExporter, exporter.Exporter, _to_run(yolo, arguments))
    with diverted(exporter, "Exporter", lambda _stock, *args, **kwargs: ours(*args, **kwargs)):
        return stock(**arguments)


def _refuse_for_anchors(yolo: Any, arguments: dict[str, Any], name: str) -> None:
    if arguments.get(name) and isinstance(getattr(yolo.model, "model", [None])[-1], AnchorDetect):
        raise UodError(f"{name}= needs a stock head, and {yolo.model_name} has an anchor head")


def _refuse_int8(arguments: dict[str, Any]) -> None:
    """Our recipes' rates are far too high for it, and a timm backbone's checkpoint would lose its ranges."""
    if QUANTIZE_ALIASES.get(str(arguments.get("quantize")).lower()) == 8:
        raise UodError("quantize=8 cannot train uod_plugin's models and options; train, then `yolo export quantize=8`")


def _checked(yolo: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    """Check all arguments, add the model's own defaults, and take our options out of them."""
    calibrate(yolo.model, yolo.model_name)
    if arguments.get("iou") is None and not arguments.get("resume") and is_ours(yolo):
        arguments["iou"] = yolo.overrides.get("iou", info_of(yolo.model).iou)
    options = take_options(arguments)
    check_options(options)
    check_arguments(arguments)
    return options


def _to_run(yolo: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    """`_checked`, for the modes that do not train. An untrained YAML can still be timed with its background input."""
    options = _checked(yolo, arguments)
    if options.get("motion") and yolo.cfg and not yolo.ckpt and not info_of(yolo.model).motion:
        motion.rebuild(yolo)
    return options


def _with_options(ours: type, base: type, options: dict[str, Any], *beneath: type) -> type:
    """Our class on top of the user's own, if any. Those of its bases that are named `beneath` go under the user's.

    The options ride on the class: Ultralytics refuses them as arguments, and sends the class to its DDP workers.
    Equal options give the same class, so that a predictor is kept from one frame to the next.
    """
    return _subclass(ours, getattr(base, "__wrapped__", base), pickle.dumps(options), *beneath)


@functools.lru_cache(maxsize=64)
def _subclass(ours: type, base: type, options: bytes, *beneath: type) -> type:
    bases = (base,) if issubclass(base, ours) else (ours,) if issubclass(ours, base) else (ours, base, *beneath)
    return type(ours.__name__, bases, {"uod_options": pickle.loads(options)})


def _settle_size(yolo: Any, info: ModelInfo, arguments: dict[str, Any], options: dict[str, Any]) -> None:
    """Leave `min_imgsz` among the options only if the input size is to follow the source."""
    smallest = options.pop("min_imgsz", info.min_imgsz)
    if smallest and not arguments.get("imgsz"):
        options["min_imgsz"] = smallest
    if not info.is_checkpoint and is_our_file(yolo.model):
        info.check_size(arguments.get("imgsz"), yolo.model)
