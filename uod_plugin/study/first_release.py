"""A folder of version 0.1.0 keeps that version's recipe and random start, or one table would hold runs of two kinds."""

from __future__ import annotations

from typing import Any, Mapping

from uod_plugin.integration.lookup import CFG
from uod_plugin.integration.options import load_arguments

NOTE = (
    "Version 0.1.0 began this folder, so the papers' models keep its defaults: unless the study says otherwise, they "
    "start from random weights and train with AdamW. A new --out takes today's defaults."
)


def is_changed(recipe: Any) -> bool:
    return recipe == load_arguments(CFG / "recipes" / "underwater.yaml")


def as_recorded(recipe: Any) -> Any:
    """What 0.1.0 read where `recipe` now stands. It left the warm-up to Ultralytics."""
    return (
        {name: value for name, value in _adamw().items() if name != "warmup_epochs"} if is_changed(recipe) else recipe
    )


def to_train_with(options: Mapping[str, Any], recipe: Any) -> dict[str, Any]:
    """`options`, with whatever undoes the change in a model's own `recipe`."""
    return {**(_adamw() if is_changed(recipe) else {}), **options}


def _adamw() -> dict[str, Any]:
    return load_arguments(CFG / "recipes" / "adamw.yaml")
