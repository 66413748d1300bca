"""Which animal a box shows: the one whose course and size make it most likely.

Each track has a Kalman filter for its centre, in which the velocity fades. Its errors are reckoned in the box's own
width and height, and with heavy tails, because fish dart. The settings were chosen on DeepFish's train and val clips,
with `benchmarks/track_identity.py`.
"""

from typing import Dict, List, Sequence

import numpy as np

from .assignment import assign

MEMORY_S = 1.5  # for an animal that is no longer seen
_JITTER, _SPEED, _ACCELERATION = 0.1, 1.0, 1.5  # standard deviations, in sides of the box and seconds
_FADING_S = 2.0
_SIZE_JITTER, _SIZE_DRIFT = 0.3, 0.4  # of the logarithm of a side
_DOUBT = 4  # the squared error, in variances, from which the filter widens
_TAILS = 4  # degrees of freedom of Student's t
_MISS_COST, _STRAY_COST, _NEW_TRACK_COST, _CLASS_COST = 2.0, 1.5, 4.5, 0.5  # negative logarithms of likelihoods


class Track:
    """A `box` is its centre's x and y, its width and height, and its class. `id` is 0 until the track is confirmed.

    It `has_course` once a box has been where the filter expected one.
    """

    def __init__(self, box: Sequence[float], step: int, time_s: float) -> None:
        self.id, self.first_box, self.has_course = 0, box, False
        self.restart(box, (0.0, 0.0), step, time_s)

    def restart(self, box: Sequence[float], velocity: Sequence[float], step: int, time_s: float) -> None:
        self.box, self.step, self.time_s = box, step, time_s
        self.state = (*box[:2], *velocity, _JITTER**2, 0.0, _SPEED**2)  # then the covariance, the same on both axes


def follow(tracks: List[Track], boxes: List[List[float]], step: int, time_s: float) -> Dict[int, Track]:
    """The track of each box that has one, by the box's place. Those tracks move on to their boxes."""
    old = np.array([(*one.state, *one.box[2:], one.step, one.time_s, one.has_course) for one in tracks])
    new, side, (class_id, last_step, last_s, has_course) = np.array(boxes), old[:, 7:9], old[:, 9:].T
    elapsed_s, (place_var, cross_var, speed_var) = np.abs(time_s - last_s), old[:, 4:7].T
    left = np.exp(-elapsed_s / _FADING_S)
    run_s, noise = _FADING_S * (1 - left), _ACCELERATION**2
    place, velocity = old[:, :2] + old[:, 2:4] * run_s[:, None], old[:, 2:4] * left[:, None]
    place_var = place_var + 2 * run_s * cross_var + run_s**2 * (speed_var + noise * elapsed_s / 3)
    cross_var = left * (cross_var + run_s * speed_var) + noise * run_s**2 / 2
    speed_var = left**2 * speed_var + noise * run_s

    error_var, size_var = place_var + _JITTER**2, _SIZE_JITTER**2 + _SIZE_DRIFT**2 * elapsed_s
    cost = _surprise([(new[:, axis] - place[:, axis, None]) / side[:, axis, None] for axis in (0, 1)], error_var)
    cost += _surprise([np.log(new[:, 2 + axis]) - np.log(side[:, axis, None]) for axis in (0, 1)], size_var)
    cost += (_MISS_COST * np.log(step - last_step) + _STRAY_COST * (1 - has_course))[:, None]
    cost += _CLASS_COST * (class_id[:, None] != new[:, 4])

    pairs = assign(cost.T, cost.T < _NEW_TRACK_COST, unpaired=_NEW_TRACK_COST)
    to, at = np.array(pairs, int).reshape(-1, 2).T
    error, place_var, cross_var, speed_var = new[to, :2] - place[at], place_var[at], cross_var[at], speed_var[at]
    # A box far from its expected place shows that the filter was too sure of itself, as when a fish darts.
    doubt = np.maximum(((error / side[at]) ** 2).sum(1) / error_var[at] / _DOUBT, 1)
    place_var, cross_var, speed_var = place_var * doubt, cross_var * doubt, speed_var * doubt
    place_gain, speed_gain = place_var / (place_var + _JITTER**2), cross_var / (place_var + _JITTER**2)
    states = np.column_stack(
        (
            place[at] + place_gain[:, None] * error,
            velocity[at] + speed_gain[:, None] * error,
            place_var * (1 - place_gain),
            cross_var * (1 - place_gain),
            speed_var - speed_gain * cross_var,
        )
    )
    for (row, column), state in zip(pairs, states.tolist()):
        track = tracks[column]
        track.state, track.box, track.step, track.time_s, track.has_course = state, boxes[row], step, time_s, True
    return {row: tracks[column] for row, column in pairs}


def _surprise(errors: List[np.ndarray], variance: np.ndarray) -> np.ndarray:
    """(tracks, boxes): the negative logarithm of the density of an error on two axes, less a constant."""
    squared = (errors[0] ** 2 + errors[1] ** 2) / variance[:, None]
    return np.asarray((_TAILS / 2 + 1) * np.log1p(squared / _TAILS) + np.log(variance)[:, None])
