"""`uod jetson`: a folder to copy to the board."""

# ruff: noqa: B008  (Typer takes its options as default values)

from __future__ import annotations

import re
from pathlib import Path
from typing import Optional

import typer

from uod_plugin.common.console import say
from uod_plugin.common.errors import UodError
from uod_plugin.common.text import printable


def jetson(
    model: Path = typer.Argument(..., help="A checkpoint, or an ONNX file from `yolo export`."),
    board: str = typer.Option(..., help="nano, xavier or orin. An Orin Nano is an orin."),
    out: Path = typer.Option(..., help="A new folder."),
    source: Optional[Path] = typer.Option(
        None, help="A video or photo from the camera, for its shape and the self-test."
    ),
    camera: Optional[str] = typer.Option(None, metavar="WxH", help="The camera's frame size, such as 1920x1080."),
    imgsz: Optional[int] = typer.Option(None, min=32, max=4096, help="The input's long side; by default the model's."),
    quantize: Optional[int] = typer.Option(None, help="The engine's precision: 16 (the default), 32 or 8."),
    data: Optional[Path] = typer.Option(None, help="The dataset YAML whose train images calibrate INT8."),
) -> None:
    """Write a folder for a Jetson: a checked ONNX file, an engine build script, a runner and a self-test."""
    from uod_plugin.deploy.bundle import write_bundle

    frame = None
    if camera is not None:
        match = re.fullmatch(r"([1-9]\d*)[xX×]([1-9]\d*)", camera)
        if not match:
            raise UodError(f"--camera {printable(camera)}: write the width and height as in 1920x1080")
        frame = int(match[2]), int(match[1])
    bundle = write_bundle(model, board, out, source=source, camera=frame, imgsz=imgsz, quantize=quantize, data=data)
    height, width = bundle.shape
    precision = "INT8" if bundle.quantize == 8 else f"FP{bundle.quantize}"
    checked = f"checked for TensorRT {bundle.board.tensorrt}"
    say(f"Wrote {out}: input {width}x{height}, {precision}, {checked}.")
    if model.suffix.lower() in (".yaml", ".yml"):
        say("The model is untrained, so this folder is good only for measuring speed.")
    if model.suffix.lower() == ".onnx":
        say("An ONNX file keeps its shape. Give the checkpoint for an input in the camera's shape.")
    elif height == width and not (source or camera):
        say("The input is square. For wide frames, --camera 1920x1080 leaves out the padding and its time.")
    say("Copy it to the board, and there run: sh build_engine.sh")
