"""Frames to boxes, with the stages overlapped."""

import os
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Deque, Iterable, Iterator, NamedTuple, Optional, Tuple

import numpy as np

from .background import LOOK_AHEAD, Estimator, stacked
from .boxes import CONF, IOU, select
from .frame import Frame
from .letterbox import Letterbox
from .networks import Network

MAX_WORKERS = 4  # each holds a set of activations
MAX_DECODER_THREADS = 4  # each holds a full-size frame
Shrunk = Tuple[int, float, Letterbox]  # a frame's number and time, and its picture at the network's size


class Detections(NamedTuple):
    number: int
    time_s: float
    boxes: np.ndarray  # (n, 6): x1, y1, x2, y2 in the frame's pixels, score, class


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def share_out(threads: int) -> Tuple[int, int]:
    """Workers, and threads for each. A small network gains more from several frames at once than from threads."""
    workers = min(threads, MAX_WORKERS)
    return workers, threads // workers


def frame_boxes(output: np.ndarray, letterbox: Letterbox, conf: float = CONF, iou: float = IOU) -> np.ndarray:
    boxes = select(output, conf, iou)
    boxes[:, :4] = letterbox.to_frame(boxes[:, :4])
    return boxes


def prepared(
    network: Network, frames: Iterable[Frame], look_ahead: Optional[int]
) -> Iterator[Tuple[Shrunk, Optional[np.ndarray]]]:
    """Each frame, and for a motion model its `stacked` input. With `look_ahead=None` each is a photo."""
    shrunk = ((frame.number, frame.time_s, Letterbox(frame.image, network.shape)) for frame in frames)
    if network.channels == 3 or look_ahead is None:
        return ((frame, None if network.channels == 3 else stacked(frame[2].picture)) for frame in shrunk)
    return Estimator[Shrunk](look_ahead).run((frame[2].picture, frame) for frame in shrunk)


def detect(
    network: Network,
    frames: Iterable[Frame],
    workers: int = 1,
    conf: float = CONF,
    iou: Optional[float] = None,
    look_ahead: Optional[int] = LOOK_AHEAD,
) -> Iterator[Detections]:
    """Each frame's boxes, in order. This thread decodes and shrinks frames while `workers` run the network.

    With one worker and no look-ahead nothing is read ahead, so a live source's frame is as fresh as it can be.
    """

    def finish(frame: Shrunk, stack: Optional[np.ndarray]) -> Detections:
        number, time_s, letterbox = frame
        return Detections(number, time_s, frame_boxes(network(letterbox.tensor(stack)), letterbox, conf, overlap))

    overlap = network.iou if iou is None else iou
    jobs = prepared(network, frames, look_ahead)
    if workers == 1:
        yield from (finish(*job) for job in jobs)
        return
    pending: Deque[Future] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for job in jobs:
            pending.append(pool.submit(finish, *job))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
