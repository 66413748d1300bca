"""Starts each mode of a run that is ours: settles its arguments, and hands Ultralytics our classes."""

from __future__ import annotations

import ast
import functools
import pickle
from pathlib import Path
from typing import Any, Callable

from ultralytics.engine import exporter
from ultralytics.models.yolo.detect import DetectionPredictor, DetectionTrainer, DetectionValidator
from ultralytics.utils.checks import check_imgsz

from uod_plugin.common.errors import UodError
from uod_plugin.integration.command import check_arguments
from uod_plugin.integration.exporter import UodExporter
from uod_plugin.integration.options import check_options, take_options
from uod_plugin.integration.ownership import FORMAT_KEY, LAYERS, export_metadata, has_our_layers, head_name
from uod_plugin.integration.predictor import UodPredictor
from uod_plugin.integration.seams import diverted
from uod_plugin.integration.trainer import DivertedTrainer
from uod_plugin.models import motion
from uod_plugin.models.onnx_ops import register_missing_operators
from uod_plugin.nn import AnchorDetect, LightDetect
from uod_plugin.nn.darknet import is_darknet
from uod_plugin.train.loading import Loading
from uod_plugin.train.starting import resumable, with_recipe
from uod_plugin.train.validator import UodValidator

Mode = Callable[..., Any]


def is_plain_detector(yolo: Any) -> bool:
    """False for other tasks, and for detectors with trainers of their own, such as RT-DETR and YOLO-World."""
    return yolo.task == "detect" and yolo.task_map["detect"].get("trainer") is DetectionTrainer


def train(stock: Mode, yolo: Any, /, trainer: type | None = None, **arguments: Any) -> Any:
    arguments.pop("cfg", None)
    if arguments.get("resume"):
        arguments["resume"] = resumable(yolo, arguments["resume"])
    else:
        arguments = with_recipe(yolo, arguments)
    options = _checked(yolo, arguments)
    _refuse_for_anchors(yolo, arguments, "distill_model")
    if is_darknet(arguments.get("pretrained")) and not arguments.get("resume"):
        options["pretrained"], arguments["pretrained"] = arguments["pretrained"], False
    if trainer and not issubclass(trainer, Loading):
        trainer = Loading if issubclass(Loading, trainer) else type(trainer.__name__, (trainer, Loading), {})
    return stock(trainer=_with_options(DivertedTrainer, trainer or Loading, options), **arguments)


def tune(stock: Mode, yolo: Any, /, use_ray: bool = False, iterations: int = 300, *args: Any, **arguments: Any) -> Any:
    from uod_plugin.train.tuning import UodTuner

    arguments.pop("cfg", None)
    if use_ray or args:  # Ray's trials come through `train`, which adds the recipe
        return stock(use_ray, iterations, *args, **arguments)
    yolo._check_is_pytorch_model()
    own = {name: arguments.pop(name) for name in list(arguments) if name == "space" or name.startswith("mongodb_")}
    arguments = {"optimizer": "AdamW", **with_recipe(yolo, arguments)}  # `auto` would ignore the tuned learning rate
    options = _checked(yolo, arguments)
    return UodTuner(yolo, {**arguments, **own}, options)(iterations=iterations)


def val(stock: Mode, yolo: Any, /, validator: type | None = None, **arguments: Any) -> Any:
    options = _to_run(yolo, arguments)
    _check_export_size(yolo, arguments)
    arguments["data"] = arguments.get("data") or yolo.overrides.get("data")
    if not arguments["data"]:
        raise UodError(f"{yolo.model_name}: does not record a dataset; pass data=YOUR.yaml")
    if _has_our_network(yolo) and head_name(yolo.model) != "LightDetect":
        arguments.setdefault("rect", False)  # square, as a static export sees it: attention pools over the padding
    return stock(validator=_with_options(UodValidator, validator or DetectionValidator, options), **arguments)


