"""The boxes in chosen frames of a recording, from any detector, at little more than the cost of decoding.

On a CPU a checkpoint runs in ONNX Runtime. Its export is cached, so that only its first use has to import PyTorch.
"""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import tempfile
import threading
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator

import cv2
import numpy as np

from uod_plugin.deploy.runner.boxes import IOU, candidates
from uod_plugin.deploy.runner.errors import RunnerError
from uod_plugin.deploy.runner.letterbox import Letterbox, Shape, fitted, input_shape
from uod_plugin.deploy.runner.networks import open_network
from uod_plugin.errors import UodError
from uod_plugin.files import atomic_file
from uod_plugin.integration import lookup
from uod_plugin.integration.telemetry import silence_runtimes
from uod_plugin.video import Frame

LOWEST_SCORE = 0.05
MOST_BOXES = 3000  # a school can hold more than the 300 at which `yolo predict` stops
MOST_WORKERS = 8
CACHED_MODELS = 8

Network = Callable[[np.ndarray], np.ndarray]
_loading = threading.RLock()  # a Dask worker watches several recordings at once


class Watcher:
    """A model that is ready to run. Several threads may watch with one."""

    def __init__(self, path: Path, names: Iterable[Any], workers: int) -> None:
        self.path, self.names, self._workers = path, tuple(map(str, names)), workers

    def watch(self, frames: Iterable[Frame], wanted: Callable[[Frame], bool]) -> Iterator[tuple[Frame, np.ndarray]]:
        """Each wanted frame, in order, with its (n, 6) rows of x1, y1, x2, y2 in source pixels, score and class.

        `frames` are all those of one recording, and `wanted` is asked once about each, in order. A result may come
        any number of frames late.
        """
        waiting: deque[tuple[Frame, Future[np.ndarray]]] = deque()
        # Off this thread, which must keep feeding the decoder's threads.
        with ThreadPoolExecutor(self._workers) as pool:
            for frame in frames:
                if wanted(frame):
                    waiting.append((frame, pool.submit(self._run, self._prepare(frame))))
                while waiting and (len(waiting) > self._workers or waiting[0][1].done()):
                    yield waiting[0][0], waiting.popleft()[1].result()
            yield from ((frame, boxes.result()) for frame, boxes in waiting)

    def _prepare(self, frame: Frame) -> Callable[[], np.ndarray]:
        """Convert the frame, which only one thread may do, and return the rest of the work."""
        raise NotImplementedError

    def _run(self, work: Callable[[], np.ndarray]) -> np.ndarray:
        try:
            rows = work().astype(np.float32)
        except UodError:
            raise
        except Exception as error:  # each runtime has errors of its own
            cause = str(error).replace("ERROR ❌️ ", "").strip().partition("\n")[0]
            raise UodError(f"{self.path}: cannot be run: {cause}") from error
        return rows[(rows[:, 2:4] > rows[:, :2]).all(1)]  # a box in the letterbox's padding is clipped to nothing


class _NetworkWatcher(Watcher):
    """Feeds the network itself. `network_for` gives the input's shape and the network for frames of a shape."""

    def __init__(self, path: Path, names: Iterable[Any], network_for: Callable[[Shape], tuple[Shape, Network]]) -> None:
        super().__init__(path, names, _cores())
        self._network_for = network_for

    def _prepare(self, frame: Frame) -> Callable[[], np.ndarray]:
        height, width = frame.shape
        with _loading:
            canvas, network = self._network_for(frame.shape)
        boxed = Letterbox(frame.scaled(max(fitted(frame.shape, canvas))), canvas)

        def detect() -> np.ndarray:
            rows = candidates(network(boxed.tensor()), LOWEST_SCORE)
            rows = rows[distinct(rows, IOU)[:MOST_BOXES]]
            rows[:, :4] = boxed.to_frame(rows[:, :4]) * np.tile((width / boxed.frame[1], height / boxed.frame[0]), 2)
            return rows

        return detect


