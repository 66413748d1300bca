"""What `learn` takes from any source, and which of those frames it holds out."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Callable, Iterable, Sequence

import numpy as np

from uod_plugin.augment.scene import IGNORED, Scene
from uod_plugin.common.errors import UodError
from uod_plugin.infer import ModelInfo
from uod_plugin.motion.background import Sample, estimate

MOST_TO_LEARN, MOST_HELD_OUT = 300, 120  # frames, which stay in memory; a run has too few steps for more
HELD_OUT = 0.2  # of the frames with animals


@dataclass(frozen=True)
class LabelledFrame:
    """Its pixels are read only if it is used, and then once, in the order of the source."""

    read: Callable[[], np.ndarray]  # gives the BGR image, at any size
    xyxy: np.ndarray  # (n, 4) corners from 0 to 1
    classes: np.ndarray  # (n,) places in `Labelled.names`, or `IGNORED` for a region that is neither learnt nor scored
    clip: str  # the frames of one are held out together, where there are several
    neighbours: Callable[[], Iterable[np.ndarray]] = tuple  # gives about 11 frames from the seconds around it, if any
    negatives: float = 1.0  # the weight in the loss of what lies outside the boxes

    @property
    def has_animals(self) -> bool:
        return bool((self.classes != IGNORED).any())

    def scene(self, info: ModelInfo) -> Scene:
        """As the network sees it: at its scale and, for a motion model, with a background if the camera kept still."""
        frame = info.letterbox(self.read()).image
        samples = [Sample(info.letterbox(other).image) for other in self.neighbours()] if info.motion else []
        xyxy = self.xyxy * np.tile(frame.shape[1::-1], 2)
        return Scene(frame, estimate(samples, Sample(frame)), xyxy, self.classes, self.negatives)


@dataclass(frozen=True)
class Labelled:
    """`frames` are in the order of filming. Without an animal in `held_out`, some of them are held out instead."""

    source: str  # for messages
    names: Sequence[str]
    frames: Sequence[LabelledFrame]
    held_out: Sequence[LabelledFrame] = ()
    notes: Sequence[str] = ()

    def split(self) -> tuple[list[LabelledFrame], list[LabelledFrame]]:
        """The frames to learn from, and those to score on."""
        given = any(frame.has_animals for frame in self.held_out)
        if sum(frame.has_animals for frame in self.frames) < 2 - given:
            raise UodError(f"{self.source}: needs animals labelled in two frames, to learn from and to score on")
        to_learn, held_out = (self.frames, self.held_out) if given else _held_out(self.frames)
        return _thinned(to_learn, MOST_TO_LEARN), _thinned(held_out, MOST_HELD_OUT)


def _held_out(frames: Sequence[LabelledFrame]) -> tuple[Sequence[LabelledFrame], Sequence[LabelledFrame]]:
    """Whole clips from all over the source; or, if any of them would take most of the animals, the source's end."""
    places = [place for place, frame in enumerate(frames) if frame.has_animals]
    wanted, sizes = max(round(HELD_OUT * len(places)), 1), Counter(frames[place].clip for place in places)
    clips, chosen, taken = list(dict.fromkeys(frame.clip for frame in frames)), set(), 0
    for number in np.argsort(np.arange(1, len(clips) + 1) * 0.618034 % 1):  # the golden ratio spreads them evenly
        if taken < wanted and taken + sizes[clips[number]] <= min(2 * wanted + 1, len(places) / 2):
            chosen.add(clips[number])
            taken += sizes[clips[number]]
    if taken < wanted / 2:
        return frames[: places[-wanted]], frames[places[-wanted] :]
    return [frame for frame in frames if frame.clip not in chosen], [frame for frame in frames if frame.clip in chosen]


def _thinned(frames: Sequence[LabelledFrame], most: int) -> list[LabelledFrame]:
    """Evenly spread. Empty frames get a quarter of the places, and any that those with animals leave."""
    full, empty = ([n for n, frame in enumerate(frames) if frame.has_animals == wanted] for wanted in (True, False))
    count = min(len(full), most - min(len(empty), most // 4))
    shares = (full, count), (empty, min(len(empty), most - count))
    return [frames[n] for n in sorted(own[step * len(own) // share] for own, share in shares for step in range(share))]
