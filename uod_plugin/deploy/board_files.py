"""The files by which one board's folder differs from another's."""

from __future__ import annotations

import os
import shutil
import tempfile
import warnings
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

import onnx

from uod_plugin.deploy.boards import Board
from uod_plugin.deploy.runner import selftest
from uod_plugin.deploy.runner.folder import ONNX, Folder
from uod_plugin.infer.backends import NCNN_FOLDER, open_backend

TRTEXEC_FLAGS = {32: "--noTF32", 16: "--fp16", 8: "--int8 --fp16"}
FP16_ONNX = "model.fp16.onnx"


def write_board_files(draft: Path, board: Board, model: Path) -> None:
    """Add to a folder that has its manifest and samples. Each network that this adds has passed the self-test."""
    folder = Folder(draft)
    if board.tensorrt:
        _write_build_script(draft / "build_engine.sh", folder.quantize)
        if folder.quantize == 16 and board.gets_updates:
            _write_fp16(draft / ONNX, draft / FP16_ONNX)
            selftest.check(folder, open_backend(draft / FP16_ONNX))
    elif model.suffix.lower() != ".onnx":
        _write_ncnn(folder, model)


def _write_build_script(file: Path, quantize: int) -> None:
    script = (Path(__file__).with_name("board") / file.name).read_text(encoding="utf-8")
    # As bytes, or Windows gives the board's shell the wrong line ends.
    file.write_bytes(script.replace("@PRECISION@", TRTEXEC_FLAGS[quantize]).encode())
    file.chmod(0o755)


def _write_fp16(source: Path, target: Path) -> None:
    """For TensorRT 11, which takes its precision from the graph alone."""
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # one for each weight that is too small for FP16
        graph = convert_float_to_float16(onnx.load(source), keep_io_types=True)
    OnnxModel(graph).topological_sort(is_deterministic=True)  # the casts were added at the end
    onnx.save(graph, target)


def _write_ncnn(folder: Folder, model: Path) -> None:
    from uod_plugin.deploy.exporting import export_into, load_network

    network = load_network(model)
    if network.yaml.get("restore"):  # NCNN cannot hold it, so the board runs the ONNX file
        return
    with tempfile.TemporaryDirectory() as scratch, _without_stderr():
        exported = export_into(Path(scratch), network, folder.info.imgsz, format="ncnn", quantize=folder.quantize)
        shutil.copytree(exported, folder.path / NCNN_FOLDER)
    selftest.check(folder, open_backend(folder.path / NCNN_FOLDER))


@contextmanager
def _without_stderr() -> Iterator[None]:
    """The converter is a program of its own, which prints its settings and passes there."""
    kept = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
