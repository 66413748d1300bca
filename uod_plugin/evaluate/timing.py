"""Time from a video file to boxes: each stage alone, and the whole with the stages overlapped.

Each model lives in a process of its own, so that its memory is its own. They take turns, so that a change in the
machine's load or clock falls on all alike.
"""

from __future__ import annotations

import functools
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from multiprocessing import get_context
from pathlib import Path
from typing import Sequence

import cv2
import numpy as np
import psutil

from uod_plugin.common.errors import UodError
from uod_plugin.deploy.runner.errors import RunnerError
from uod_plugin.deploy.runner.letterbox import Letterbox, Shape
from uod_plugin.deploy.runner.networks import Network, open_network
from uod_plugin.deploy.runner.pipeline import MAX_DECODER_THREADS, cores, detect, frame_boxes, share_out
from uod_plugin.deploy.runner.recording import Recording
from uod_plugin.motion.background import Estimator

RUNTIMES = ("torch", "onnx", "openvino")
_NOT_YET_EXPORTED = (".pt", ".yaml", ".yml")


@dataclass(frozen=True)
class Timing:
    """Times are means for a frame, and the medians of those over the rounds. `threads` is what the whole rate had."""

    model: str
    runtime: str
    precision: str
    input_shape: Shape
    threads: int
    frames: int
    boxes_per_frame: float
    decode_ms: float
    prepare_ms: float
    network_ms: float
    boxes_ms: float
    fps: float
    fps_range: tuple[float, float]
    peak_mb: float
    losses: tuple[str, ...]


@dataclass(frozen=True)
class _Job:
    model: Path
    shape: Shape | None  # None for a user's export, which has its own
    imgsz: int | None
    source: Path
    frames: int
    threads: int


@dataclass(frozen=True)
class _Round:
    network: tuple[str, str, Shape]
    frames: int
    boxes: int
    stages_ms: list[float]
    fps: float
    peak_mb: float
    losses: list[str]


def time_models(
    models: Sequence[str | Path],
    source: str | Path,
    *,
    runtime: str = "torch",
    quantize: int | None = None,
    data: Path | None = None,
    imgsz: int | None = None,
    frames: int = 100,
    rounds: int = 3,
    threads: int | None = None,
) -> list[Timing]:
    """Time each model on the first `frames` of `source`.

    An export runs as it is. A checkpoint or YAML runs in `runtime`, with an input in the video's shape whose long side
    is `imgsz`, or else the size that the first of them was trained at.
    """
    if runtime not in RUNTIMES:
        raise UodError(f"--runtime {runtime}: choose from {', '.join(RUNTIMES)}")
    if quantize is not None and (quantize != 8 or runtime == "torch"):
        raise UodError(f"--quantize {quantize}: only 8 is faster on a CPU, and it needs --runtime onnx or openvino")
    if runtime != "torch" and not any(Path(model).suffix.lower() in _NOT_YET_EXPORTED for model in models):
        raise UodError("--runtime and --quantize are for checkpoints and YAMLs; an export runs as it is")
    threads, long_side = threads or cores(), imgsz
    with ExitStack() as stack:
        try:
            frame = next(iter(Recording(Path(source)))).image.shape[:2]
            jobs = []
            for model in map(Path, models):
                shape = None
                if model.suffix.lower() in _NOT_YET_EXPORTED:
                    scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                    model, shape = _prepare(model, scratch, frame, long_side, runtime, quantize, data)
                    long_side = max(shape)
                jobs.append(_Job(model, shape, imgsz, Path(source), frames, threads))
            pools = [stack.enter_context(ProcessPoolExecutor(1, get_context("spawn"))) for _ in jobs]
            turns = [[pool.submit(_round, job).result() for pool, job in zip(pools, jobs)] for _ in range(rounds)]
        except RunnerError as error:
            raise UodError(str(error)) from None
    return [_summary(str(model), threads, measured) for model, measured in zip(models, zip(*turns))]


