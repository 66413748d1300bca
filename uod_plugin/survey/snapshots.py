"""The MaxN frames as JPEG files, fetched by seeking once it is known which they are."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Collection, Iterable, Iterator

import cv2
import numpy as np

from uod_plugin.common.errors import UodError
from uod_plugin.common.images import fitted
from uod_plugin.survey.counts import Counts, Tally
from uod_plugin.survey.crops import CLEARER, clarity, jpeg
from uod_plugin.survey.footage import Pictures
from uod_plugin.survey.recordings import Recording
from uod_plugin.survey.scan import Scan, Snapshot

PREVIEW_SIDE = 800


def with_snapshots(scan: Scan, recording: Recording) -> Scan:
    """With one for each sample that is `shown`. If the footage is away, those that the scan lacks stay missing."""
    snapshots = {sample: scan.snapshots[sample] for sample in scan.shown.values() if sample in scan.snapshots}
    missing = set(scan.shown.values()) - set(snapshots)
    return replace(scan, snapshots={**snapshots, **dict(taken(scan, recording, missing))})


def taken(scan: Scan, recording: Recording, samples: Iterable[int]) -> Iterator[tuple[int, Snapshot]]:
    """Those of the samples that the footage gives."""
    with Pictures(recording, scan.accounts) as pictures:
        for sample in sorted(samples):
            frame, time_s, *_ = scan.samples[sample].tolist()
            with suppress(UodError):
                image = pictures.at(time_s, frame).to_image()
                size = fitted(image.shape, min(PREVIEW_SIDE, max(image.shape)))
                preview = cv2.resize(image, size[::-1], interpolation=cv2.INTER_AREA)
                yield sample, Snapshot(jpeg(image, 90), jpeg(preview, 75))


def clearest(counts: Counts, tally: Tally, confirmed: Collection[int] = ()) -> int | None:
    """The sample to show for a species: of those that reach its MaxN, one that a person confirmed, or the clearest."""
    if tally.peak is None or tally.series is None or tally.species in counts.animals.peaks:
        return tally.peak
    boxes = counts.animals.boxes[tally.rows]
    boxes = boxes[(tally.series[boxes["sample"]] == tally.maxn) & ~np.isnan(boxes["xyxy"][:, 0])]
    samples = counts.scan.samples[boxes["sample"]]
    rating = clarity(boxes["xyxy"], boxes["score"], np.column_stack((samples["height"], samples["width"])))
    sums = np.bincount(boxes["sample"], rating, len(tally.series))
    best = int(sums.argmax()) if sums.max() > CLEARER * sums[tally.peak] else tally.peak
    return min((sample for sample in confirmed if tally.series[sample] == tally.maxn), default=best)
