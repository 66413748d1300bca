"""The artificial fish school with which RIRD-YOLOv3 (section 2.3) searches for its parameters."""

from __future__ import annotations

from typing import Callable

import numpy as np

FISH = 5
TRIES = 2
CROWDED = 0.75  # the share of the school that, in sight, makes a place not worth going to


def fish_school(score: Callable[[np.ndarray], float], start: np.ndarray, evaluations: int, seed: int) -> np.ndarray:
    """The best point of the unit cube found in `evaluations` calls of `score`. One fish begins at `start`."""
    rng = np.random.default_rng(seed)
    seen: list[tuple[float, np.ndarray]] = []

    def taste(point: np.ndarray) -> tuple[float, np.ndarray]:
        if len(seen) == evaluations:
            return -np.inf, point
        point = point.clip(0, 1)
        seen.append((score(point), point))
        return seen[-1]

    def swim(fish: tuple[float, np.ndarray], sight: float) -> tuple[float, np.ndarray]:
        food, place = fish
        near = [other for other in school if other is not fish and np.linalg.norm(other[1] - place) < sight]
        if near and len(near) < CROWDED * FISH:
            # Follow the best neighbour, or else swarm to the neighbours' centre.
            goal = max(near, key=lambda other: other[0])
            if goal[0] <= food and len(near) > 1:
                goal = taste(np.mean([other[1] for other in near], axis=0))
            if goal[0] > food:
                return taste(place + (goal[1] - place) * rng.uniform(0.5, 1.5))
        for _ in range(TRIES):  # prey
            found = taste(place + sight * rng.uniform(-0.5, 0.5, place.size))
            if found[0] > food:
                return found
        return taste(place + sight * rng.uniform(-0.1, 0.1, place.size))

    school = [taste(point) for point in (start, *rng.random((FISH - 1, start.size)))]
    while len(seen) < evaluations:
        for number, fish in enumerate(school):
            school[number] = swim(fish, sight=0.25 ** (len(seen) / evaluations))
    return max(seen, key=lambda tasted: tasted[0])[1]
