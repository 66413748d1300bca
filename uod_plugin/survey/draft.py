"""What looks like chapters or a stereo pair, and a draft deployment sheet with a guess at each landing."""

from __future__ import annotations

import glob
import os
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Iterator, Sequence

import cv2
import numpy as np

from uod_plugin.common.errors import UodError
from uod_plugin.common.images import fitted
from uod_plugin.common.progress import watched
from uod_plugin.common.tables import write_csv
from uod_plugin.motion.background import Sample
from uod_plugin.survey.cameras import counter_of, runs, side_of
from uod_plugin.survey.footage import Pictures, stated_accounts
from uod_plugin.survey.recordings import Recording

DRAFT = "deployments.csv"
SHORTEST_S = 5.0  # a shorter recording has no descent
_SIDE, _SAME_LIGHT = 512, 40


@dataclass(frozen=True)
class Deployment:
    """A guess. `recording` may join several that look like chapters, and `right` are those of the other camera."""

    recording: Recording
    path: Path
    chapters: tuple[str, ...] = ()
    right: tuple[str, ...] = ()

    @property
    def looks_like(self) -> Iterator[str]:
        if self.chapters:
            yield f"{', '.join(self.chapters)} look like chapters of one recording"
        if self.right:
            yield f"{self.recording.name} and {self.right[0]} look like the left and right cameras of a stereo pair"


def guess_deployments(recordings: Sequence[Recording]) -> list[Deployment]:
    by_path = {recording.videos[0].path: recording for recording in recordings if not recording.is_photos}
    found = {recording.name: Deployment(recording, _path(recording)) for recording in recordings}
    for run in runs(path for path, recording in by_path.items() if len(recording.videos) == 1):
        first, names = by_path[run[0]], tuple(by_path[path].name for path in run)
        pattern = _pattern(run)
        if pattern:
            first = replace(first, videos=tuple(by_path[path].videos[0] for path in run))
            for name in names[1:]:
                del found[name]
        found[first.name] = Deployment(first, pattern or run[0], names)
    sides: dict[tuple[str, str], list[Deployment]] = defaultdict(list)
    for one in found.values():
        sides[side_of(one.recording.name if one.recording.is_photos else one.recording.videos[0].name)].append(one)
    for (side, shared), lefts in list(sides.items()):
        for left, right in zip(lefts if side == "left" else (), sides["right", shared]):
            found[left.recording.name] = replace(left, right=right.chapters or (right.recording.name,))
            del found[right.recording.name]
    return list(found.values())


def write_draft(deployments: Sequence[Deployment], path: Path) -> None:
    rows: list[Sequence[str]] = [("sample", "path", "start", "minutes", "looks_like")]
    for one in watched(deployments, "Looking for landings", len(deployments)):
        start = ""
        with suppress(UodError):  # the survey reports what cannot be read
            if not one.recording.is_photos and (landing_s := guess_landing_s(one.recording)):
                start = f"{landing_s // 3600}:{landing_s // 60 % 60:02d}:{landing_s % 60:02d}"
        where = one.path
        with suppress(ValueError):  # on another drive
            where = Path(os.path.relpath(one.path, os.path.abspath(path.parent)))
        marks = [*one.looks_like, *(["the start is a guess"] if start else [])]
        rows.append((one.recording.name, where.as_posix(), start, "", "; ".join(marks)))
    write_csv(path, rows, "utf-8-sig")


def guess_landing_s(recording: Recording) -> int:
    """From when on the camera has the view that it keeps in the middle of the recording; 0 if it keeps none."""
    accounts = stated_accounts(recording)
    duration_s = accounts[-1].start_s + accounts[-1].duration_s
    if duration_s < SHORTEST_S:
        return 0
    with Pictures(recording, accounts) as pictures:

        def view(time_s: float) -> Sample:
            image = pictures.near(time_s).to_image()
            return Sample(cv2.resize(image, fitted(image.shape, _SIDE)[::-1], interpolation=cv2.INTER_AREA))

        first = view(0)
        for share in (0.5, 0.75):
            settled = view(share * duration_s)
            if _is_alike(first, settled):
                return 0
            later = view((share + 0.1) * duration_s)
            if _is_alike(settled, later):
                early_s, late_s = 0, int(share * duration_s)
                while late_s - early_s > 1:
                    middle_s = (early_s + late_s) // 2
                    probe = view(middle_s)
                    has_landed = _is_alike(probe, settled) or _is_alike(probe, later)
                    early_s, late_s = (early_s, middle_s) if has_landed else (middle_s, late_s)
                return late_s
    return 0


def _is_alike(one: Sample, other: Sample) -> bool:
    """Open water and bare sand both lack texture, but differ in colour."""
    colours = np.subtract(cv2.mean(one.image), cv2.mean(other.image))
    return one.same_view(other) and bool(np.abs(colours).max() < _SAME_LIGHT)


def _path(recording: Recording) -> Path:
    first = next((video.path for video in recording.videos if video.size is not None), recording.videos[0].path)
    return first.with_name(f"*{first.suffix}") if recording.is_photos else first


def _pattern(run: list[Path]) -> Path | None:
    """A glob for these files and no others."""
    counter = counter_of(run[0])
    assert counter is not None
    matches = glob.glob(os.path.join(glob.escape(str(run[0].parent)), counter[0].name))
    return counter[0] if sorted(map(Path, matches)) == sorted(run) else None
