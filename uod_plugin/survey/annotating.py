"""A copy of a recording's counted stretch, with boxes and counts drawn in."""

from __future__ import annotations

import colorsys
from collections import Counter
from contextlib import closing
from fractions import Fraction
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from matplotlib import get_data_path
from PIL import Image, ImageDraw, ImageFont

from uod_plugin.survey.counts import Counts
from uod_plugin.survey.footage import Footage
from uod_plugin.survey.recordings import Recording
from uod_plugin.survey.settings import Settings
from uod_plugin.video import Sampling, VideoWriter


def annotate(recording: Recording, counts: Counts, settings: Settings, path: Path) -> None:
    """Between samples, a box glides to where its track is next. The copy's clock starts at its first frame.

    Photos become a video in which each is shown for a second.
    """
    scan = counts.scan
    times, numbers = scan.samples["time_s"], scan.samples["frame"]
    boxes: list[dict[int, tuple[str, list[float]]]] = [{} for _ in range(len(times) + 1)]
    for sample, track, species, box in counts.boxes():
        boxes[sample][track] = species, box[:4]
    footage = Footage(recording, Sampling(None, times[0], settings.end_s))
    with closing(footage.frames()) as frames, VideoWriter(path, scan.account_of(0).fps or 1) as writer:
        for frame in frames:
            at = int(np.searchsorted(numbers, frame.index, "right")) - 1
            if at < 0 or (scan.is_photos and numbers[at] != frame.index):
                continue
            since_s = frame.time_s - times[at]
            share = since_s / (times[at + 1] - times[at]) if since_s and at + 1 < len(times) else 0.0
            writer.pixel_aspect = Fraction(frame.pixel_aspect).limit_denominator(1000)
            image = frame.image
            size = max(round(max(image.shape) / 80), 10)
            for track, (species, corners) in boxes[at].items():
                if track in boxes[at + 1] or share < 0.5:
                    goal = boxes[at + 1].get(track, (species, corners))[1]
                    x1, y1, x2, y2 = (round(old + share * (new - old)) for old, new in zip(corners, goal))
                    cv2.rectangle(image, (x1, y1), (x2, y2), _colour(track), max(size // 10, 1))
                    label = _label(f"{species[:40]} {track}", size, _colour(track))
                    _paste(image, label, x1, y1 - len(label))
            seen = sorted(Counter(species[:40] for species, _ in boxes[at].values()).items())
            caption = [f"{frame.time_s:.1f} s", *(f"{species}: {number}" for species, number in seen)]
            _paste(image, _label("   ".join(caption), size, (255, 255, 255)), 0, 0)
            writer.write(image, at if scan.is_photos else max(frame.time_s - times[0], 0))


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
