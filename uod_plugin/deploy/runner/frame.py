"""What every source gives."""

from typing import NamedTuple

import numpy as np


class Frame(NamedTuple):
    number: int  # in the source, from 0, counting those that were lost or dropped
    time_s: float  # presentation time in a file; Unix time of arrival from a live source
    image: np.ndarray  # upright, BGR
