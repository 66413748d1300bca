"""`uod data import`: from the labels that a user has to a dataset that trains."""

from __future__ import annotations

import shutil
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Mapping, Sequence

from uod_plugin.common.errors import UodError
from uod_plugin.common.files import atomic_folder, keep_outside
from uod_plugin.common.progress import watched
from uod_plugin.data import layout
from uod_plugin.data.annotations import Annotation, VideoFrame
from uod_plugin.data.classes import final_names, likely_misspellings
from uod_plugin.data.cleaning import clean_boxes
from uod_plugin.data.clips import origins_of, own_folders_of
from uod_plugin.data.dataset import MAX_CLASSES, SPLITS, read_dataset
from uod_plugin.data.extract import Extracted, extract
from uod_plugin.data.frame_record import Origin, write_record
from uod_plugin.data.inspection import ImageInfo, inspect_all, record
from uod_plugin.data.ledger import Ledger
from uod_plugin.data.naming import in_recording
from uod_plugin.data.source import read_source
from uod_plugin.data.tree import YAMLS

REPORT = "import-report.csv"


@dataclass(frozen=True)
class ImportReport:
    format: str
    splits: Mapping[str, layout.Contents]
    ledger: Ledger
    misspellings: Sequence[tuple[str, str]]  # a rare name, and the one that it may mean


def import_dataset(
    source: Path,
    out: Path,
    *,
    images: Path | None = None,
    label_format: str | None = None,
    rename: Mapping[str, str] | None = None,
    keep_unlabelled: bool = False,
) -> ImportReport:
    """Write the dataset in `source`, a folder or a label file, to the new folder `out`.

    `images` is where the images or videos are, if not with the labels. `rename` maps old class names to new ones:
    two with the same new name are merged, and one mapped to "" is dropped. `keep_unlabelled` takes images that
    no label mentions as empty.
    """
    keep_outside(out, filter(None, (source, images)))
    if source.is_file() and source.suffix.lower() in YAMLS:
        keep_outside(out, read_dataset(source).folders)
    with atomic_folder(out) as draft:
        found = read_source(source, images, label_format, keep_unlabelled)
        ledger = found.ledger
        renamed = final_names(found.labels, rename or {})
        class_id = {name: index for index, name in enumerate(dict.fromkeys(filter(None, renamed.values())))}
        if not class_id:
            raise UodError(f"{source}: has no class to import")
        if len(class_id) > MAX_CLASSES:
            raise UodError(f"{source}: has more than {MAX_CLASSES:,} classes")
        class_ids = {old: class_id[new] for old, new in renamed.items() if new}

        written, origins = defaultdict(list), {}
        for annotation, info, path, origin in _place_images(_usable(found.labels.annotations, ledger), draft, ledger):
            origins[path] = origin
            boxes = clean_boxes(annotation, class_ids, ledger, info)
            layout.write_labels(draft, path.parent.name, path.name, boxes)
            written[path.parent.name].append(boxes)
        if not written:
            causes = sorted(ledger.findings, key=lambda finding: finding.outcome != "skipped")[:3]
            raise UodError("\n  ".join([f"{source}: no image could be imported", *map(str, causes)]))
        layout.write_yaml(draft, list(class_id), written)
        write_record(draft, origins)
        ledger.write_csv(draft / REPORT)

    splits = {split: layout.Contents.of(list(class_id), written[split]) for split in SPLITS if split in written}
    totals = Counter({name: sum(contents.boxes[name] for contents in splits.values()) for name in class_id})
    return ImportReport(found.format, splits, ledger, likely_misspellings(totals))


def _usable(annotations: Sequence[Annotation], ledger: Ledger) -> list[Annotation]:
    """Leave out the images of which no row could be read: as backgrounds they would teach the model to miss."""
    usable = []
    for annotation in annotations:
        if annotation.boxes and all(box.fault for box in annotation.boxes):
            ledger.leave_out(annotation, "")
            ledger.add("skipped", "the image's labels could not be used", _path(annotation))
        else:
            usable.append(annotation)
    return usable


def _path(annotation: Annotation) -> Path:
    """The image file, or the name of a frame as if it lay beside its video."""
    image = annotation.image
    assert image is not None
    return image.video.with_name(image.name) if isinstance(image, VideoFrame) else image


def _place_images(
    annotations: Sequence[Annotation], root: Path, ledger: Ledger
) -> Iterator[tuple[Annotation, ImageInfo, Path, Origin]]:
    """Copy or extract each image that can be read. A link would let a later write reach the original."""
    splits = [annotation.split or "train" for annotation in annotations]
    layout.make_folders(root, splits)
    names = layout.flat_names([_path(annotation) for annotation in annotations], splits)
    stills, videos = [], defaultdict(list)
    for annotation, split, name in zip(annotations, splits, names):
        if isinstance(annotation.image, VideoFrame):
            videos[annotation.image.video].append((annotation, annotation.image, root / "images" / split / name))
        else:
            stills.append((annotation, split, name))

    files = [_path(annotation) for annotation, _, _ in stills]
    found = zip(stills, files, inspect_all(files), origins_of(files))
    for (annotation, split, name), file, info, origin in watched(found, "Copying images", len(stills)):
        record(info, file, ledger)
        if not info.fault:
            yield annotation, info, shutil.copyfile(file, root / "images" / split / name), origin
        elif annotation.boxes:
            ledger.leave_out(annotation, "its image cannot be read")

    folders = dict(zip(videos, own_folders_of(list(videos))))
    for video, frames in watched(videos.items(), "Extracting frames", len(videos)):
        extracted = extract(video, [(frame, path) for _, frame, path in frames], ledger)
        for annotation, frame, path in frames:
            if path in extracted:
                yield annotation, ImageInfo(extracted[path].size), path, _origin(frame, extracted[path], folders[video])
            else:
                ledger.leave_out(annotation, f"its frame is not in the video: {frame.name}")


def _origin(frame: VideoFrame, found: Extracted, folders: Sequence[str]) -> Origin:
    """A frame's place in its recording, which a survey states and the names of a camera's chapters suggest."""
    if frame.start:
        clip, first, start_s, _ = frame.start
        return Origin(clip, (first or 0) + found.number, (start_s or 0) + found.time_s, True)
    clip, number, _ = in_recording(frame.video.stem, found.number)
    return Origin("/".join((*folders, clip)), number, found.time_s if number == found.number else None, True)
