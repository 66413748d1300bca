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
    board: str = typer.Option(..., help="nano, xavier, orin, thor or pi5. An Orin Nano is an orin."),
    out: Path = typer.Option(..., help="A new folder."),
    source: Optional[Path] = typer.Option(
        None, help="A video or photo from the camera, for its shape and the self-test."
    ),
    camera: Optional[str] = typer.Option(None, metavar="WxH", help="The camera's frame size, such as 1920x1080."),
    imgsz: Optional[int] = typer.Option(None, min=32, max=4096, help="The input's long side; by default the model's."),
    quantize: Optional[int] = typer.Option(None, help="The precision on the board: 16 (the default), 32 or 8."),
    data: Optional[Path] = typer.Option(None, help="The dataset YAML whose train images calibrate INT8."),
) -> None:
    """Write a folder for a Jetson or a Raspberry Pi 5, with the checked network, a runner and a self-test."""
    from uod_plugin.deploy.bundle import write_bundle
    from uod_plugin.infer.backends import NCNN_FOLDER

    frame = None
    if camera is not None:
        match = re.fullmatch(r"([1-9]\d*)[xX×]([1-9]\d*)", camera)
        if not match:
            raise UodError(f"--camera {printable(camera)}: write the width and height as in 1920x1080")
        frame = int(match[2]), int(match[1])
    bundle = write_bundle(model, board, out, source=source, camera=frame, imgsz=imgsz, quantize=quantize, data=data)
    height, width = bundle.shape
    precision = "INT8" if bundle.quantize == 8 else f"FP{bundle.quantize}"
    if bundle.board.tensorrt:
        runtime, first = f"{precision}, checked for TensorRT {bundle.board.tensorrt}", "sh build_engine.sh"
    elif (out / NCNN_FOLDER).exists():
        runtime, first = f"{precision}, for NCNN", "pip install ncnn opencv-python-headless pyyaml"
    else:
        runtime = "FP32, for ONNX Runtime, since NCNN needs a checkpoint without restoration"
        first = "pip install onnxruntime opencv-python-headless"
    say(f"Wrote {out}: input {width}x{height}, {runtime}.")
    if model.suffix.lower() in (".yaml", ".yml"):
        say("The model is untrained, so this folder is good only for measuring speed.")
    if model.suffix.lower() == ".onnx":
        say("An ONNX file keeps its shape. Give the checkpoint for an input in the camera's shape.")
    elif height == width and not (source or camera):
        say("The input is square. For wide frames, --camera 1920x1080 leaves out the padding and its time.")
    say(f"Copy it to the board, and there run: {first}")
