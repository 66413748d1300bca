"""Example crops: those that a review writes, and the names that `--species` gives from them."""

from __future__ import annotations

import json
from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from uod_plugin.common.errors import UodError
from uod_plugin.common.files import atomic_file
from uod_plugin.common.progress import watched
from uod_plugin.common.text import printable
from uod_plugin.survey.crops import decoded
from uod_plugin.survey.folder import STORE, Survey
from uod_plugin.survey.history import History
from uod_plugin.survey.portraits import crops_of, portraits
from uod_plugin.survey.review import Review

if TYPE_CHECKING:  # SciPy takes a while to load
    from uod_plugin.species.features import Embedder

EXAMPLES = "examples"
MOST_IN_A_RECORDING = 30  # of one species: more of the same light and water teach little


def best_embedder() -> tuple[Embedder, str]:
    """With a note, if the better backbone cannot be had."""
    from uod_plugin.species.features import Embedder

    try:
        return Embedder.pretrained(), ""
    except UodError as error:
        return Embedder.packaged(), f"{error} Until then the detector's own backbone is used, which names fewer right."


class Examples:
    """Keeps `examples/` in step with the animals that people named. Files that others put there are left alone."""

    def __init__(self, survey: Survey) -> None:
        self._survey, self._folder = survey, survey.folder / EXAMPLES
        self._list = survey.folder / STORE / "examples.json"
        self._written: dict[str, str] = {}
        with suppress(OSError, ValueError, TypeError):
            self._written = dict(json.loads(self._list.read_text())) if self._folder.is_dir() else {}
        self._listed = dict(self._written)
        self._wanted: set[str] = set()

    def add(self, review: Review) -> None:
        if not review.verdicts:
            return
        from uod_plugin.species.examples import save_example

        standing, crops = review.standing, self._survey.crops(review.recording)
        chosen = portraits(review, crops)
        chosen = chosen[standing.is_named[chosen["track"]] & ~np.isin(chosen["track"], list(review.points))]
        taken: Counter[str] = Counter()
        new = []
        for at in np.argsort(standing.step[chosen["track"]], kind="stable"):
            key, name = f"{review.scan.check} {chosen['id'][at]}", standing.names[standing.species[chosen["track"][at]]]
            taken[name] += 1
            if taken[name] <= MOST_IN_A_RECORDING:
                self._wanted.add(key)
                new += [(at, key, name)] if self._written.get(key) != name else []
        contents = crops_of(chosen[[at for at, _, _ in new]], crops, review.recording, review.scan.accounts)
        for content, (_, key, name) in zip(contents, new):
            if content:
                save_example(self._folder, key, name, decoded(content))
                self._written[key] = name
            else:
                self._wanted.discard(key)
        self._save()

    def remove_the_rest(self) -> None:
        for key in self._written.keys() - self._wanted:
            from uod_plugin.species.examples import remove_example

            remove_example(self._folder, key)
            del self._written[key]
        self._save()

    def _save(self) -> None:
        if self._written != self._listed:
            with atomic_file(self._list) as draft:
                draft.write_text(json.dumps(self._written))
            self._listed = dict(self._written)


def guess_species(survey: Survey, anew: bool) -> list[str]:
    """Name the model's tracks from `survey.examples`, in all recordings or in those that lack names. Returns notes."""
    from uod_plugin.species import SpeciesClassifier

    notes: list[str] = []
    classifier, unreviewed = None, History(survey)
    unreviewed.steps.clear()
    pairs = zip(survey.recordings, survey.scans(snapshots=False))
    for recording, scan in watched(pairs, "Naming species", len(survey.recordings)):
        if not anew and survey.guesses(recording, scan) is not None:
            continue
        if classifier is None:
            embedder, note = best_embedder()
            classifier = SpeciesClassifier(str(survey.examples), embedder)
            notes += [note] if note else []
        crops = survey.crops(recording)
        chosen = portraits(Review(survey, recording, scan, unreviewed), crops)
        chosen = chosen[np.argsort(chosen["sample"], kind="stable")]
        contents = list(crops_of(chosen, crops, recording, scan.accounts))
        if None in contents:
            raise UodError(f"{recording.name}: its videos are needed to name its animals; name them again")
        guesses = classifier.predict(map(decoded, filter(None, contents)))
        named = {track: (printable(name), score) for track, (name, score) in zip(chosen["track"].tolist(), guesses)}
        survey.store_guesses(recording, scan, named)
    return notes
