"""What counts that were typed in a spreadsheet do to a recording's animals."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Callable, Mapping

import numpy as np

from uod_plugin.survey.counts import NO_SAMPLE, Animals, unboxed
from uod_plugin.survey.edits import Typed
from uod_plugin.survey.scan import Scan


@dataclass(frozen=True)
class TypedCount:
    """For one class. `step` is its place among the recording's steps, and `overruled` another that it did not see."""

    counts: list[Typed]
    who: str
    step: int
    overruled: TypedCount | None = None

    def spelt(self, spelling: Callable[[str], str]) -> TypedCount:
        return replace(self, counts=[(spelling(name), maxn, sample) for name, maxn, sample in self.counts])

    def __str__(self) -> str:
        return ", ".join(f"{maxn} {name}" for name, maxn, _ in self.counts)


def with_typed_counts(
    animals: Animals, classes: np.ndarray, steps: np.ndarray, typed: Mapping[int, TypedCount], scan: Scan
) -> Animals:
    """The frame of a count has that many, and a frame with more loses its weakest boxes, unless they were named later.

    `classes` and `steps` have each box's class and the step of its verdict. Classes that were given one name add up.
    A further species is the whole count of that species in its frame. Nobody has then said which of the class's tracks
    are which, so none of its species has a MeanCount.
    """
    boxes, places = animals.boxes, {name: place for place, name in enumerate(animals.names)}
    kept, added, peaks = np.ones(len(boxes), bool), [], {}
    mixed: set[str] = set()

    def frame_of(class_id: int, sample: int | None) -> int:
        return scan.shown.get(class_id, NO_SAMPLE) if sample is None or sample >= len(scan.samples) else sample

    for class_id, one in typed.items():
        name, maxn, sample = one.counts[0]
        seen_at = frame_of(class_id, sample)
        rows = np.flatnonzero((boxes["species"] == places[name]) & ((classes == class_id) | (steps >= 0)))
        rows = rows[np.lexsort((-boxes["score"][rows], steps[rows] < one.step, boxes["sample"][rows]))]
        samples = boxes["sample"][rows]
        rank = np.arange(len(rows)) - np.searchsorted(samples, samples)
        kept[rows[(rank >= maxn) & (steps[rows] < one.step)]] = False
        added.append(unboxed(seen_at, places[name], maxn - int((samples == seen_at).sum())))
        peaks.update({name: seen_at} if maxn and seen_at != NO_SAMPLE else {})
        present = {other for other, number, _ in one.counts if number}
        # The reviews that version 0.1.0 stored have no `who`, and keep the figures that it gave.
        if one.who and len(present) > 1 and (steps[rows[kept[rows]]] < 0).any():
            mixed |= present
    boxes = np.concatenate([boxes[kept], *(row[row["number"] > 0] for row in added)])
    followed = {animals.names[place] for place in np.unique(boxes["species"][boxes["sample"] != NO_SAMPLE])}
    glimpsed = {animals.names[place] for place in boxes["species"][boxes["sample"] == NO_SAMPLE]}
    for class_id, one in typed.items():
        for name, maxn, sample in one.counts[1:]:
            seen_at = frame_of(class_id, sample)
            there = boxes["number"][(boxes["species"] == places[name]) & (boxes["sample"] == seen_at)].sum()
            boxes = np.concatenate([boxes, unboxed(seen_at, places[name], maxn - there)]) if maxn > there else boxes
            glimpsed.add(name)
    reviewed = animals.reviewed | {name for one in typed.values() for name, _, _ in one.counts}
    glimpsed = glimpsed - followed | mixed
    return replace(animals, boxes=boxes, reviewed=reviewed, peaks=peaks, glimpsed=frozenset(glimpsed))
