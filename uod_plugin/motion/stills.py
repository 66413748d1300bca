"""Backgrounds for clips that are stored as numbered images, in whatever order the images are asked for."""

from __future__ import annotations

from collections import OrderedDict
from pathlib import Path
from typing import Callable, Optional, Sequence

import numpy as np

from uod_plugin.motion.background import HISTORY, STEP, Sample, estimate, stacked, stacked_at, window

SHORTEST_CLIP = 3 * STEP + 1  # in a burst of fewer images, a fish moves too little to stay out of the background
Reader = Callable[[Path], Optional[np.ndarray]]


def backgrounds_note(had_one: Sequence[bool]) -> str:
    """A score depends on backgrounds, and they depend on how the images are named, so each run says this."""
    hint = "" if all(had_one) else f"; one needs a clip of {SHORTEST_CLIP} or more frames from a fixed camera"
    return f"{sum(had_one):,} of {len(had_one):,} images had a background{hint}"


class Stills:
    """Gives each image the input that `Estimator` would give it, were its clip a video. A short burst is photos."""

    def __init__(self, images: Sequence[Path], look_ahead: int) -> None:
        from uod_plugin.data.clips import clips_of  # it brings SciPy, which a video does without

        clips = clips_of(images).values()
        self.places = {file: (clip, place) for clip in clips for place, file in enumerate(clip)}
        """Each image's clip and its place there, in the order that is quickest to go through."""
        self._ahead = look_ahead // STEP
        self._samples: OrderedDict[Path, Sample | None] = OrderedDict()
        self._latest: tuple[Path | None, np.ndarray | None] = None, None

    def stacked(self, file: Path, image: np.ndarray, read: Reader) -> np.ndarray:
        """`image` is that of `file`. `read` gives any other's at the same scale, or None if it cannot."""
        clip, place = self.places[file]
        first = clip[place - place % STEP]
        anchor = self._sample(first, read) if len(clip) >= SHORTEST_CLIP else None
        if anchor is None:
            return stacked(image)
        if self._latest[0] != first:
            chosen = window(place // STEP, -(-len(clip) // STEP), self._ahead)
            samples = filter(None, [self._sample(clip[index * STEP], read) for index in chosen])
            self._latest = first, estimate(list(samples), anchor)
        return stacked_at(Sample(image), anchor, self._latest[1])

    def _sample(self, file: Path, read: Reader) -> Sample | None:
        if file not in self._samples:
            image = read(file)
            self._samples[file] = None if image is None else Sample(image)
            if len(self._samples) > 2 * (HISTORY + self._ahead):
                self._samples.popitem(last=False)
        return self._samples[file]
