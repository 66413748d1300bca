"""Whether a run was still learning when it ended."""

from __future__ import annotations

import math
from statistics import fmean
from typing import Sequence

FEWEST_EPOCHS = 5
_GAIN = 0.02
_FLOOR = 0.01  # a val mAP50-95 below this is noise


def still_learning(val_curve: Sequence[float], loss_curve: Sequence[float]) -> bool:
    """Whether the last fifth of the epochs beat the fifth before by 2%, on val or else in the training loss.

    A run too short to tell counts as still learning.
    """
    if len(loss_curve) < FEWEST_EPOCHS:
        return True
    on_val = max(val_curve, default=0) >= _FLOOR
    curve = val_curve if on_val else [-loss for loss in loss_curve]
    span = math.ceil(len(curve) / 5)
    before, last = fmean(curve[-2 * span : -span]), fmean(curve[-span:])
    return not last - before <= _GAIN * abs(before)  # so written, a loss of NaN has not converged
