"""The grid: which animals are shown next, and in which groups."""

from __future__ import annotations

from typing import Any, Callable, Iterator, Mapping

import numpy as np
from scipy.cluster import hierarchy

from uod_plugin.evaluate.matching import areas
from uod_plugin.review.cards import MASKED, NAMED, NO_NAME, OPEN, REJECTED
from uod_plugin.review.session import Session
from uod_plugin.species.features import unit_rows
from uod_plugin.survey import edits

SURE = 0.5  # a weaker suggestion is not offered
SHOWN, SHOWN_UNSORTED, MOST_SHOWN = 24, 96, 2000  # cards of a group, at first and when more are asked for
CLEAR = 64  # pixels: a larger animal is no easier to name
LOOKALIKES = 12  # in a group, on average

Json = Any
FeaturesOf = Callable[[np.ndarray], "np.ndarray | None"]


def grid(session: Session, features_of: FeaturesOf, view: str, place: int | None, more: Mapping[str, int]) -> Json:
    """`view` is open, rest or reviewed. `more` says how many cards of a group are wanted, by its key."""
    cards = session.cards if place is None else session.sheets[place].cards
    is_open, matters = cards["state"] == OPEN, _matters(session, cards)
    views = {"open": is_open & matters, "rest": is_open & ~matters, "reviewed": ~is_open}
    if view not in views:
        view = "open"
    shown = _Shown(session, cards, more)
    groups = list(shown.conflicts())
    groups += shown.reviewed() if view == "reviewed" else shown.to_review(views[view], features_of)
    return {"groups": groups, "totals": {name: int(chosen.sum()) for name, chosen in views.items()}}


def suggestion_of(cards: np.ndarray) -> np.ndarray:
    return np.where((cards["state"] == OPEN) & (cards["sureness"] >= SURE), cards["suggestion"], NO_NAME)


def _matters(session: Session, cards: np.ndarray) -> np.ndarray:
    """It could raise a MaxN, or is taken for a species that nobody has named in its recording."""
    likely = suggestion_of(cards)
    if len(set(session.survey.species)) > 1:
        likely = np.where(likely == NO_NAME, cards["name"], likely)
    rejected, named = session.codes(edits.REJECTED), cards["state"] == NAMED
    is_there = np.zeros((len(session.sheets), len(session.codes.names) + 1), bool)
    is_there[cards["recording"][named], cards["name"][named]] = is_there[:, [rejected, NO_NAME]] = True
    return cards["can_raise"] | ~is_there[cards["recording"], likely]


class _Shown:
    def __init__(self, session: Session, cards: np.ndarray, more: Mapping[str, int]) -> None:
        self._session, self._cards, self._more = session, cards, more

    def conflicts(self) -> Iterator[Json]:
        disputed = np.flatnonzero(self._cards["is_disputed"])
        if len(disputed):
            cards = self._first("conflict", disputed, SHOWN)
            group = self._group("conflict", "conflict", None, cards, len(disputed))
            for card, shown in zip(cards, group["cards"]):
                review, track = self._session.review(int(card["recording"])), int(card["track"])
                sides = review.verdicts[track], review.conflicts[track]
                shown["sides"] = [{"name": self._session.history.spelt(one.name), "who": one.who} for one in sides]
            yield group

    def reviewed(self) -> Iterator[Json]:
        cards, names = self._cards, self._session.codes.names
        named = cards["state"] == NAMED
        codes = sorted(np.unique(cards["name"][named]).tolist(), key=lambda code: names[code].casefold())
        kinds = [("named", names[code], named & (cards["name"] == code)) for code in codes]
        kinds += [("rejected", None, cards["state"] == REJECTED), ("masked", None, cards["state"] == MASKED)]
        for kind, name, chosen in kinds:
            if len(places := np.flatnonzero(chosen)):
                key = f"{kind} {name}"
                yield self._group(key, kind, name, self._first(key, places, SHOWN), len(places))

    def to_review(self, chosen: np.ndarray, features_of: FeaturesOf) -> Iterator[Json]:
        """Within each group, the animals of the fullest frames are shown first, unless they are specks or unsure."""
        cards, names = self._cards, self._session.codes.names
        places = np.flatnonzero(chosen)
        suggested = suggestion_of(cards)[places]
        ease = np.where(
            suggested == NO_NAME, _sides(cards["xyxy"][places]).clip(max=CLEAR), cards["sureness"][places] ** 4
        )
        order = np.argsort(-cards["crowd"][places] * ease, kind="stable")
        places, suggested = places[order], suggested[order]
        codes, sizes = np.unique(suggested[suggested != NO_NAME], return_counts=True)
        for code in codes[np.argsort(-sizes, kind="stable")].tolist():
            key, own = f"suggested {names[code]}", places[suggested == code]
            first = self._first(key, own, SHOWN)
            yield self._group(key, "suggested", names[code], first[np.argsort(-first["sureness"])], len(own))
        unsorted = places[suggested == NO_NAME]
        first = self._first("unsorted", unsorted, SHOWN_UNSORTED)
        parts = list(_lookalikes(first, features_of(first)))
        for at, (kind, part) in enumerate(parts, start=1):
            yield self._group(
                "unsorted", kind, None, part, len(part) + (at == len(parts)) * (len(unsorted) - len(first))
            )

    def _first(self, key: str, places: np.ndarray, count: int) -> np.ndarray:
        return self._cards[places[: min(self._more.get(key, count), MOST_SHOWN)]]

    def _group(self, key: str, kind: str, name: str | None, cards: np.ndarray, total: int) -> Json:
        sheets, names = self._session.sheets, self._session.codes.names
        fields = "recording", "track", "id", "sample", "frame", "time_s", "state", "name"
        shown = [
            {
                "recording": place,
                "animal": sheets[place].keys.get(track, str(track)),
                "crop": str(crop),
                "sample": sample,
                "frame": frame,
                "time": time_s,
                "verdict": names[code] if state == NAMED else edits.REJECTED if state == REJECTED else None,
            }
            for place, track, crop, sample, frame, time_s, state, code in zip(*(cards[one].tolist() for one in fields))
        ]
        return {"key": key, "kind": kind, "name": name, "total": total, "cards": shown}


def _sides(xyxy: np.ndarray) -> np.ndarray:
    return np.sqrt(areas(xyxy))


def _lookalikes(cards: np.ndarray, features: np.ndarray | None) -> Iterator[tuple[str, np.ndarray]]:
    """Clusters, those of the largest animals first, and then the cards that have no features yet."""
    is_known = np.zeros(len(cards), bool) if features is None else np.asarray(features.any(1))
    if features is None or is_known.sum() < 3:
        is_known[:] = False
    else:
        rows = unit_rows(features[is_known] - features[is_known].mean(0))
        distances = np.sqrt((2 - 2 * rows @ rows.T).clip(0)[np.triu_indices(len(rows), 1)])
        tree = hierarchy.linkage(distances, "ward")
        order = hierarchy.leaves_list(tree)
        clusters = hierarchy.fcluster(tree, max(round(len(rows) / LOOKALIKES), 2), "maxclust")[order]
        parts = [cards[is_known][order[clusters == cluster]] for cluster in np.unique(clusters)]
        for part in sorted(parts, key=lambda part: -float(np.median(_sides(part["xyxy"])))):
            yield "alike", part
    if not is_known.all():
        yield "unsorted", cards[~is_known]
