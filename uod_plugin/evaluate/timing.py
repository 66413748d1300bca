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

from uod_plugin.common.cores import core_count
from uod_plugin.common.errors import UodError
from uod_plugin.deploy.runner.command import share_out
from uod_plugin.deploy.runner.video_file import VideoFile
from uod_plugin.infer import Backend, Detector, open_backend
from uod_plugin.infer.letterbox import Shape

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
    is `imgsz`, or else the size at which the first of them would run.
    """
    if runtime not in RUNTIMES:
        raise UodError(f"--runtime {runtime}: choose from {', '.join(RUNTIMES)}")
    if quantize is not None and (quantize != 8 or runtime == "torch"):
        raise UodError(f"--quantize {quantize}: only 8 is faster on a CPU, and it needs --runtime onnx or openvino")
    if runtime != "torch" and not any(Path(model).suffix.lower() in _NOT_YET_EXPORTED for model in models):
        raise UodError("--runtime and --quantize are for checkpoints and YAMLs; an export runs as it is")
    threads, long_side = threads or core_count(), imgsz
    with ExitStack() as stack:
        frame, jobs = next(iter(VideoFile(Path(source)))).image.shape[:2], []
        for model in map(Path, models):
            size = imgsz
            if model.suffix.lower() in _NOT_YET_EXPORTED:
                scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                model, shape = _prepare(model, scratch, frame, long_side, runtime, quantize, data)
                size = long_side = max(shape)
            jobs.append(_Job(model, size, Path(source), frames, threads))
        pools = [stack.enter_context(ProcessPoolExecutor(1, get_context("spawn"))) for _ in jobs]
        turns = [[pool.submit(_round, job).result() for pool, job in zip(pools, jobs)] for _ in range(rounds)]
    return [_summary(str(model), threads, measured) for model, measured in zip(models, zip(*turns))]


def _prepare(
    model: Path, scratch: Path, frame: Shape, imgsz: int | None, runtime: str, quantize: int | None, data: Path | None
) -> tuple[Path, Shape]:
    from uod_plugin.deploy.exporting import export_into, input_shape, load_network

    network = load_network(model)
    shape = input_shape(network, frame, imgsz)
    if runtime != "torch":
        model = export_into(scratch, network, shape, data, format=runtime, quantize=quantize)
    return model, shape


@functools.lru_cache(maxsize=None)
def _backend(job: _Job) -> Backend:
    cv2.setNumThreads(0)
    if job.model.suffix.lower() not in _NOT_YET_EXPORTED:
        return open_backend(job.model, *share_out(job.threads))
    from uod_plugin.deploy.exporting import load_network
    from uod_plugin.models.torch_backend import TorchBackend

    return TorchBackend(job.model, load_network(job.model), threads=job.threads)


def _round(job: _Job) -> _Round:
    backend, process = _backend(job), psutil.Process()
    stages_ms, shape = _stages_ms(backend, job)
    video = VideoFile(job.source, job.threads)
    frames, boxes, peak, start_s = 0, 0, 0, time.perf_counter()
    for found in Detector(backend, imgsz=job.imgsz).run(islice(video, job.frames)):
        frames, boxes, peak = frames + 1, boxes + len(found), max(peak, process.memory_info().rss)
    fps = frames / (time.perf_counter() - start_s)
    return _Round(
        (backend.runtime, backend.info.precision, shape), frames, boxes, stages_ms, fps, peak / 1e6, video.losses
    )


def _stages_ms(backend: Backend, job: _Job) -> tuple[list[float], Shape]:
    """One stage at a time, and the input's shape. The decoder gets one thread, since more would work ahead."""
    detector = Detector(backend, imgsz=job.imgsz, look_ahead=0)  # as dear as with look-ahead, and holds no frame back
    laps, start_s = [], time.perf_counter()
    for frame in islice(VideoFile(job.source, threads=1), job.frames):
        decoded_s = time.perf_counter()
        [prepared] = detector.prepare(frame)
        tensor = prepared[0].tensor()
        prepared_s = time.perf_counter()
        output = backend(tensor)
        inferred_s = time.perf_counter()
        detector.decode(prepared, output)
        laps.append(np.diff([start_s, decoded_s, prepared_s, inferred_s, time.perf_counter()]))
        start_s = time.perf_counter()
    # The first laps open the file, and win the caches back from another model.
    return (np.mean(laps[2:] or laps, 0) * 1000).tolist(), prepared[0].canvas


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
