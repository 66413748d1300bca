"""Writes the folder that is copied to a Jetson."""

from __future__ import annotations

import ast
import json
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import onnx

from uod_plugin import __version__
from uod_plugin.common.errors import UodError
from uod_plugin.common.files import atomic_folder, digest, sha256_of
from uod_plugin.deploy.board_files import write_board_files
from uod_plugin.deploy.boards import OPSET, Board, find_board
from uod_plugin.deploy.operators import obstacles
from uod_plugin.deploy.runner import folder, selftest
from uod_plugin.deploy.samples import filmed, sample_images
from uod_plugin.infer import Backend, open_backend
from uod_plugin.infer.letterbox import Shape

_BOARD_FILES = Path(__file__).with_name("board")
_PACKAGE = Path(__file__).parents[1]
_BOARD_CODE = (
    *("infer/**/*.py", "deploy/runner/*.py", "deploy/runner/*.html", "motion/background.py"),
    *(f"common/{name}.py" for name in ("cores", "errors", "files", "images", "text")),
)
_LAUNCHER = """#!/usr/bin/env python3
import sys
from pathlib import Path

if __name__ == "__main__":
    home = Path(__file__).resolve().parent
    sys.path.insert(0, str(home))
    from runner.deploy.runner.command import {0}

    {0}(home)
"""
_INTERFACE = """from pathlib import Path

from .deploy.runner.folder import Folder
from .deploy.runner.selftest import open_tested
from .infer import Counts, Detections, Detector, Line, Tracker
from .infer.live import LiveSource


def open_detector(threads=4, **options):
    "This folder's model, once it has passed its self-test, as a live `Detector` with these options."
    backend = open_tested(Folder(Path(__file__).resolve().parents[1]), threads=threads)
    return Detector(backend, **{"look_ahead": 0, **options})
"""


@dataclass(frozen=True)
class Bundle:
    board: Board
    shape: Shape
    quantize: int


def write_bundle(
    model: str | Path,
    board: str,
    out: str | Path,
    *,
    source: Path | None = None,
    camera: Shape | None = None,
    imgsz: int | None = None,
    quantize: int | None = None,
    data: Path | None = None,
) -> Bundle:
    """Write the new folder `out` from a checkpoint, a model YAML, or an ONNX file that `yolo export` made.

    The input takes the proportions of `camera` (height, width), or else of `source`, a video or photo that also gives
    the self-test some frames. `quantize` is the engine's precision: 16 by default, 32, or 8 calibrated on `data`.
    """
    model, target = Path(model), find_board(board)
    target.check_precision(quantize)
    if data and quantize != 8:
        raise UodError("--data is for calibrating INT8; add --quantize 8")
    with atomic_folder(Path(out)) as draft:
        file, frames, traced = draft / folder.ONNX, filmed(source) if source else [], None
        if model.suffix.lower() != ".onnx":
            traced = _export(model, file, camera or (frames[0].shape[:2] if frames else None), imgsz, quantize, data)
        elif camera or imgsz or quantize == 8:
            raise UodError(f"{model}: its size and INT8 ranges cannot be changed; give the checkpoint")
        else:
            shutil.copyfile(model, file)
        graph = _checked_graph(model, file, target)
        _stamp(graph)
        onnx.save(graph, file)
        try:
            backend = open_backend(file)
            if not backend.info.names:
                raise UodError(f"{model}: holds no class names; export it with `yolo export`")
            quantize = 8 if backend.info.precision == "INT8" else quantize or 16
            # Recording from PyTorch puts the export itself to the test. Rounding to INT8 is meant to differ.
            recorded = _record(draft, backend if traced is None or quantize == 8 else traced, frames)
            _write_manifest(draft, target, quantize, backend, recorded)
            selftest.check(folder.Folder(draft), backend)
            write_board_files(draft, target, model)
        except UodError as error:
            raise UodError(str(error).replace(str(file), str(model))) from None
        _write_programs(draft)
    return Bundle(target, backend.info.imgsz, quantize)


