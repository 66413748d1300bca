"""A copy of a recording's counted stretch, with boxes and counts drawn in."""

from __future__ import annotations

import colorsys
from collections import Counter
from contextlib import closing
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from matplotlib import get_data_path
from PIL import Image, ImageDraw, ImageFont

from uod_plugin.survey.counts import Counts
from uod_plugin.survey.footage import ROUNDING_S, Footage
from uod_plugin.survey.recordings import Recording
from uod_plugin.survey.settings import Settings
from uod_plugin.video import VideoWriter


def annotate(recording: Recording, counts: Counts, settings: Settings, path: Path) -> None:
    """Between samples, a box glides to where its track is next. The copy's clock starts at its first frame."""
    times = counts.scan.samples["time_s"]
    boxes: list[dict[int, tuple[str, list[float]]]] = [{} for _ in range(len(times) + 1)]
    for sample, track, species, box in counts.boxes():
        boxes[sample][track] = species, box[:4]
    fps = next(file.fps for file in counts.scan.accounts if file.frames_decoded)
    with closing(Footage(recording).frames()) as frames, VideoWriter(path, fps) as writer:
        for frame in frames:
            if frame.time_s + ROUNDING_S >= settings.end_s:
                break
            at = int(np.searchsorted(times, frame.time_s, "right")) - 1
            if at < 0:
                continue
            share = (frame.time_s - times[at]) / (times[at + 1] - times[at]) if at + 1 < len(times) else 0.0
            image = frame.image
            size = max(round(max(image.shape) / 80), 10)
            for track, (species, corners) in boxes[at].items():
                if track in boxes[at + 1] or share < 0.5:
                    goal = boxes[at + 1].get(track, (species, corners))[1]
                    x1, y1, x2, y2 = (round(old + share * (new - old)) for old, new in zip(corners, goal))
                    cv2.rectangle(image, (x1, y1), (x2, y2), _colour(track), max(size // 10, 1))
                    label = _label(f"{species[:40]} {track}", size, _colour(track))
                    _paste(image, label, x1, y1 - len(label))
            numbers = sorted(Counter(species[:40] for species, _ in boxes[at].values()).items())
            caption = [f"{frame.time_s:.1f} s", *(f"{species}: {number}" for species, number in numbers)]
            _paste(image, _label("   ".join(caption), size, (255, 255, 255)), 0, 0)
            writer.write(image, frame.time_s - times[0])


def _colour(track: int) -> tuple[int, ...]:
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(track * 0.618 % 1, 0.65, 1))


@lru_cache(maxsize=1024)
def _label(text: str, size: int, colour: tuple[int, ...]) -> np.ndarray:
    """Drawn by Pillow, since OpenCV 4 has no letters beyond ASCII."""
    font = ImageFont.truetype(str(Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")), size)
    label = Image.new("RGB", (round(font.getlength(text)) + 4, round(size * 1.25)), colour)
    ImageDraw.Draw(label).text((2, 0), text, (0, 0, 0), font)
    return np.asarray(label)


def _paste(image: np.ndarray, label: np.ndarray, left: int, top: int) -> None:
    left, top = max(left, 0), max(top, 0)
    room = image[top : top + label.shape[0], left : left + label.shape[1]]
    room[:] = label[: room.shape[0], : room.shape[1]]
