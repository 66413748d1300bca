"""Matching a dataset's classes with a model's, by name."""

from __future__ import annotations

from typing import Iterable, Sequence


def class_key(name: str) -> str:
    """What two spellings of one class share: `Sea_urchin` is `sea urchin`."""
    return " ".join(name.casefold().replace("_", " ").replace("-", " ").split())


def match_classes(wanted: Iterable[str], known: Iterable[str], by_order: bool = False) -> list[int]:
    """For each of the `wanted` names, its index in `known`, or -1 if it is not there exactly once.

    Lists of one length match by order if one of them only numbers its classes, or with `by_order`.
    """
    theirs, ours = list(map(class_key, wanted)), list(map(class_key, known))
    if ours == theirs or (len(ours) == len(theirs) and (by_order or _is_unnamed(ours) or _is_unnamed(theirs))):
        return list(range(len(ours)))
    return [ours.index(key) if ours.count(key) == 1 else -1 for key in theirs]


def _is_unnamed(keys: Sequence[str]) -> bool:
    return all(key in (str(index), f"class {index}", f"class{index}") for index, key in enumerate(keys))