class _PredictingWatcher(Watcher):
    """Leaves all to Ultralytics' predictor: for other kinds of detector, other runtimes, and CLAHE."""

    def __init__(self, path: Path, yolo: Any, imgsz: int | None, device: str | None) -> None:
        if yolo.task not in ("detect", "segment", "pose"):
            raise UodError(f"{path}: is a model for {yolo.task}, and gives no upright boxes to count")
        self._yolo, self._lock = yolo, threading.Lock()
        self._settings: dict[str, Any] = {"conf": LOWEST_SCORE, "max_det": MOST_BOXES, "device": device}
        self._settings.update({"verbose": False, "save": False}, **({"imgsz": imgsz} if imgsz else {}))
        self.path = path
        self._run(lambda: self._predict(np.zeros((64, 64, 3), np.uint8)))  # an export is loaded by its first use
        super().__init__(path, yolo.names.values(), 1)

    def _prepare(self, frame: Frame) -> Callable[[], np.ndarray]:
        image = frame.image
        return lambda: self._predict(image)

    def _predict(self, image: np.ndarray) -> np.ndarray:
        with self._lock:
            return np.asarray(self._yolo.predict(image, **self._settings)[0].boxes.data.float().cpu())


def distinct(rows: np.ndarray, overlap: float) -> np.ndarray:
    """The places, best first, of the boxes that no better one of any class overlaps by an IoU over `overlap`."""
    corners = rows[:, :4].astype(np.float64)
    corners[:, 2:] -= corners[:, :2]
    return np.array(cv2.dnn.NMSBoxes(corners.tolist(), rows[:, 4].tolist(), 0, overlap), np.intp).ravel()


def find_model(name: str | Path) -> Path:
    """The local or packaged file or folder behind a model's name."""
    path = Path(name) if os.path.exists(name) else lookup.packaged(Path(name))
    if path is None:
        raise UodError(f"{name}: no such model file; nothing is downloaded")
    if path.suffix.lower() in (".yaml", ".yml"):
        raise UodError(f"{name}: is a YAML file, not a trained model")
    if path.suffix.lower() == ".torchscript":
        raise UodError(f"{name}: TorchScript is code, which `uod` does not run; give the checkpoint or an ONNX file")
    return path.absolute()


def model_hash(path: Path) -> str:
    """SHA-256 of the file, or of a folder's files in the order of their names."""
    digest = hashlib.sha256()
    for file in sorted(filter(Path.is_file, path.rglob("[!.]*"))) if path.is_dir() else [path]:
        with file.open("rb") as stream:
            while block := stream.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()


def open_watcher(path: Path, sha256: str, imgsz: int | None = None, device: str | None = None) -> Watcher:
    """The model with this hash, loaded once in each process. It runs on the CPU unless `device` names another."""
    with _loading:
        return _open(path, sha256, imgsz, device)


@lru_cache(maxsize=1)
def _open(path: Path, sha256: str, imgsz: int | None, device: str | None) -> Watcher:
    silence_runtimes()
    if not path.exists() or model_hash(path) != sha256:
        raise UodError(f"{path}: is missing, or is not the model that this run began with")
    on_cpu = device in (None, "cpu")
    if path.suffix.lower() == ".pt":
        checkpoint = _Checkpoint(path, sha256)
        if checkpoint.facts["is_plain"]:
            long_side, stride = imgsz or checkpoint.facts["imgsz"], checkpoint.facts["stride"]
            eager = None if on_cpu else checkpoint.eager(str(device))

            def network_for(frame: Shape) -> tuple[Shape, Network]:
                canvas = input_shape(frame, long_side, stride)
                return canvas, eager or checkpoint.exported(canvas)

            return _NetworkWatcher(path, checkpoint.facts["names"], network_for)
    elif on_cpu and (path.suffix.lower() == ".onnx" or path.name.endswith("_openvino_model")):
        with suppress(RunnerError):  # a larger batch or another kind of head, or a fault that Ultralytics will name
            network = open_network(path, _cores())
            if not network.names:
                raise UodError(f"{path}: lacks the class names that `yolo export` records")
            if imgsz and imgsz != max(network.shape):
                raise UodError(f"{path}: was exported for {max(network.shape)} px, not {imgsz}; leave --imgsz out")
            return _NetworkWatcher(path, network.names, lambda _: (network.shape, network))
    from uod_plugin.integration.safe_loading import load_model

    return _PredictingWatcher(path, load_model(path), imgsz, device or (None if path.suffix == ".engine" else "cpu"))


class _Checkpoint:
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
        from uod_plugin.restore import Restoration

        yolo = self._load()
        restore = getattr(yolo.model, "yaml", {}).get("restore")
        in_colour = getattr(yolo.model, "yaml", {}).get("channels", 3) != 1
        return {
            "is_plain": is_plain_detector(yolo) and in_colour and (not restore or Restoration(**restore).in_graph),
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


def _cores() -> int:
    """How many networks run side by side. Each has one thread, so the boxes do not depend on the machine's size."""
    return min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, MOST_WORKERS)
