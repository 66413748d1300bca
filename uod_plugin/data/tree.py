"""The files of a source, listed once, and the pairing of its labels with its images and splits."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from uod_plugin.common.text import read_lines
from uod_plugin.data.annotations import Annotation, Labels, VideoFrame
from uod_plugin.data.folders import SPLIT_WORDS, is_image, is_layout, parts_below, split_of_folder, walk
from uod_plugin.data.image_index import ImageIndex, folders_of
from uod_plugin.data.ledger import Ledger
from uod_plugin.video import is_video

TABLES = (".csv", ".tsv")
YAMLS = (".yaml", ".yml")
_OTHER_TASKS = ("segmentation", "layout", "action")  # VOC's folders of lists that are not for detection


class _Claim(NamedTuple):
    """An annotation and the image that it may mean. The lower the rank, the better it names the image."""

    rank: tuple[int, bool, bool]
    image: Path | VideoFrame
    annotation: Annotation
    said: tuple[str, ...]  # the folders of the label file and of the name that it gives
    home: tuple[str, ...]  # the folders of the image

    @property
    def agrees(self) -> bool:
        return bool(self.home) and self.home[-1] in self.said


class Tree:
    """`files` may hold labels: all that lie in a folder or beside a YAML, or else the one file that was given."""

    def __init__(self, source: Path, images: Path | None) -> None:
        self.source = source.resolve() if source.is_dir() else source.parent.resolve() / source.name
        self.root = self.source if source.is_dir() else self.source.parent
        below = walk(self.root)
        lacks_media = images is None and not any(is_image(file) or is_video(file) for file in below)
        if source.is_file() and is_layout(self.root.name) and lacks_media:
            self.root = self.root.parent  # annotations/train.json lies beside images/
            below = walk(self.root)
        self.files = below if source.is_dir() or source.suffix.lower() in YAMLS else [self.source]
        self.lists = {file for file in below if file.suffix.lower() == ".txt" and file.stem.lower() in SPLIT_WORDS}
        media_root, media = (images.resolve(), walk(images.resolve())) if images else (self.root, below)
        self.images = ImageIndex(media_root, filter(is_image, media))
        self.videos = ImageIndex(media_root, filter(is_video, media))

    @cached_property
    def listed(self) -> dict[Path, tuple[str, list[str]]]:
        """The split and the image names in each of train.txt, val.txt and test.txt."""
        return {
            file: (SPLIT_WORDS[file.stem.lower()], [name for _, name in read_lines(file, limit_mib=256)])
            for file in sorted(self.lists)
            if file.parent.name.lower() not in _OTHER_TASKS
        }

    @cached_property
    def _listed_split(self) -> dict[Path, str]:
        splits: dict[Path, str] = {}
        for split, names in self.listed.values():
            for name in names:
                try:
                    splits.setdefault(self.images.find(name, self.images.root, split), split)
                except LookupError:
                    continue  # if it has labels, their account says that the image is missing
        return splits

    def split_of(self, file: Path) -> str | None:
        """The split that a list or a folder gives to an image or a video."""
        return self._listed_split.get(file) or split_of_folder(file.parent, self.images.root)

    def locate(self, labels: Labels, ledger: Ledger) -> Labels:
        """Give each annotation its image and its split. Of rivals for an image, the one that names it best wins."""
        claims = []
        for annotation in labels.annotations:
            try:
                claims.append(self._claim(annotation))
            except LookupError as error:
                ledger.leave_out(annotation, str(error))
        located: dict[object, Annotation] = {}
        for _, image, annotation, _, _ in sorted(_plausible(claims, ledger), key=lambda claim: claim.rank):
            key = image if isinstance(image, Path) else (image.video, image.number)
            rival = located.get(key)
            if rival and rival.label_file == annotation.label_file:  # one file spells the name in two ways
                located[key] = replace(rival, boxes=rival.boxes + annotation.boxes)
            elif rival:
                ledger.leave_out(annotation, f"another label file describes its image: {rival.label_file}")
            else:
                # A label file that covers a whole split, such as val.json, outranks the folder of its images.
                own = self.split_of(image if isinstance(image, Path) else image.video)
                split = (annotation.split or own) if annotation.split_is_stated else (own or annotation.split)
                if annotation.split not in (None, split):
                    ledger.add("noted", f"lies in another split than its image: put in {split}", annotation.label_file)
                located[key] = replace(annotation, image=image, split=split)
        untimed = (a for a in located.values() if isinstance(a.image, VideoFrame) and a.image.time_s is None)
        for file in sorted({annotation.label_file for annotation in untimed}):
            ledger.add("noted", "gives no times and no fps, so its frame numbers count every frame of the video", file)
        return Labels(labels.names, list(located.values()))

    def _claim(self, annotation: Annotation) -> _Claim:
        frame, near = annotation.image, self._folders(annotation.label_file)
        if isinstance(frame, VideoFrame):
            video = self._video(frame.video, annotation)
            frame = frame._replace(video=video, name=f"{video.stem}_f{frame.number:06d}.jpg")
            return _Claim((0, False, False), frame, annotation, near, self._folders(video))
        errors = []
        for rank, name in enumerate(filter(None, annotation.image_names)):
            try:
                image = self.images.find(name, annotation.label_file.parent, annotation.split)
            except LookupError as error:
                errors.append(error)
            else:
                elsewhere = self.split_of(image) not in (None, annotation.split)
                said, home = (*near, *folders_of(name)), self._folders(image)
                return _Claim((rank, elsewhere, annotation.split is None), image, annotation, said, home)
        raise errors[0] if errors else LookupError("names no image")

    def _folders(self, file: Path) -> tuple[str, ...]:
        below = parts_below(file, self.images.root) or parts_below(file, self.root)
        return folders_of("/".join(below))

    def _video(self, name: Path, annotation: Annotation) -> Path:
        """The video that the rows name, or that the label file is named after, or the only one that it can mean."""
        near = annotation.label_file.parent
        written = name.name if is_video(name) else name.stem
        if self.videos.has_stem(written):
            # Where the videos lie elsewhere, the table's own folders still tell cam1/dive from cam2/dive.
            own = () if parts_below(near, self.videos.root) else parts_below(near, self.root)
            return self.videos.find("/".join((*own, written)), near, annotation.split)
        if not is_video(name) and near in self._only_video:
            return self._only_video[near]
        raise LookupError(f"its video was not found: {written}")

    @cached_property
    def _only_video(self) -> dict[Path, Path]:
        """For each folder with one table, the one video in it or, for the only table, in the whole source."""
        tables = Counter(file.parent for file in self.files if file.suffix.lower() in TABLES)
        videos = defaultdict(list)
        for video in self.videos.files:
            videos[video.parent].append(video)
        others = self.videos.files if len(tables) == 1 else []
        choices = {folder: videos[folder] or others for folder, count in tables.items() if count == 1}
        return {folder: found[0] for folder, found in choices.items() if len(found) == 1}


def _plausible(claims: list[_Claim], ledger: Ledger) -> list[_Claim]:
    """Leave out the labels of night/0001.jpg that found day/0001.jpg only because night/ is missing.

    Folders from another computer mean nothing here. They count once other labels name the image's own folder,
    or labels give one image two different folders.
    """
    named = {claim.home for claim in claims if claim.agrees}
    versions = defaultdict(set)
    for claim in claims:
        if claim.said:
            versions[claim.image, claim.annotation.label_file].add(claim.said[-1])
    plausible = []
    for claim in claims:
        disputed = claim.home in named or len(versions[claim.image, claim.annotation.label_file]) > 1
        if claim.said and disputed and not claim.agrees:
            ledger.leave_out(claim.annotation, f"its image was not found in its own folder: {'/'.join(claim.said)}")
        else:
            plausible.append(claim)
    return plausible
