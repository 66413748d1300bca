"""ONNX copies of checkpoints, kept in the user's cache. On a CPU they run two to three times as fast as PyTorch.

A copy is named after the weights in memory, so one that was edited or trained further never gets an earlier copy.
It takes any input size, and leaves restoration to its caller.
"""

from __future__ import annotations

import json
import os
import shutil
import tempfile
import warnings
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, Mapping

import numpy as np

from uod_plugin.common.errors import UodError
from uod_plugin.common.files import atomic_file, digest
from uod_plugin.infer.backends import OnnxBackend
from uod_plugin.infer.info import ModelInfo

WORTH_EXPORTING = 100
"""Frames, from which the first run has about made up for the export."""
MOST_FILES = 24
_SEAL_BYTES = 66


def recall(sha256: str, workers: int, threads: int) -> OnnxBackend | None:
    """The copy of the checkpoint with this digest, if it has been `remember`ed. This needs no PyTorch."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError, UodError):
        record = json.loads(_file(sha256, ".json").read_text(encoding="utf-8"))
        return _open(_folder() / record["onnx"], ModelInfo.read(record["metadata"]), workers, threads)
    return None


def remember(sha256: str, copy: OnnxBackend, metadata: Mapping[str, Any]) -> None:
    with suppress(OSError, UodError), atomic_file(_file(sha256, ".json")) as draft:
        draft.write_text(json.dumps({"onnx": copy.path.name, "metadata": metadata}), encoding="utf-8")


def onnx_copy(network: Any, info: ModelInfo, workers: int, threads: int) -> OnnxBackend | None:
    """`network` is fused, on the CPU, and in evaluation mode. None if ONNX cannot hold it."""
    if getattr(network, "end2end", False) or info.head == "RTDETRDecoder":
        return None  # they choose their best boxes themselves, and a trace fixes how many
    weights = [digest(tensor.numpy().tobytes()) for tensor in network.state_dict().values()]
    file = _file(f"{weights} {network} {network.yaml}", ".onnx")
    copy = _open(file, info, workers, threads)
    if copy:
        return copy
    with tempfile.TemporaryDirectory() as scratch:
        exported = Path(scratch, file.name)
        copy = _export(network, info, exported, workers, threads)
        with suppress(OSError, UodError):  # a home that cannot be written costs only time
            if copy:
                with atomic_file(file) as draft:
                    graph = exported.read_bytes()
                    draft.write_bytes(graph + _seal(graph))
                for old in sorted(file.parent.iterdir(), key=os.path.getmtime)[:-MOST_FILES]:
                    shutil.rmtree(old) if old.is_dir() else old.unlink()
    return copy


def _export(network: Any, info: ModelInfo, file: Path, workers: int, threads: int) -> OnnxBackend | None:
    import torch
    from ultralytics.utils.export.engine import torch2onnx
    from ultralytics.utils.torch_utils import TORCH_1_13

    from uod_plugin.models.onnx_ops import register_missing_operators
    from uod_plugin.models.torch_backend import BoxesAndScores

    register_missing_operators()
    graph, rng = BoxesAndScores(network, len(info.names)).eval(), np.random.default_rng(0)
    traced, other = (rng.random((1, info.channels, 3 * info.stride, n * info.stride), np.float32) for n in (2, 4))
    other = np.ascontiguousarray(other.swapaxes(2, 3))
    head = network.model[-1]
    head.dynamic = True  # or the trace would keep the grid of one shape
    try:
        with warnings.catch_warnings(), torch.inference_mode(False), torch.no_grad():
            warnings.simplefilter("ignore")
            axes = {"images": {2: "height", 3: "width"}, "output0": {2: "boxes"}}
            opset = 17 if TORCH_1_13 else 13  # with a layer norm as one operator
            torch2onnx(graph, torch.from_numpy(traced), str(file), opset=opset, dynamic=axes)
            wanted = graph(torch.from_numpy(other))[0].numpy()
        copy = OnnxBackend(file, workers, threads, info)
        return copy if np.allclose(copy(other), wanted, rtol=1e-3, atol=5e-3) else None
    except Exception:  # a layer that ONNX lacks, or that takes the traced shape alone
        return None
    finally:
        head.dynamic = False


def _open(file: Path, info: ModelInfo, workers: int, threads: int) -> OnnxBackend | None:
    try:
        stored = file.read_bytes()
        if not stored.endswith(_seal(stored[:-_SEAL_BYTES])):  # damage to the weights would load, and give wrong boxes
            return None
        del stored
        copy = OnnxBackend(file, workers, threads, info)
    except Exception:  # missing or damaged; ONNX Runtime has error types of its own
        return None
    with suppress(OSError):
        file.touch()  # the least recently used go first
    return copy


def _seal(graph: bytes) -> bytes:
    """Its digest, as a `doc_string` field of 64 bytes: with that at its end, the file is still valid ONNX."""
    return b"\x32\x40" + digest(graph).encode()


def _folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "uod_plugin", "exports")


def _file(contents: str, suffix: str) -> Path:
    # These dates change with each installation, whatever the version says, and when a layer's code is edited.
    code = [Path(__file__), *Path(__file__).parents[1].glob("nn/*.py")]
    makers = [max(map(os.path.getmtime, code)), *map(version, ("ultralytics", "torch", "timm"))]
    return _folder() / (digest(f"{contents} {makers}".encode())[:24] + suffix)
