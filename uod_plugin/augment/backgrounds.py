"""A training frame's background, as any use of the model might give it."""

from __future__ import annotations

import random
from typing import Sequence

import numpy as np

from uod_plugin.motion.background import LOOK_AHEAD, STEP, Sample, estimate, window

PHOTOS, LIVE, JUST_STARTED, DRIFTING = 0.2, 0.5, 0.3, 0.05  # shares of samples


def random_background(samples: Sequence[Sample], anchor: int) -> np.ndarray | None:
    """None, live or with look-ahead, played either way and from any start, so that one set of weights serves all."""
    if random.random() < PHOTOS:
        return None
    if random.random() < 0.5:
        samples, anchor = samples[::-1], len(samples) - 1 - anchor
    if random.random() < JUST_STARTED:
        start = max(anchor - random.randint(1, 12), 0)
        samples, anchor = samples[start:], anchor - start
    chosen = window(anchor, len(samples), 0 if random.random() < LIVE else LOOK_AHEAD // STEP)
    if len(chosen) > 12:  # half of them make nearly the same median, in a third of the time
        chosen = chosen[random.randrange(2) :: 2]
    if random.random() >= DRIFTING:
        return estimate([samples[index] for index in chosen], samples[anchor])
    speed = np.random.normal(0, (0.3, 1))  # pixels down and across, from one sample to the next
    shifts = ((speed * (index - anchor)).round().astype(int) for index in chosen)
    drifted = [Sample(np.roll(samples[index].picture, shift, (0, 1))) for index, shift in zip(chosen, shifts)]
    return estimate(drifted, samples[anchor])
