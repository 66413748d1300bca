"""Each animal by its clearest box, and that box's crop."""

from __future__ import annotations

from contextlib import suppress
from typing import Iterator, Sequence

import numpy as np

from uod_plugin.common.errors import UodError
from uod_plugin.survey.crops import Crops, clarity, crop, jpeg
from uod_plugin.survey.footage import Account, Pictures
from uod_plugin.survey.recordings import Recording
from uod_plugin.survey.review import Review

PORTRAIT = np.dtype(
    [
        *((name, "<i8") for name in ("id", "track", "sample", "frame", "row")),
        ("time_s", "<f8"),
        ("xyxy", "<f4", 4),
    ]
)
_PRIMES = np.array([7919, 104_729, 15_485_863, 2_038_074_743])


def portraits(review: Review, crops: Crops) -> np.ndarray:
    """One for each animal, by track. A box whose crop is stored comes first. `id` stands for the frame and corners."""
    boxes = review.boxes
    samples = review.scan.samples[boxes["sample"]]
    rating = clarity(boxes["xyxy"], boxes["score"], np.column_stack((samples["height"], samples["width"])))
    order = np.lexsort((-rating, ~np.isin(review.rows, crops.rows), boxes["track"]))
    best = order[np.unique(boxes["track"][order], return_index=True)[1]]
    chosen = np.zeros(len(best), PORTRAIT)
    for name, source in (("track", boxes), ("sample", boxes), ("xyxy", boxes), ("frame", samples), ("time_s", samples)):
        chosen[name] = source[name][best]
    chosen["row"] = review.rows[best]
    chosen["id"] = (chosen["frame"] << 32) + chosen["xyxy"].round().astype(np.int64) @ _PRIMES % (1 << 32)
    return chosen


def crops_of(
    chosen: np.ndarray, crops: Crops, recording: Recording, accounts: Sequence[Account]
) -> Iterator[bytes | None]:
    """A JPEG file for each portrait: the stored one, or else one cut from the footage, or None if that is away."""
    with Pictures(recording, accounts) as pictures:
        for portrait in chosen:
            content = crops.jpeg(int(portrait["row"]))
            if content is None:
                with suppress(UodError):
                    picture = pictures.at(float(portrait["time_s"]), int(portrait["frame"]))
                    content = jpeg(crop(picture.image, portrait["xyxy"], picture.pixel_aspect), 85)
            yield content
