"""The Brackish download, whose labels name frames that are still inside its videos."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import Mapping, Sequence

from uod_plugin.data.annotations import Annotation, Labels, VideoFrame
from uod_plugin.data.image_index import stem_of
from uod_plugin.data.ledger import Ledger, Outcome

NAMES = ("fish", "small_fish", "crab", "shrimp", "jellyfish", "starfish")
SIZE = (960, 540)  # that of the labels; the videos are twice as large

_CLIP = re.compile(r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\dto\d{4}-")
_FRAME = re.compile(r"(?P<clip>.+)-(?P<number>\d{4,6})")
_LABELLED_UP_TO = {"2019-03-19_17-07-53": 200, "2019-03-19_18-01-56": 100}


def is_brackish(files: Sequence[Path], videos: Sequence[Path]) -> bool:
    folders = {folder.name.lower() for folder in {file.parent for file in files}}
    has_layout = bool(folders & {"annotations_coco", "annotations_aau"})
    return any(has_layout or _CLIP.match(video.name) for video in videos)


def brackish_frames(
    labels: Sequence[Labels], listed: Mapping[Path, tuple[str, list[str]]], videos: Sequence[Path], ledger: Ledger
) -> Labels:
    """Point each annotation at its frame, and add the frames without boxes, which only the `listed` names give.

    The download holds its labels twice. Of `labels`, the first that describes a split is used for it.
    """
    frames: dict[str, Annotation] = {}
    strays: list[Annotation] = []
    done: set[str | None] = set()
    for copy in labels:
        fresh = [annotation for annotation in copy.annotations if annotation.split not in done]
        done.update(annotation.split for annotation in fresh)
        for annotation in fresh:
            stem = stem_of("".join(annotation.image_names))
            if frames.setdefault(stem, annotation) is not annotation:
                cause = "another label file describes its image"
                strays.append(replace(annotation, boxes=tuple(box._replace(fault=cause) for box in annotation.boxes)))
    for listing, (split, names) in listed.items():
        if split not in done:
            ledger.add("skipped", "its split has no label file, so its frames are left out", listing)
            continue
        for name in names:
            frames.setdefault(stem_of(name), Annotation(listing, (name,), (), split=split))

    video_of = {video.stem.lower(): video for video in videos}
    annotations = []
    for stem, annotation in frames.items():
        match = _FRAME.fullmatch(stem)
        video = video_of.get(match["clip"].lower()) if match else None
        if not match or not video:
            strays.append(annotation)
            continue
        if int(match["number"]) > _LABELLED_UP_TO.get(stem[:19], float("inf")):
            outcome: Outcome = "noted" if annotation.boxes else "skipped"
            ledger.add(outcome, f"this part of the clip is reported not to be fully labelled: {stem}", video)
            if not annotation.boxes:
                continue
        frame = VideoFrame(video, f"{video.stem}-{match['number']}.png", int(match["number"]) - 1, size=SIZE)
        annotations.append(replace(annotation, image=frame))
    for annotation in strays:
        ledger.leave_out(annotation, f"its video was not found: {''.join(annotation.image_names)}")
    return Labels(NAMES, annotations)
