"""The search for k, r and gamma behind `restore=auto`."""

from __future__ import annotations

from dataclasses import replace
from typing import Callable, Iterable

import numpy as np

from uod_plugin.common.errors import UodError
from uod_plugin.restore.arrays import resized
from uod_plugin.restore.fish_school import fish_school
from uod_plugin.restore.quality import is_usable, log_guarded_quality
from uod_plugin.restore.restoration import Restoration

EVALUATIONS = 64
MAX_FRAMES = 6
_DEFAULTS = np.array([0.75, 0.45, 0.5])  # the default parameters, in the unit cube


def _nelder_mead(score: Callable[[np.ndarray], float], start: np.ndarray, evaluations: int, _seed: int) -> np.ndarray:
    from scipy.optimize import minimize  # takes longer to import than all the rest

    # Folding the cube's faces with a cosine, where bounds would clip, keeps the simplex from going flat against one.
    def point(angles: np.ndarray) -> np.ndarray:
        return (1 - np.cos(angles)) / 2

    first = np.arccos(1 - 2 * start)
    options = {"maxfev": evaluations, "initial_simplex": np.vstack([first, first - 0.5 * np.eye(start.size)])}
    return point(minimize(lambda angles: -score(point(angles)), first, method="Nelder-Mead", options=options).x)


OPTIMISERS: dict[str, Callable[..., np.ndarray]] = {"nelder-mead": _nelder_mead, "fish-school": fish_school}


def optimiser_named(name: str) -> Callable[..., np.ndarray]:
    if name not in OPTIMISERS:
        raise UodError(f"restore: unknown optimiser {name!r}; choose from {', '.join(OPTIMISERS)}")
    return OPTIMISERS[name]


def _at(point: np.ndarray, size: int) -> Restoration:
    # Rounded, so that the parameters in a log are the ones in use.
    k, r, gamma = round(8 * point[0], 2), round(10 ** (2 * point[1] - 2), 3), round(0.5 + point[2], 2)
    return Restoration("wiener", k, r, gamma, size)


def guarded_score(restoration: Restoration, frames: list[np.ndarray]) -> float:
    """What the search maximises: the mean log of the guarded quality over frames at network scale."""
    unfiltered = replace(restoration, k=0)
    return float(np.mean([log_guarded_quality(restoration(frame), unfiltered(frame)) for frame in frames]))


def search(images: Iterable[np.ndarray], size: int, optimiser: str = "nelder-mead", seed: int = 0) -> Restoration:
    """The best Wiener restoration at `size` for BGR uint8 images of any size. The same call gives the same result.

    It judges at most six, evenly spaced among those that are usable.
    """
    maximise = optimiser_named(optimiser)
    frames = [resized(image, size) for image in images if is_usable(image)]
    if not frames:
        raise UodError("restore=auto has no usable image: all are black, blown out or featureless; try wiener")
    frames = [frames[at] for at in np.linspace(0, len(frames) - 1, min(len(frames), MAX_FRAMES), dtype=int)]
    best = maximise(lambda point: guarded_score(_at(point, size), frames), _DEFAULTS, EVALUATIONS, seed)
    return _at(best, size)
