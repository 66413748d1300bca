"""The MaxN frames as JPEG files, fetched by seeking once it is known which they are."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import cv2

from uod_plugin.common.errors import UodError
from uod_plugin.common.images import fitted
from uod_plugin.survey.crops import jpeg
from uod_plugin.survey.footage import Pictures
from uod_plugin.survey.recordings import Recording
from uod_plugin.survey.scan import Scan, Snapshot

PREVIEW_SIDE = 1024


def with_snapshots(scan: Scan, recording: Recording) -> Scan:
    """With one for each sample that is `shown`. If the footage is away, those that the scan lacks stay missing."""
    snapshots = {sample: scan.snapshots[sample] for sample in scan.shown.values() if sample in scan.snapshots}
    with Pictures(recording, scan.accounts) as pictures:
        for sample in sorted(set(scan.shown.values()) - set(snapshots)):
            frame, time_s, *_ = scan.samples[sample].tolist()
            with suppress(UodError):
                image = pictures.at(time_s, frame).to_image()
                size = fitted(image.shape, min(PREVIEW_SIDE, max(image.shape)))
                preview = cv2.resize(image, size[::-1], interpolation=cv2.INTER_AREA)
                snapshots[sample] = Snapshot(jpeg(image, 90), jpeg(preview, 75))
    return replace(scan, snapshots=snapshots)