def predict(
    stock: Mode, yolo: Any, /, source: Any = None, stream: bool = False, predictor: type | None = None, **arguments: Any
) -> Any:
    options = _to_run(yolo, arguments)
    _check_export_size(yolo, arguments)
    _refuse_for_anchors(yolo, arguments, "visualize")
    if arguments.get("mode") == "track" and _has_our_network(yolo):
        arguments.setdefault("tracker", "bytetrack.yaml")  # the stock default starts no track below a score of 0.7
    return stock(source, stream, _with_options(UodPredictor, predictor or DetectionPredictor, options), **arguments)


def export(stock: Mode, yolo: Any, /, **arguments: Any) -> Any:
    register_missing_operators()
    ours = _with_options(UodExporter, exporter.Exporter, _to_run(yolo, arguments))
    with diverted(exporter, "Exporter", lambda _stock, *args, **kwargs: ours(*args, **kwargs)):
        return stock(**arguments)


def _has_our_network(yolo: Any) -> bool:
    if isinstance(yolo.model, (str, Path)):
        return head_name(yolo.model) in LAYERS
    return has_our_layers(yolo.model.yaml)


def _refuse_for_anchors(yolo: Any, arguments: dict[str, Any], name: str) -> None:
    if arguments.get(name) and isinstance(getattr(yolo.model, "model", [None])[-1], AnchorDetect):
        raise UodError(f"{name}= needs a stock head, and {yolo.model_name} has an anchor head")


def _checked(yolo: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    """Check all arguments, add the head's own default, and take our options out of them."""
    if head_name(yolo.model) == "LightDetect" and not arguments.get("resume"):
        arguments.setdefault("iou", LightDetect.iou)
    options = take_options(arguments)
    check_options(options)
    check_arguments(arguments)
    return options


def _to_run(yolo: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    """`_checked`, for the modes that do not train. An untrained YAML can still be timed with its background input."""
    options = _checked(yolo, arguments)
    if options.get("motion") and yolo.cfg and not yolo.ckpt and not motion.takes_background(yolo.model):
        motion.rebuild(yolo)
    return options


def _with_options(ours: type, base: type, options: dict[str, Any]) -> type:
    """Our class on top of the user's own, if any.

    The options ride on the class: Ultralytics refuses them as arguments, and sends the class to its DDP workers.
    Equal options give the same class, so that a predictor is kept from one frame to the next.
    """
    return _subclass(ours, getattr(base, "__wrapped__", base), pickle.dumps(options))


@functools.lru_cache(maxsize=64)
def _subclass(ours: type, base: type, options: bytes) -> type:
    bases = (base,) if issubclass(base, ours) else (ours,) if issubclass(ours, base) else (ours, base)
    return type(ours.__name__, bases, {"uod_options": pickle.loads(options)})


def _check_export_size(yolo: Any, arguments: dict[str, Any]) -> None:
    if not isinstance(yolo.model, (str, Path)):
        return
    metadata = export_metadata(yolo.model)
    if FORMAT_KEY not in metadata:
        return
    exported = ast.literal_eval(str(metadata["imgsz"]))
    is_dynamic = ast.literal_eval(str(metadata["args"])).get("dynamic")
    if not arguments.get("imgsz"):
        if is_dynamic:
            arguments["imgsz"] = max(exported)  # Ultralytics would run it at 640
        return
    asked = check_imgsz(arguments["imgsz"], stride=int(metadata["stride"]), min_dim=2)
    if not is_dynamic:
        if asked != exported:
            raise UodError(
                f"{yolo.model}: was exported for imgsz={exported[0]},{exported[1]} and cannot run at "
                f"imgsz={arguments['imgsz']}; leave imgsz out, or export again"
            )
    elif max(asked) != max(exported) and "wiener" in str(metadata.get("restore")):
        raise UodError(
            f"{yolo.model}: its Wiener filter was made for a long side of {max(exported)} px, not {max(asked)}; "
            "leave imgsz out, or export again"
        )
