"""Names for crops, from a folder of examples."""

from __future__ import annotations

from pathlib import Path
from typing import Iterable

import numpy as np

from uod_plugin.common.images import read_image
from uod_plugin.common.progress import watched
from uod_plugin.species.examples import read_examples
from uod_plugin.species.features import Embedder
from uod_plugin.species.ridge import RidgeClassifier, thinned


class SpeciesClassifier:
    """`folder` has a subfolder of crops for each species. By default `embedder` is `Embedder.pretrained()`."""

    def __init__(self, folder: str | Path, embedder: Embedder | None = None) -> None:
        found = read_examples(Path(folder).expanduser()).items()
        examples = [(name, file) for name, files in found for file in files]
        examples = [examples[index] for index in thinned([name for name, _ in examples])]
        self._embedder = embedder or Embedder.pretrained()
        crops = (read_image(file) for _, file in watched(examples, "Reading examples", len(examples)))
        self._ridge = RidgeClassifier(self._embedder(crops), [name for name, _ in examples])

    @property
    def names(self) -> list[str]:
        return self._ridge.names

    def predict(self, crops: Iterable[np.ndarray]) -> list[tuple[str, float]]:
        """For each BGR crop, the likeliest of `names` and a score from 0 to 1."""
        return self._ridge.predict(self._embedder(crops))