def _export(
    model: Path, file: Path, frame: Shape | None, imgsz: int | None, quantize: int | None, data: Path | None
) -> Backend:
    """Write `file`, and return the network that it was traced from."""
    from uod_plugin.deploy.exporting import export_into, input_shape, load_network  # an ONNX file needs no torch
    from uod_plugin.models.restoration import mark_input
    from uod_plugin.models.torch_backend import TorchBackend

    network = load_network(model)
    shape = input_shape(network, frame, imgsz)
    options = {"format": "onnx", "opset": OPSET, "quantize": 8 if quantize == 8 else None}  # trtexec rounds to FP16
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copyfile(export_into(Path(scratch), network, shape, data, True, **options), file)
    traced = TorchBackend(model, network)
    mark_input(traced.engine.model, restored=False)  # as in the graph
    traced.info = traced.info._replace(imgsz=shape, static=True)
    return traced


def _checked_graph(model: Path, file: Path, board: Board) -> onnx.ModelProto:
    """Refuse what the board cannot build."""
    try:
        graph = onnx.load(file, load_external_data=False)
    except Exception:  # protobuf's errors
        raise UodError(f"{model}: cannot be read as an ONNX file") from None
    lacking = obstacles(graph, board)
    if lacking:
        raise UodError(f"{model}: the {board.name}'s TensorRT {board.tensorrt} lacks {', '.join(lacking)}")
    if any(entry.key == "args" and ast.literal_eval(entry.value).get("nms") for entry in graph.metadata_props):
        raise UodError(f"{model}: has NMS in its graph, which would override --conf and --iou; give the checkpoint")
    if len(graph.graph.input) != 1 or len(graph.graph.output) != 1:
        raise UodError(f"{model}: is not a detection model, which has one input and one output")
    tensor = graph.graph.input[0].type.tensor_type
    if tensor.elem_type != onnx.TensorProto.FLOAT or not all(side.dim_value for side in tensor.shape.dim):
        raise UodError(f"{model}: must take FP32 in a fixed shape; give the checkpoint")
    return graph


def _stamp(model: onnx.ModelProto) -> None:
    """Name the output after the graph, and drop the metadata in which stock Ultralytics puts a dataset's path."""
    output = model.graph.output[0]
    stamped = folder.STAMPED_OUTPUT + digest(model.graph.SerializeToString())[:16]
    for node in model.graph.node:
        for names in (node.input, node.output):
            names[:] = [stamped if name == output.name else name for name in names]
    output.name = stamped
    metadata = {entry.key: entry.value for entry in model.metadata_props if entry.key != "description"}
    if "args" in metadata:
        metadata["args"] = str({**ast.literal_eval(metadata["args"]), "data": None})
    onnx.helper.set_model_props(model, metadata)


def _record(draft: Path, backend: Backend, frames: list[np.ndarray]) -> dict[str, list]:
    (draft / folder.SAMPLES).mkdir()
    recorded = {}
    for name, image in sample_images(frames, backend.info.imgsz).items():
        cv2.imencode(".png", image)[1].tofile(draft / folder.SAMPLES / name)
        rows = selftest.best_rows(selftest.output_for(backend, image))
        recorded[name] = rows.astype(float).round(5).tolist()
    return recorded


def _write_manifest(draft: Path, board: Board, quantize: int, backend: Backend, recorded: dict[str, list]) -> None:
    manifest = {
        "format": folder.FORMAT,
        "uod_plugin": __version__,
        "board": board.name,
        "tensorrt": board.tensorrt,
        "quantize": quantize,
        "input_shape": backend.info.imgsz,
        "names": backend.info.names,
        **backend.info.stored(),
        "onnx_sha256": sha256_of(draft / folder.ONNX),
        "output_name": backend.output_name,
        "samples": recorded,
    }
    (draft / folder.MANIFEST).write_text(json.dumps(manifest) + "\n", encoding="utf-8")


def _write_programs(draft: Path) -> None:
    for module in (module for pattern in _BOARD_CODE for module in _PACKAGE.glob(pattern)):
        copy = draft / "runner" / module.relative_to(_PACKAGE)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(module, copy)
    (draft / "runner" / "__init__.py").write_bytes(_INTERFACE.encode())
    for package in ("common", "deploy", "motion"):
        (draft / "runner" / package / "__init__.py").touch()
    for name in ("README.txt", "example.py", "uod-live.service"):
        shutil.copyfile(_BOARD_FILES / name, draft / name)
    programs = {
        "run.py": _LAUNCHER.format("run"),
        "ros_node.py": _LAUNCHER.format("ros"),
        "selftest.py": _LAUNCHER.format("test"),
    }
    for name, text in programs.items():
        (draft / name).write_bytes(text.encode())  # as bytes, or Windows gives the board's shell the wrong line ends
        (draft / name).chmod(0o755)
