"""The boxes in chosen frames of a recording, from any detector, at little more than the cost of decoding."""

from __future__ import annotations

import os
import threading
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator, Tuple

import cv2
import numpy as np

from uod_plugin.common.errors import UodError
from uod_plugin.common.files import sha256_of
from uod_plugin.deploy.runner.boxes import IOU, candidates
from uod_plugin.deploy.runner.errors import RunnerError
from uod_plugin.deploy.runner.letterbox import Letterbox, Shape, fitted, input_shape
from uod_plugin.deploy.runner.networks import open_network
from uod_plugin.deploy.runner.pipeline import cores
from uod_plugin.integration import lookup
from uod_plugin.integration.telemetry import silence_runtimes
from uod_plugin.motion.background import CHANNELS, LOOK_AHEAD, STEP, Estimator
from uod_plugin.survey.checkpoint import Checkpoint, Network
from uod_plugin.video import Frame

LOWEST_SCORE = 0.05
MOST_BOXES = 3000  # a school can hold more than the 300 at which `yolo predict` stops
MOST_WORKERS = 8
USUAL_FPS = 28  # of cameras, which the background's window is reckoned in

Job = Tuple[Frame, Callable[[], np.ndarray]]
_loading = threading.RLock()  # a Dask worker watches several recordings at once


class Watcher:
    """A model that is ready to run. Several threads may watch with one."""

    def __init__(self, path: Path, names: Iterable[Any], workers: int) -> None:
        self.path, self.names, self._workers = path, tuple(map(str, names)), workers

    def watch(self, frames: Iterable[Frame], fps: float) -> Iterator[tuple[Frame, np.ndarray]]:
        """Each frame, in order, with its (n, 6) rows of x1, y1, x2, y2 in source pixels, score and class.

        `frames` are those sampled from one recording, `fps` to a second. A result may come many frames late.
        """
        waiting: deque[tuple[Frame, Future[np.ndarray]]] = deque()
        # Off this thread, which must keep feeding the decoder's threads.
        with ThreadPoolExecutor(self._workers) as pool:
            for frame, work in self._jobs(frames, fps):
                waiting.append((frame, pool.submit(self._run, work)))
                while waiting and (len(waiting) > self._workers or waiting[0][1].done()):
                    yield waiting[0][0], waiting.popleft()[1].result()
            yield from ((frame, boxes.result()) for frame, boxes in waiting)

    def _jobs(self, frames: Iterable[Frame], fps: float) -> Iterator[Job]:
        """Convert each frame, which only one thread may do, and give it with the rest of its work."""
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

    def __init__(
        self, path: Path, names: Iterable[Any], network_for: Callable[[Shape], tuple[Shape, Network]], motion: bool
    ) -> None:
        super().__init__(path, names, _cores())
        self._network_for, self._motion = network_for, motion

    def _jobs(self, frames: Iterable[Frame], fps: float) -> Iterator[Job]:
        prepared = map(self._prepare, frames)
        if not self._motion:
            return ((frame, partial(detect, None)) for _, (frame, detect) in prepared)
        # The background comes from the sampled frames alone, and looks ahead by as many samples as at the full rate.
        stride = max(round(USUAL_FPS / fps), 1)
        estimator = Estimator[Any](LOOK_AHEAD * max(stride, STEP) // STEP, stride)
        return ((frame, partial(detect, stack)) for (frame, detect), stack in estimator.run(prepared))

    def _prepare(self, frame: Frame) -> tuple[np.ndarray, tuple[Frame, Callable[[Any], np.ndarray]]]:
        height, width = frame.shape
        with _loading:
            canvas, network = self._network_for(frame.shape)
        boxed = Letterbox(frame.scaled(max(fitted(frame.shape, canvas))), canvas)

        def detect(stack: np.ndarray | None) -> np.ndarray:
            rows = candidates(network(boxed.tensor(stack)), LOWEST_SCORE)
            rows = rows[distinct(rows, IOU)[:MOST_BOXES]]
            rows[:, :4] = boxed.to_frame(rows[:, :4]) * np.tile((width / boxed.frame[1], height / boxed.frame[0]), 2)
            return rows

        return boxed.picture, (frame, detect)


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

    def _jobs(self, frames: Iterable[Frame], fps: float) -> Iterator[Job]:
        return ((frame, partial(self._predict, frame.image)) for frame in frames)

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
    return sha256_of(*sorted(filter(Path.is_file, path.rglob("[!.]*")))) if path.is_dir() else sha256_of(path)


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
        checkpoint = Checkpoint(path, sha256)
        if checkpoint.facts["is_plain"]:
            long_side, stride = imgsz or checkpoint.facts["imgsz"], checkpoint.facts["stride"]
            eager = None if on_cpu else checkpoint.eager(str(device))

            def network_for(frame: Shape) -> tuple[Shape, Network]:
                canvas = input_shape(frame, long_side, stride)
                return canvas, eager or checkpoint.exported(canvas)

            return _NetworkWatcher(path, checkpoint.facts["names"], network_for, checkpoint.facts["motion"])
    elif (on_cpu and (path.suffix.lower() == ".onnx" or path.name.endswith("_openvino_model"))) or _has_motion(path):
        with suppress(RunnerError):  # a larger batch or another kind of head, or a fault that Ultralytics will name
            network = open_network(path, _cores())
            if not network.names:
                raise UodError(f"{path}: lacks the class names that `yolo export` records")
            if imgsz and imgsz != max(network.shape):
                raise UodError(f"{path}: was exported for {max(network.shape)} px, not {imgsz}; leave --imgsz out")
            return _NetworkWatcher(
                path, network.names, lambda _: (network.shape, network), network.channels == CHANNELS
            )
    if _has_motion(path):
        raise UodError(f"{path}: this export of a motion model cannot be run here; give the checkpoint")
    from uod_plugin.integration.safe_loading import load_model

    return _PredictingWatcher(path, load_model(path), imgsz, device or (None if path.suffix == ".engine" else "cpu"))


def _has_motion(export: Path) -> bool:
    """Ultralytics' predictor would take each frame for a photo."""
    from uod_plugin.models.motion import takes_background

    return export.suffix.lower() != ".pt" and takes_background(export)


def _cores() -> int:
    """How many networks run side by side. Each has one thread, so the boxes do not depend on the machine's size."""
    return min(cores(), MOST_WORKERS)
