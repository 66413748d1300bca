"""A study's training options, checked now for what Ultralytics would find only in the middle of the study."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, Mapping, Sequence

from ultralytics.utils.torch_utils import select_device

from uod_plugin.common.errors import UodError
from uod_plugin.integration.command import check_arguments
from uod_plugin.integration.options import DEFAULTS, check_options, load_arguments
from uod_plugin.integration.safe_loading import load_model
from uod_plugin.integration.silence import quiet
from uod_plugin.nn.darknet import is_darknet
from uod_plugin.study import first_release
from uod_plugin.study.training import first_device
from uod_plugin.train import cpu
from uod_plugin.train.pretrained import start_from

_NOT_NEGATIVE = """epochs time patience workers lr0 lrf momentum weight_decay warmup_epochs warmup_momentum
warmup_bias_lr close_mosaic box cls cls_pw dfl nbs multi_scale hsv_h hsv_s hsv_v degrees translate shear perspective
flipud fliplr bgr mosaic mixup cutmix copy_paste"""
_OTHERS = """batch imgsz save_period cache device pretrained cls_remap optimizer verbose deterministic single_cls rect
cos_lr amp fraction freeze compile channels_last val plots scale"""
_TRAINING = {*_NOT_NEGATIVE.split(), *_OTHERS.split(), *DEFAULTS}
_OPTIMIZERS = ("auto", "SGD", "MuSGD", "Muon", "Adam", "Adamax", "AdamW", "NAdam", "RAdam", "RMSprop")


def settled(layers: Sequence[Mapping[str, Any]], *, trains_here: bool, is_old: bool) -> dict[str, Any]:
    """One set of options from several, of which later ones win. A `cfg` file is replaced by what it holds."""
    options: dict[str, Any] = {}
    for layer in layers:
        recipe = _recipe(layer.get("cfg"))
        options.update({**(first_release.as_recorded(recipe) if is_old else recipe), **layer})
    options.pop("cfg", None)
    try:
        options = json.loads(json.dumps(options, allow_nan=False))
    except (TypeError, ValueError):
        raise UodError("an option's value is not text, a finite number or a list") from None
    check_options(options)
    check_arguments({name: value for name, value in options.items() if name not in DEFAULTS})
    for name, value in options.items():
        _check(name, value)
    if isinstance(options.get("pretrained"), str):
        options["pretrained"] = _weights(options["pretrained"])
    if trains_here:
        _check_device(options)
    return options


def _recipe(file: Any) -> dict[str, Any]:
    if file is None:
        return {}
    if "://" in str(file):
        raise UodError(f"cfg={file}: is not a local file; nothing is downloaded")
    try:
        return load_arguments(file)
    except Exception as error:  # Ultralytics raises many types for a file that it cannot find or parse
        raise UodError(f"cfg={file}: cannot be read: {' '.join(str(error).split())[:200]}") from None


def _check(name: str, value: Any) -> None:
    if name == "mix":
        raise UodError("mix= cannot be used in a study, which would not notice a change in the datasets that it lists")
    if name not in _TRAINING:
        raise UodError(f"'{name}' is not an option of a study: the study sets it, or it has no part in training")
    is_number = type(value) in (int, float)
    wanted = {
        "imgsz": (type(value) is int and 32 <= value <= 4096, "a whole number from 32 to 4096"),
        "batch": (is_number and (value == -1 or 0 < value < 1 or (value >= 1 and value % 1 == 0)), "a count, or -1"),
        "optimizer": (str(value).lower() in map(str.lower, _OPTIMIZERS), f"one of {', '.join(_OPTIMIZERS)}"),
        "cache": (value in (True, False, "ram"), "ram or false, since a study never writes among your images"),
        "fraction": (is_number or (isinstance(value, list) and len(value) == 2), "a share, a count or [train, val]"),
        "pretrained": (isinstance(value, (bool, str)), "true, false or a file"),
        "freeze": (all(type(n) is int for n in (value if isinstance(value, list) else [value])), "a count or a list"),
        **dict.fromkeys(_NOT_NEGATIVE.split(), (is_number and value >= 0, "a number that is not negative")),
    }
    is_right, kind = wanted.get(name, (value is not None, "given a value"))
    if not is_right:
        raise UodError(f"{name}={str(value)[:60]}: must be {kind}")


def check_fit(yolo: Any, options: Mapping[str, Any], *, trains_here: bool) -> None:
    """Refuse options that this model would ignore, and weights that it cannot start from."""
    with quiet():
        optimizer = {**(yolo.model.yaml.get("recipe") or {}), **options}.get("optimizer", "auto")
        for name in {"lr0", "momentum"} & options.keys() if optimizer.lower() == "auto" else ():
            raise UodError(f"{name} has no effect with optimizer=auto; set optimizer too, such as SGD or AdamW")
        weights = options.get("pretrained", True)
        if is_darknet(weights) or (weights is True and trains_here and not yolo.ckpt):
            start_from(yolo.model, None, weights)
        elif isinstance(weights, str):
            theirs = {name: weight.shape for name, weight in load_model(weights).model.named_parameters()}
            backbone = yolo.model.model[: len(yolo.model.yaml["backbone"])].named_parameters(prefix="model")
            if not any(weight.ndim > 1 and theirs.get(name) == weight.shape for name, weight in backbone):
                raise UodError(f"pretrained={weights}: has no layer that fits this model's backbone")


def _weights(name: str) -> str:
    path = Path(name).absolute()
    if not path.is_file():
        raise UodError(f"pretrained={name}: no such file; nothing is downloaded")
    if path.suffix != ".pt" and not is_darknet(name):
        raise UodError(f"pretrained={name}: is neither a .pt checkpoint nor Darknet's weights")
    return str(path)


def _check_device(options: Mapping[str, Any]) -> None:
    try:
        device = select_device(first_device(options) or "", verbose=False)
    except (ValueError, RuntimeError, AssertionError):
        raise UodError(f"device={options.get('device')}: this machine has no such device") from None
    if device.type == "cpu" and str(options.get("amp")).lower() == "bf16" and not cpu.has_bfloat16():
        raise UodError("amp=bf16: this CPU has no bfloat16 instructions; leave amp out")