def _prepare(
    model: Path, scratch: Path, frame: Shape, imgsz: int | None, runtime: str, quantize: int | None, data: Path | None
) -> tuple[Path, Shape]:
    from uod_plugin.deploy.exporting import export_into, load_detector, shape_for

    detector = load_detector(model)
    shape = shape_for(detector, frame, imgsz)
    if runtime != "torch":
        model = export_into(scratch, detector, shape, data, format=runtime, quantize=quantize)[0]
    return model, shape


@functools.lru_cache(maxsize=None)
def _network(job: _Job) -> Network:
    cv2.setNumThreads(0)
    workers, threads = share_out(job.threads)
    if job.shape is None or job.model.suffix.lower() not in _NOT_YET_EXPORTED:
        network = open_network(job.model, workers, threads)
        if job.imgsz and not job.shape and not 0 <= max(network.shape) - job.imgsz < 32:
            raise UodError(
                f"{job.model}: was exported for {max(network.shape)} px and cannot run at --imgsz {job.imgsz}"
            )
        return network
    import torch

    from uod_plugin.deploy.exporting import TorchNetwork, load_detector

    module = load_detector(job.model).eval().fuse(verbose=False)
    torch.set_num_threads(threads)
    return TorchNetwork(module, job.shape)


def _round(job: _Job) -> _Round:
    network, process = _network(job), psutil.Process()
    for _ in range(2):  # another model has just had the caches
        network(np.zeros((1, network.channels, *network.shape), np.float32))
    stages_ms = _stages_ms(network, job)
    recording = Recording(job.source, min(job.threads, MAX_DECODER_THREADS))
    frames, boxes, peak, start_s = 0, 0, 0, time.perf_counter()
    for found in detect(network, islice(recording, job.frames), share_out(job.threads)[0]):
        frames, boxes, peak = frames + 1, boxes + len(found.boxes), max(peak, process.memory_info().rss)
    fps = frames / (time.perf_counter() - start_s)
    described = network.runtime, network.precision, network.shape
    return _Round(described, frames, boxes, stages_ms, fps, peak / 1e6, recording.losses)


def _stages_ms(network: Network, job: _Job) -> list[float]:
    """One stage at a time. The decoder gets one thread, since more would work ahead during the other stages."""
    laps, start_s = [], time.perf_counter()
    estimator = Estimator[None](look_ahead=0)  # costs as much as with look-ahead, and holds no frame back
    for frame in islice(Recording(job.source, threads=1), job.frames):
        decoded_s = time.perf_counter()
        letterbox = Letterbox(frame.image, network.shape)
        tensor = letterbox.tensor(None if network.channels == 3 else estimator.push(letterbox.picture, None)[0][1])
        prepared_s = time.perf_counter()
        output = network(tensor)
        inferred_s = time.perf_counter()
        frame_boxes(output, letterbox, iou=network.iou)
        laps.append(np.diff([start_s, decoded_s, prepared_s, inferred_s, time.perf_counter()]))
        start_s = time.perf_counter()
    return (np.mean(laps[1:] or laps, 0) * 1000).tolist()  # the first lap includes opening the file


def _summary(model: str, threads: int, rounds: Sequence[_Round]) -> Timing:
    first, rates = rounds[0], [one.fps for one in rounds]
    decode_ms, prepare_ms, network_ms, boxes_ms = np.median([one.stages_ms for one in rounds], 0).tolist()
    return Timing(
        model,
        *first.network,
        threads=threads,
        frames=first.frames,
        boxes_per_frame=first.boxes / first.frames,
        decode_ms=decode_ms,
        prepare_ms=prepare_ms,
        network_ms=network_ms,
        boxes_ms=boxes_ms,
        fps=float(np.median(rates)),
        fps_range=(min(rates), max(rates)),
        peak_mb=max(one.peak_mb for one in rounds),
        losses=tuple(first.losses),
    )
