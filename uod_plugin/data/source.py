"""Recognises the label format of a folder or a file by reading it as each, and keeping what labels the most images."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Callable, Sequence

from uod_plugin.common.errors import UodError
from uod_plugin.common.progress import watched
from uod_plugin.common.text import read_lines
from uod_plugin.data.annotations import Annotation, Labels
from uod_plugin.data.dataset import SPLITS, Dataset, read_dataset
from uod_plugin.data.folders import SPLIT_WORDS, is_image, split_in_name, split_of_folder
from uod_plugin.data.frame_record import RECORD
from uod_plugin.data.ledger import Ledger
from uod_plugin.data.readers.aau import read_aau
from uod_plugin.data.readers.brackish import brackish_frames, is_brackish
from uod_plugin.data.readers.coco import read_coco
from uod_plugin.data.readers.viame import read_viame
from uod_plugin.data.readers.voc import read_voc
from uod_plugin.data.readers.yolo import (
    NAME_LISTS,
    NO_LABEL_FILE,
    list_images,
    listed_images,
    read_yolo_dataset,
    read_yolo_file,
)
from uod_plugin.data.tree import TABLES, YAMLS, Tree
from uod_plugin.video import is_video

# In the order of preference, where two formats label as many images.
_SUFFIXES = {"yolo": (".txt",), "coco": (".json",), "voc": (".xml",), "aau": TABLES, "viame": TABLES}
_READERS = {"coco": read_coco, "voc": read_voc, "aau": read_aau, "viame": read_viame}
FORMATS = ("brackish", *_SUFFIXES)


@dataclass
class Source:
    """A source as one format reads it. Every annotation in `labels` has an image; `ledger` accounts for the others."""

    format: str
    labels: Labels = field(default_factory=lambda: Labels((), []))
    ledger: Ledger = field(default_factory=Ledger)
    files: set[Path] = field(default_factory=set)  # the files that were tried
    errors: dict[Path, str] = field(default_factory=dict)
    unlabelled_are_empty: bool = False

    def labelled(self) -> int:
        return sum(any(not box.fault for box in annotation.boxes) for annotation in self.labels.annotations)

    def skip(self, file: Path, error: Exception) -> None:
        self.ledger.add("skipped", error, file)
        self.errors[file] = str(error)


def read_source(source: Path, images: Path | None, label_format: str | None, keep_unlabelled: bool) -> Source:
    """Read a folder or one label file. The arguments are those of `import_dataset`."""
    if label_format not in (None, *FORMATS):
        raise UodError(f"unknown format {label_format!r}: choose from {', '.join(FORMATS)}")
    if not source.exists():
        raise UodError(f"{source}: does not exist")
    if images and not images.is_dir():
        raise UodError(f"{images}: is not a folder")
    if source.is_file() and source.suffix.lower() in YAMLS:
        dataset = read_dataset(source)
        if images is None and _is_in_place(dataset):
            return _best(source, [_read_dataset(dataset)])
    tree = Tree(source, images)
    if label_format == "brackish" or (not label_format and is_brackish(tree.files, tree.videos.files)):
        brackish = _read_brackish(tree)
        if brackish.labels.annotations or label_format:
            return _best(source, [brackish])
    readings = [_read(tree, name, images is None) for name in ([label_format] if label_format else _SUFFIXES)]
    best = _best(source, readings)
    _account_for_images(tree, best, keep_unlabelled)
    _account_for_files(tree, best, readings)
    return best


def _best(source: Path, readings: Sequence[Source]) -> Source:
    best = max(readings, key=lambda reading: (reading.labelled(), len(reading.labels.annotations)))
    if best.labelled():
        return best
    causes = [f"{a.label_file}:{box.place}: {box.fault}" for a in best.labels.annotations for box in a.boxes][:1]
    causes += [str(f) for reading in readings for f in reading.ledger.findings if f.outcome == "dropped"][:1]
    errors = [error for reading in readings for file, error in reading.errors.items() if not _is_read(file, readings)]
    causes += list(dict.fromkeys(errors))[:3]
    if best.labels.annotations and not causes:
        return best  # nothing but empty images
    hint = "expected the Brackish download, PASCAL VOC, COCO, YOLO, AAU CSV or VIAME CSV, unpacked"
    raise UodError("\n  ".join([f"{source}: no labelled image was found", *(causes or [hint])]))


def _is_read(file: Path, readings: Sequence[Source]) -> bool:
    return any(file in reading.files and file not in reading.errors for reading in readings)


def _read(tree: Tree, label_format: str, trust_yaml_paths: bool) -> Source:
    source = Source(label_format)
    if label_format == "yolo":
        try:
            return _read_yolo(tree, trust_yaml_paths)
        except UodError as error:  # a stray YAML or class list must not stop another format
            source.skip(tree.source, error)
            return source
    source.labels = tree.locate(_read_files(tree, source, label_format, _READERS[label_format]), source.ledger)
    return source


def _read_files(tree: Tree, source: Source, label_format: str, read: Callable[[Path], Labels]) -> Labels:
    """All files of a format, joined. One that cannot be read is skipped."""
    done = source.files | tree.lists
    files = [file for file in tree.files if file.suffix.lower() in _SUFFIXES[label_format] and file not in done]
    source.files.update(files)
    names: dict[str, None] = {}
    annotations = []
    for file in watched(files, "Reading labels", len(files)):
        try:
            labels = read(file)
        except (UodError, OSError) as error:
            source.skip(file, error)
            continue
        stated = None if label_format in ("voc", "yolo") else split_in_name(file.stem)
        split = stated or split_of_folder(file.parent, tree.root)
        names.update(dict.fromkeys(labels.names))
        annotations += [replace(item, split=split, split_is_stated=bool(stated)) for item in labels.annotations]
    return Labels(tuple(names), annotations)


def _read_brackish(tree: Tree) -> Source:
    source = Source("brackish")
    copies = [_read_files(tree, source, name, _READERS[name]) for name in ("coco", "aau")]
    source.labels = brackish_frames(copies, tree.listed, tree.videos.files, source.ledger)
    if not tree.listed:
        source.ledger.add("noted", "has no train.txt, valid.txt or test.txt to name the empty frames", tree.source)
    return source


def _is_in_place(dataset: Dataset) -> bool:
    """Whether the YAML leads to images as it stands. The paths in CVAT's lists, or another computer's, do not."""
    entries = [entry for split, entries in dataset.splits.items() if split != "test" for entry in entries]
    lists = [entry for entry in entries if entry.is_file() and not is_image(entry)]
    return all(map(Path.exists, entries)) and not any(
        read_lines(listing, limit_mib=256) and not listed_images(listing, dataset.root, Ledger()) for listing in lists
    )


def _read_dataset(dataset: Dataset) -> Source:
    """A YOLO dataset, with any split that lies in the usual place but is missing from its YAML, as Roboflow's is."""
    splits = {}
    for split in SPLITS:
        words = [word for word, meaning in SPLIT_WORDS.items() if meaning == split]
        places = [dataset.root / place for word in words for place in (f"{word}/images", f"images/{word}")]
        splits[split] = dataset.splits.get(split) or tuple(filter(Path.is_dir, places))
    source = Source("yolo", files={dataset.file, *(entry for entries in splits.values() for entry in entries)})
    images = list_images(replace(dataset, splits=splits), source.ledger)
    source.labels = read_yolo_dataset(dataset, images, source.ledger)
    source.files.update(annotation.label_file for annotation in source.labels.annotations)
    source.files.update(Path(finding.file) for finding in source.ledger.findings)
    return source


