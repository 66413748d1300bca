"""Features of every animal's crop, and from those, names for the animals that nobody has named."""

from __future__ import annotations

import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

import numpy as np

from uod_plugin.common.files import atomic_file
from uod_plugin.review import processes
from uod_plugin.review.cards import CARD, NAMED, OPEN, REJECTED
from uod_plugin.review.session import Session
from uod_plugin.species.ridge import RidgeClassifier, thinned
from uod_plugin.survey import edits
from uod_plugin.survey.crops import decoded
from uod_plugin.survey.examples import best_embedder
from uod_plugin.survey.portraits import crops_of

SUGGESTED = np.dtype([("id", "<i8"), ("suggestion", "<i4"), ("sureness", "<f4")])
SAVED_EVERY = 256  # crops, once a recording has that many
BATCH = 32  # crops that are read between two looks at the log


class Features(NamedTuple):
    """Of one recording. `ids` rise. A crop that could not be had has a row of zeros."""

    ids: np.ndarray
    rows: np.ndarray

    def has(self, ids: np.ndarray) -> np.ndarray:
        return np.isin(ids, self.ids)

    def of(self, ids: np.ndarray) -> np.ndarray:
        return self.rows[np.searchsorted(self.ids, ids)]


class Suggester:
    """Works in its own thread. `version` rises when suggestions change, and `waiting` crops have no features yet."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._features: list[Features | None] = [None] * len(session.sheets)
        self._classifier: RidgeClassifier | None = None
        self._examples = b""
        self._stale: set[int] = set()  # recordings whose suggestions are older than the classifier
        self.version, self.waiting, self.note, self.is_busy = 0, len(session.cards), "", True
        self.first = 0  # the recording to serve first: the one that is being looked at
        self._shown = np.zeros(0, CARD)
        self._process, self._pipe = processes.start(_embed)
        threading.Thread(target=self._run, daemon=True).start()

    def close(self) -> None:
        self._process.kill()

    def status(self) -> dict[str, object]:
        is_busy = self._process.is_alive() and (self.is_busy or self._session.changed.is_set())
        return {"version": self.version, "waiting": self.waiting, "note": self.note, "isBusy": is_busy}

    def features_to_show(self, cards: np.ndarray) -> np.ndarray | None:
        """Those that are missing are made next."""
        self._shown = cards
        return self.features(cards)

    def features(self, cards: np.ndarray) -> np.ndarray | None:
        """A row for each card, of zeros if it has none yet. None if none has."""
        found = None
        for place in np.unique(cards["recording"]).tolist():
            features, at = self._features[place], np.flatnonzero(cards["recording"] == place)
            if features is not None and len(features.ids):
                found = np.zeros((len(cards), features.rows.shape[1]), np.float32) if found is None else found
                rows = np.searchsorted(features.ids, cards["id"][at]).clip(max=len(features.ids) - 1)
                is_known = features.ids[rows] == cards["id"][at]
                found[at[is_known]] = features.rows[rows[is_known]]
        return found

    def _run(self) -> None:
        try:
            self._backbone, width, self.note = self._pipe.recv()
            self._features = [self._load(place, width) for place in range(len(self._features))]
            self.version += 1
            while True:
                self.is_busy = True
                self._session.changed.clear()
                self._fit()
                self._predict()
                if not self._embed_some() and not self._stale:
                    self.is_busy = False
                    self._session.changed.wait()
        except Exception as error:  # the review goes on without suggestions, and says why
            self.note = f"Suggestions have stopped ({type(error).__name__}: {error}). Start the review again."
            self.waiting = 0
            self.close()

    def _cards(self) -> list[np.ndarray]:
        with self._session.current() as session:
            return [sheet.cards for sheet in session.sheets]

    def _fit(self) -> None:
        """With fewer than two names, of which "not an animal" is one, any fish would be given the only one."""
        with self._session.current() as session:
            cards, names = session.cards, [*session.codes.names, edits.REJECTED]
        decided = cards[np.isin(cards["state"], (NAMED, REJECTED))]
        decided = decided[thinned(decided["name"].tolist())] if len(decided) else decided
        features = self.features(decided)
        if features is not None:
            decided, features = decided[features.any(1)], features[features.any(1)]
        examples = b"" if features is None else decided["id"].tobytes() + decided["name"].tobytes()
        if examples != self._examples:
            labels, earlier = [names[code] for code in decided["name"].tolist()], self._classifier
            self._examples = examples
            self._classifier = None if features is None or len(set(labels)) < 2 else RidgeClassifier(features, labels)
            self._stale |= set(range(len(self._features)) if earlier or self._classifier else ())

    def _predict(self) -> None:
        """A season takes seconds, so a newer decision breaks it off. The next round goes on from there."""
        cards, has_changed = self._cards(), False
        for place in sorted(self._stale, key=lambda place: (place - self.first) % len(cards)):
            features, suggested = self._features[place], None
            if self._classifier and features:
                ids = np.intersect1d(cards[place]["id"][cards[place]["state"] == OPEN], features.ids)
                ids = ids[features.of(ids).any(1)]
                scores, suggested = self._classifier.scores(features.of(ids)), np.zeros(len(ids), SUGGESTED)
                suggested["id"], suggested["sureness"] = ids, scores.max(1)
            with self._session.current() as session:
                if self._classifier and suggested is not None:
                    codes = np.array([session.codes(name) for name in self._classifier.names])
                    suggested["suggestion"] = codes[scores.argmax(1)]
                session.suggest(place, suggested)
            self._stale.discard(place)
            has_changed = True
            if self._session.changed.is_set():
                self.first = (place + 1) % len(cards)
                break
        self.version += has_changed

    def _embed_some(self) -> bool:
        """Named animals come first, then those on the page, then the fullest frames. False if none is left."""
        missing = [
            cards[~features.has(cards["id"])] for cards, features in zip(self._cards(), self._features) if features
        ]
        self.waiting = sum(map(len, missing))
        if not self.waiting:
            return False
        urgency = [np.where(np.isin(one["state"], (NAMED, REJECTED)), 2, one["crowd"]) for one in missing]
        shown = self._shown
        for place in np.unique(shown["recording"]).tolist():
            urgency[place] += np.isin(missing[place]["id"], shown["id"][shown["recording"] == place])
        place = max(range(len(missing)), key=lambda at: urgency[at].max(initial=-1))
        count = min(int((urgency[place] > 1).sum()) or BATCH, BATCH)
        chosen = missing[place][np.argsort(-urgency[place], kind="stable")[:count]]
        chosen = chosen[np.unique(chosen["id"], return_index=True)[1]]
        with self._session.current() as session:
            review, crops = session.review(place), session.sheets[place].crops
        self._pipe.send(list(crops_of(chosen, crops, review.recording, review.scan.accounts)))
        known = self._features[place]
        assert known is not None
        ids, rows = np.append(known.ids, chosen["id"]), np.concatenate([known.rows, self._pipe.recv()])
        self._features[place] = features = Features(np.sort(ids), rows[np.argsort(ids)])
        is_due = len(ids) < SAVED_EVERY or len(ids) // SAVED_EVERY > len(known.ids) // SAVED_EVERY
        if is_due or len(chosen) == len(missing[place]):
            self._save(place, features)
        self._stale |= {place} if self._classifier else set()
        self.version += 1
        return True

    def _file(self, place: int) -> Path:
        survey = self._session.survey
        return survey.scan_file(survey.recordings[place]).with_suffix(".features.npz")

    def _save(self, place: int, features: Features) -> None:
        """Without the crops that could not be had, so that they are tried again."""
        is_had = features.rows.any(1)
        with suppress(OSError), atomic_file(self._file(place)) as draft:
            np.savez(draft, backbone=self._backbone, ids=features.ids[is_had], rows=features.rows[is_had])

    def _load(self, place: int, width: int) -> Features:
        with suppress(Exception), np.load(self._file(place)) as file:  # missing or damaged, in one of several ways
            if str(file["backbone"]) == self._backbone:
                return Features(file["ids"], file["rows"])
        return Features(np.zeros(0, np.int64), np.zeros((0, width), np.float16))


def _embed(pipe: Connection) -> None:
    """Answers each list of JPEG files, or of None, with their features."""
    embedder, note = best_embedder()
    with suppress(EOFError, OSError):
        pipe.send((embedder.name, embedder.width, note))
        while True:
            contents = pipe.recv()
            rows = np.zeros((len(contents), embedder.width), np.float16)
            rows[[bool(one) for one in contents]] = embedder(map(decoded, filter(None, contents)))
            pipe.send(rows)
