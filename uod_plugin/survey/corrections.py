"""What typed counts do to a recording's animals."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from uod_plugin.survey.counts import NO_SAMPLE, Animals, model_animals, unboxed
from uod_plugin.survey.review import Review
from uod_plugin.survey.scan import Scan


def corrected_animals(scan: Scan, species: Sequence[str], review: Review) -> Animals:
    """The frame that was shown has the reviewer's count, and a frame with more loses its weakest boxes.

    Classes that were given one name add up. A further species is the whole count of that species in the frame.
    """
    animals = model_animals(scan, species)
    verdicts = {at: verdict.counts for at in range(len(species)) if (verdict := review.get((scan.recording, at)))}
    if not any(verdicts.values()):
        return animals
    named = [[count.name for count in verdicts.get(at, ())] or [name] for at, name in enumerate(species)]
    names = tuple(dict.fromkeys(name for some in named for name in some))
    places = {name: place for place, name in enumerate(names)}
    boxes, classes = animals.boxes, scan.classes[scan.tracks > 0]
    boxes["species"] = np.array([places[some[0]] for some in named])[classes]
    kept, added, peaks = np.ones(len(boxes), bool), [], {}
    for class_id, ((name, maxn), *_) in verdicts.items():
        rows = np.flatnonzero(classes == class_id)
        samples, seen_at = boxes["sample"][rows], scan.shown.get(class_id, NO_SAMPLE)
        rank = np.arange(len(rows)) - np.searchsorted(samples, samples)
        kept[rows[np.lexsort((-boxes["score"][rows], samples))[rank >= maxn]]] = False
        added.append(unboxed(seen_at, places[name], maxn - int((samples == seen_at).sum())))
        peaks.update({name: seen_at} if maxn and seen_at != NO_SAMPLE else {})
    boxes = np.concatenate([boxes[kept], *(row[row["number"] > 0] for row in added)])
    followed = {names[place] for place in np.unique(boxes["species"][boxes["sample"] != NO_SAMPLE])}
    glimpsed = {names[place] for place in boxes["species"][boxes["sample"] == NO_SAMPLE]}
    for class_id, (_, *others) in verdicts.items():
        seen_at = scan.shown.get(class_id, NO_SAMPLE)
        for name, maxn in others:
            there = boxes["number"][(boxes["species"] == places[name]) & (boxes["sample"] == seen_at)].sum()
            boxes = np.concatenate([boxes, unboxed(seen_at, places[name], maxn - there)]) if maxn > there else boxes
            glimpsed.add(name)
    reviewed = frozenset(count.name for counts in verdicts.values() for count in counts)
    return Animals(names, boxes, reviewed, peaks, frozenset(glimpsed - followed))
