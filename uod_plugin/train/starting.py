"""What a run starts from: its model's recipe, or the checkpoint that it resumes."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

from ultralytics.nn.tasks import load_checkpoint
from ultralytics.utils import LOGGER

from uod_plugin.common.errors import UodError
from uod_plugin.integration.lookup import DEMO
from uod_plugin.integration.options import load_arguments
from uod_plugin.integration.ownership import is_our_spec


def with_recipe(yolo: Any, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """`arguments` on top of the model's recipe and size, and of the demo's settings if there is no dataset."""
    spec, arguments = getattr(yolo.model, "yaml", {}), dict(arguments)
    defaults = dict(spec.get("recipe") or {})
    defaults.update({name: value for name, value in yolo.overrides.items() if name == "imgsz"})
    if not arguments.get("data") and is_our_spec(spec):
        arguments["data"] = DEMO
    if arguments.get("data") == DEMO:
        LOGGER.warning("this is a demo, on synthetic images. Pass data=YOUR.yaml to train a real model.")
        defaults.update(load_arguments("cfg/recipes/demo.yaml"))
    return {**defaults, **arguments}


def is_finished(checkpoint: Mapping[str, Any]) -> bool:
    return not checkpoint.get("optimizer") or checkpoint["epoch"] + 1 >= checkpoint["train_args"]["epochs"]


def resumable(yolo: Any, resume: Any) -> str:
    """The checkpoint to resume. Ultralytics would start another run, or resume another, where this refuses."""
    if resume is True:
        path, checkpoint = yolo.ckpt_path, yolo.ckpt
        if not path:
            raise UodError(f"{yolo.model_name}: is not a checkpoint; resume with model=RUN/weights/last.pt")
    elif Path(str(resume)).is_file():
        path, checkpoint = resume, load_checkpoint(resume)[1]
    else:
        raise UodError(f"{resume}: no such checkpoint to resume")
    if is_finished(checkpoint or {}):
        raise UodError(f"{path}: this run is finished, so there is nothing to resume. Drop `resume` to train further.")
    return str(path)