def _read_yolo(tree: Tree, trust_yaml_paths: bool) -> Source:
    """Follow the YAML if it leads to labels. If it comes from another computer, take only its names."""
    source = Source("yolo", unlabelled_are_empty=True)
    datasets = []
    for file in [tree.source] if tree.source.is_file() else tree.files:
        if file.suffix.lower() in YAMLS:
            source.files.add(file)
            try:
                datasets.append(read_dataset(file))
            except UodError as error:
                source.skip(file, error)
    if len(datasets) == 1 and trust_yaml_paths and _is_in_place(datasets[0]):
        whole = _read_dataset(datasets[0])
        # A copy of a dataset may still name the original's absolute path.
        if whole.labelled() and tree.root in whole.labels.annotations[0].label_file.parents:
            return whole

    lists = [file for file in tree.files if file.name.lower() in NAME_LISTS]
    source.files.update(lists)
    choices = {dataset.names for dataset in datasets} or {
        tuple(name for _, name in read_lines(file, limit_mib=4)) for file in lists
    }
    if len(choices) > 1:
        raise UodError(f"{tree.source}: holds class lists that differ; import one YAML or one folder at a time")
    if not choices and any(file.stem.lower() in ("data", "dataset") for file in source.errors):
        return source  # numbers must not stand in for the names in a broken YAML
    names = next(iter(choices), ())
    posed = any(dataset.has_keypoints for dataset in datasets)
    labels = _read_files(tree, source, "yolo", partial(_read_loose_yolo, tree=tree, names=names, has_keypoints=posed))
    if not names:
        used = {int(box.name.split("_")[1]) for item in labels.annotations for box in item.boxes if not box.fault}
        names = tuple(f"class_{index}" for index in range(max(used, default=-1) + 1))
        source.ledger.add("noted", "has no data.yaml or classes.txt: name the classes with --rename", tree.source)
    source.labels = tree.locate(Labels(names, labels.annotations), source.ledger)
    return source


def _read_loose_yolo(file: Path, tree: Tree, names: Sequence[str], has_keypoints: bool) -> Labels:
    labels = read_yolo_file(file, names, has_keypoints)
    if all(box.fault for box in labels.annotations[0].boxes) and not tree.images.has_stem(file.stem):
        raise UodError(f"{file}: is not a label file")
    return labels


def _account_for_images(tree: Tree, source: Source, keep_unlabelled: bool) -> None:
    """In YOLO, an image without labels is empty. In the other formats it may just not be done yet."""
    used = {annotation.image for annotation in source.labels.annotations}
    folders = {image.parent for image in used if isinstance(image, Path)}
    failed = {Path(finding.file).stem.lower() for finding in source.ledger.findings if finding.outcome != "noted"}
    backgrounds = []
    for image in (image for image in tree.images.files if image not in used):
        if image.stem.lower() in failed:
            source.ledger.add("skipped", "the image's labels could not be used", image)
        elif keep_unlabelled or (source.unlabelled_are_empty and image.parent in folders):
            backgrounds.append(Annotation(image, (), (), split=tree.split_of(image), image=image))
            source.ledger.add("noted", NO_LABEL_FILE, image)
        elif tree.source.is_dir() or image.parent in folders:
            source.ledger.add("skipped", "the image has no labels (if it is empty, use --keep-unlabelled)", image)
    source.labels = replace(source.labels, annotations=[*source.labels.annotations, *backgrounds])


def _account_for_files(tree: Tree, source: Source, readings: Sequence[Source]) -> None:
    others = {file: r.format for r in readings if r.labelled() for file in r.files if file not in r.errors}
    for file in tree.files:
        if (
            file not in source.files
            and file not in tree.lists
            and file.name != RECORD
            and not is_image(file)
            and not is_video(file)
        ):
            second = f"labels in a second format (see --format {others[file]})" if file in others else ""
            source.ledger.add("skipped", second or "is not a label file", file)
