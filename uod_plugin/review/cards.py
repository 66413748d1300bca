"""A row for each animal of a recording, with all that the grid sorts and shows by."""

from __future__ import annotations

import numpy as np

from uod_plugin.survey.portraits import PORTRAIT
from uod_plugin.survey.review import NOT_COUNTED, Review

OPEN, NAMED, REJECTED, MASKED = range(4)
NO_NAME = -1
CARD = np.dtype(
    [
        *PORTRAIT.descr,
        ("recording", "<i4"),
        ("state", "i1"),
        ("name", "<i4"),  # the code of the name under which it counts
        ("suggestion", "<i4"),
        ("sureness", "<f4"),
        ("crowd", "<f4"),  # its fullest frame's share of the recording's fullest, in open animals
        ("can_raise", "?"),
        ("is_disputed", "?"),
    ],
    align=True,
)


class Codes:
    """Numbers for names, so that a whole season's cards are one array."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self._codes: dict[str, int] = {}

    def __call__(self, name: str) -> int:
        if name not in self._codes:
            self._codes[name] = len(self.names)
            self.names.append(name)
        return self._codes[name]


def cards_of(review: Review, portraits: np.ndarray, place: int, codes: Codes) -> np.ndarray:
    """Without suggestions, but for those of `uod survey --species`."""
    standing, tracks, cards = review.standing, portraits["track"], np.zeros(len(portraits), CARD)
    for field in PORTRAIT.names or ():
        cards[field] = portraits[field]
    species, is_decided = standing.species[tracks], standing.step[tracks] >= 0
    counts = species != NOT_COUNTED
    cards["recording"], cards["suggestion"] = place, NO_NAME
    cards["state"] = np.where(counts, np.where(is_decided, NAMED, OPEN), np.where(is_decided, REJECTED, MASKED))
    cards["name"] = np.array([*map(codes, standing.names), NO_NAME])[species]
    cards["is_disputed"] = np.isin(tracks, list(review.conflicts)) if review.conflicts else False
    if review.guesses:
        sureness = [review.guesses.get(review.origin_of(track), ("", 0))[1] for track in tracks.tolist()]
        cards["sureness"] = sureness
        cards["suggestion"] = np.where((cards["sureness"] > 0) & (cards["state"] == OPEN), cards["name"], NO_NAME)
    crowd, can_raise = _stakes(review)
    cards["crowd"], cards["can_raise"] = crowd[tracks], can_raise[tracks]
    return cards


def _stakes(review: Review) -> tuple[np.ndarray, np.ndarray]:
    """By track: its `crowd`, and whether it could raise the MaxN of a species that is named in this recording.

    It could if, in one of its frames, the named animals of that species and all the open ones outnumber that MaxN.
    """
    standing, samples, tracks = review.standing, review.boxes["sample"], review.boxes["track"]
    length, is_open, is_named = len(review.scan.samples), standing.is_open[tracks], standing.is_named[tracks]
    present = np.bincount(samples[is_open], minlength=length)
    could = np.full(length, not is_named.any())
    species, named_at = standing.species[tracks[is_named]], samples[is_named]
    for one in np.flatnonzero(np.bincount(species)):
        series = np.bincount(named_at[species == one], minlength=length)
        could |= series + present > series.max()
    crowd, can_raise = np.zeros(len(standing.step), np.float32), np.zeros(len(standing.step), bool)
    np.maximum.at(crowd, tracks, (present / present.max(initial=1)).astype(np.float32)[samples])
    can_raise[tracks[could[samples]]] = True
    return crowd, can_raise
