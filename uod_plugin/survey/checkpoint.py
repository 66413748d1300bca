"""A checkpoint as a fast network. On a CPU it runs in ONNX Runtime, from an export that is cached.

So only its first use has to import PyTorch.
"""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import tempfile
import threading
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, Callable

import numpy as np

from uod_plugin.common.errors import UodError
from uod_plugin.common.files import atomic_file
from uod_plugin.deploy.runner.errors import RunnerError
from uod_plugin.deploy.runner.letterbox import Shape
from uod_plugin.deploy.runner.networks import open_network

CACHED_MODELS = 8

Network = Callable[[np.ndarray], np.ndarray]


class Checkpoint:
    """A `.pt` file, which is loaded only for what the cache lacks."""

    def __init__(self, path: Path, sha256: str) -> None:
        self._path = path
        self._yolo: Any = None
        self._networks: dict[Shape, Network] = {}
        self._cache = _cache_folder(sha256)
        try:
            self.facts = json.loads((self._cache / "facts.json").read_text())
        except (OSError, ValueError):
            self.facts = self._read_facts()
            self._keep("facts.json", json.dumps(self.facts).encode())

    def exported(self, canvas: Shape) -> Network:
        if canvas not in self._networks:
            name = "{}x{}.onnx".format(*canvas)
            try:
                self._networks[canvas] = open_network(self._cache / name)
            except RunnerError:
                self._networks[canvas] = self._export(canvas, name)
        return self._networks[canvas]

    def eager(self, device: str) -> Network:
        import torch
        from ultralytics.nn.autobackend import AutoBackend
        from ultralytics.utils.torch_utils import select_device

        try:
            place = select_device(device, verbose=False)
        except (ValueError, RuntimeError) as error:
            raise UodError(f"--device {device}: {str(error).strip().splitlines()[0]}") from None
        backend = AutoBackend(self._load().model, place, verbose=False, end2end=False).eval()
        lock = threading.Lock()  # a head keeps its grid between calls

        def network(tensor: np.ndarray) -> np.ndarray:
            with lock, torch.inference_mode():
                output = backend(torch.from_numpy(tensor).to(place))
            return np.asarray((output if isinstance(output, torch.Tensor) else output[0])[0].float().cpu())

        return network

    def _export(self, canvas: Shape, name: str) -> Network:
        from uod_plugin.deploy.exporting import export_into

        with tempfile.TemporaryDirectory() as scratch:
            try:
                # ONNX Runtime simplifies the graph itself.
                file, _ = export_into(Path(scratch), self._load().model, canvas, format="onnx", simplify=False)
                network = open_network(file)
            except (UodError, RunnerError):  # a layer that ONNX lacks
                return self.eager("cpu")
            self._keep(name, file.read_bytes())
        return network

    def _load(self) -> Any:
        from uod_plugin.integration.safe_loading import load_model

        self._yolo = self._yolo or load_model(self._path)
        return self._yolo

    def _read_facts(self) -> dict[str, Any]:
        from uod_plugin.integration.runs import is_plain_detector
        from uod_plugin.models.motion import takes_background
        from uod_plugin.restore import Restoration

        yolo = self._load()
        restore = getattr(yolo.model, "yaml", {}).get("restore")
        in_colour = getattr(yolo.model, "yaml", {}).get("channels", 3) != 1
        return {
            "is_plain": is_plain_detector(yolo) and in_colour and (not restore or Restoration(**restore).in_graph),
            "motion": takes_background(yolo.model),
            "names": list(yolo.names.values()),
            "imgsz": int(np.max(yolo.overrides.get("imgsz", 640))),
            "stride": int(yolo.model.stride.max()),
        }

    def _keep(self, name: str, content: bytes) -> None:
        with suppress(OSError):  # a home that cannot be written costs only time
            with atomic_file(self._cache / name) as draft:
                draft.write_bytes(content)
            for old in sorted(self._cache.parent.iterdir(), key=os.path.getmtime)[:-CACHED_MODELS]:
                shutil.rmtree(old, ignore_errors=True)


def _cache_folder(sha256: str) -> Path:
    # This file's date changes with each installation, whatever the version says.
    makers = f"{sha256} {os.path.getmtime(__file__)} {version('ultralytics')} {version('torch')}"
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(home, "uod_plugin", "exports", hashlib.sha256(makers.encode()).hexdigest()[:24])
