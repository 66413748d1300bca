"""What a study asks of Ultralytics: to train or resume any detector privately, and to size and time it."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Callable, Mapping, NamedTuple

import numpy as np
import torch
from ultralytics.utils.torch_utils import get_cpu_info, select_device

from uod_plugin.common.errors import UodError
from uod_plugin.integration.ownership import is_our_spec
from uod_plugin.integration.runs import is_plain_detector
from uod_plugin.integration.safe_loading import load_model
from uod_plugin.integration.silence import nothing, quiet
from uod_plugin.models import restoration
from uod_plugin.train import cpu
from uod_plugin.train.data_yaml import load_data, typed_document
from uod_plugin.train.dataset import UodDataset
from uod_plugin.train.starting import is_finished


class Size(NamedTuple):
    imgsz: int
    parameters: int
    multiply_adds: int


def open_model(model: str) -> Any:
    """A detector that can be trained."""
    if Path(model).suffix not in (".yaml", ".yml", ".pt"):
        raise UodError(f"{model}: is not a model YAML or a .pt checkpoint")
    with quiet():
        yolo = load_model(model)
    if not is_plain_detector(yolo):
        raise UodError(f"{model}: is not a YOLO detection model")
    return yolo


def contents_of(yolo: Any) -> Any:
    """A YAML's contents with its recipe's, or a checkpoint's path."""
    if yolo.ckpt:
        return Path(yolo.ckpt_path)
    contents = {key: value for key, value in yolo.model.yaml.items() if key != "yaml_file"}
    # Stored runs are named after these contents as PyYAML reads them, which Ultralytics' own parser does not follow.
    if contents.get("restore") == "off":
        contents["restore"] = False
    for part in ("backbone", "head"):
        contents[part] = [[*row[:3], ["None" if one is None else one for one in row[3]]] for row in contents[part]]
    return contents


def check_images(file: Path, part: str) -> None:
    """Open each image as training will."""
    data = load_data(nothing, file, part)
    with quiet():
        UodDataset(img_path=data[part], data=data, augment=False)


def data_settings(file: Path) -> dict[str, Any]:
    """What a dataset YAML says about the form of its images and labels."""
    return {key: value for key, value in typed_document(file).items() if key in ("channels", "kpt_shape")}


def first_device(options: Mapping[str, Any]) -> str | None:
    """Scoring takes one of the devices that training had."""
    device = options.get("device")
    return None if device is None else str(device).strip("[]() ").split(",")[0].strip("' ")


def device_here(options: Mapping[str, Any]) -> str | None:
    """The machine that directs a cluster may lack its workers' GPUs."""
    device = first_device(options)
    return device if device in ("cpu", "mps") or torch.cuda.is_available() else None


def train(yolo: Any, data: Path, folder: Path, options: Mapping[str, Any], tick: Callable[[str], None]) -> None:
    """Train into `folder`, or go on from its last.pt. `tick` is given the machine's description after each epoch."""
    last = folder / "weights" / "last.pt"
    arguments = {"plots": False, **options}
    if last.exists():
        yolo = load_model(last)
        if is_finished(yolo.ckpt):
            return
        arguments = {"resume": True, **{key: options[key] for key in ("device", "workers", "cache") if key in options}}
    else:
        if not is_our_spec(yolo.model.yaml):
            arguments.setdefault("label_smoothing", 0.0)  # any option of ours brings our loaders, which write nothing
        if select_device(first_device(options) or "", verbose=False).type == "cpu" and cpu.has_bfloat16():
            arguments.setdefault("amp", "bf16")  # the same arithmetic for all, or their times would not compare
    # Before the checkpoint, so that none lacks a record; validation and saving count with the next epoch.
    yolo.add_callback("on_train_epoch_end", lambda trainer: tick(machine_name(trainer.device)))
    yolo.add_callback("on_pretrain_routine_start", _drop_loggers)
    yolo.train(data=str(data), save_dir=str(folder), **arguments)
    if yolo.trainer.ddp:  # the epochs ran in other processes
        tick(machine_name(yolo.trainer.device))


def _drop_loggers(trainer: Any) -> None:
    """Such as W&B. They come later in each list, so none has started yet."""
    for listed in trainer.callbacks.values():
        listed[:] = [one for one in listed if not one.__module__.startswith("ultralytics.utils.callbacks")]


def size_of(checkpoint: Path) -> Size:
    """Of the network as it is deployed: fused, without branches that only training uses, on a square input."""
    from torch.utils.flop_counter import FlopCounterMode

    yolo = load_model(checkpoint)
    network, imgsz = yolo.model.float().eval().fuse(verbose=False), int(np.max(yolo.overrides["imgsz"]))
    restoration.mark_input(network, restored=True)
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, network.yaml.get("channels", 3), imgsz, imgsz))
    return Size(imgsz, sum(weight.numel() for weight in network.parameters()), counter.get_total_flops() // 2)


def machine_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{get_cpu_info()}, {torch.get_num_threads()} thread(s)" if device.type == "cpu" else device.type
