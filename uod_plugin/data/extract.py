"""Cuts the labelled frames out of a video."""

from __future__ import annotations

from pathlib import Path
from typing import Iterator, NamedTuple, Sequence

import cv2

from uod_plugin.common.errors import UodError
from uod_plugin.data.annotations import VideoFrame
from uod_plugin.data.ledger import Ledger
from uod_plugin.video import Frame, VideoReader


class Extracted(NamedTuple):
    size: tuple[int, int]  # width and height
    number: int
    time_s: float


def extract(video: Path, targets: Sequence[tuple[VideoFrame, Path]], ledger: Ledger) -> dict[Path, Extracted]:
    """Write each frame to its path, and return those that the video holds."""
    written = {}
    try:
        with VideoReader(video) as reader:
            for frame, (wanted, path) in _matches(reader, targets):
                image = (
                    cv2.resize(frame.image, wanted.size, interpolation=cv2.INTER_AREA) if wanted.size else frame.image
                )
                path.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())
                written[path] = Extracted((image.shape[1], image.shape[0]), frame.index, frame.time_s)
            for loss in reader.losses:
                ledger.add("noted", f"the video is damaged: {loss}", video)
    except UodError as error:
        ledger.add("skipped", error, video)
    return written


def _matches(
    reader: VideoReader, targets: Sequence[tuple[VideoFrame, Path]]
) -> Iterator[tuple[Frame, tuple[VideoFrame, Path]]]:
    by_number = {target[0].number: target for target in targets if target[0].time_s is None}
    by_time = sorted(((t[0].time_s, t) for t in targets if t[0].time_s is not None), key=lambda pair: -pair[0])
    reach_s = 0.75 / reader.fps  # farther than this from any frame, the one that was labelled is lost
    previous = None
    for frame in reader:
        if frame.index in by_number:
            yield frame, by_number.pop(frame.index)
        while by_time and by_time[-1][0] <= frame.time_s:
            time_s, target = by_time.pop()
            nearest = previous if previous and time_s - previous.time_s < frame.time_s - time_s else frame
            if abs(nearest.time_s - time_s) <= reach_s:
                yield nearest, target
        if not by_number and not by_time:
            return
        previous = frame
    yield from ((previous, target) for time_s, target in by_time if previous and time_s - previous.time_s <= reach_s)
