"""Ultralytics' solutions pass their own defaults as if the user had given them, which would override the model's."""

from __future__ import annotations

from typing import Any, Callable

from uod_plugin.integration.modes import is_ours
from uod_plugin.integration.seams import wrap


def patch(solutions: Any) -> None:
    wrap(getattr(solutions, "BaseSolution", None), "__init__", _init)


def _init(stock: Callable[..., None], solution: Any, /, *args: Any, **given: Any) -> None:
    stock(solution, *args, **given)
    if is_ours(solution.model):
        solution.track_add_args = {name: value for name, value in solution.track_add_args.items() if name in given}
