"""Finds the file that a label means, among the files of a source and nowhere else."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path
from typing import Iterable

from uod_plugin.common.files import name_key
from uod_plugin.common.text import quoted
from uod_plugin.data.folders import IMAGE_SUFFIXES, own_folders, parts_below, split_of_folder
from uod_plugin.video import VIDEO_SUFFIXES

_TOP = "/"  # begins a complete list of folders
_MOST_FOLDERS = 8
_MOST_RIVALS = 32


def stem_of(written: str) -> str:
    """The file's name in a path from any system, without its suffix if it has that of an image or a video."""
    name = written.strip().replace("\\", "/").rpartition("/")[2]
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES else name


def folders_of(path: str) -> tuple[str, ...]:
    """The folders, other than layout, of a path from any system, in lower case."""
    return own_folders(name_key(path).replace("\\", "/").split("/")[:-1])


class ImageIndex:
    """Matches by stem in any letter case, then by folders, split and suffix as far as rivals make that necessary."""

    def __init__(self, root: Path, files: Iterable[Path]) -> None:
        self.root = root
        self.files = list(files)
        self._by_tail: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        self._folder_names: set[str] = set()
        for file in self.files:
            folders = own_folders(map(name_key, parts_below(file.parent, root)))
            self._folder_names.update(folders)
            for tail in _tails(folders, file.stem):
                self._by_tail[tail].append(file)

    def has_stem(self, written: str) -> bool:
        return (name_key(stem_of(written)),) in self._by_tail

    def find(self, written: str, near: Path, split: str | None) -> Path:
        """The file that a label in the folder `near` calls `written`. Raises LookupError with the cause."""
        *written_folders, name = name_key(written).replace("\\", "/").split("/")
        folders = own_folders((*map(name_key, parts_below(near, self.root)), *written_folders))
        for tail in _tails(folders, stem_of(name)):
            found = self._by_tail.get(tail, [])
            if found:
                break
        # If night/ holds images but not this one, day/0001.jpg is not what night/0001.xml means.
        if not found or (len(tail) == 1 and folders and folders[-1] in self._folder_names):
            raise LookupError(f"its image was not found: {quoted(written)}")
        if 1 < len(found) <= _MOST_RIVALS:
            for fits in (
                lambda file: name_key(file.parent.name) in written_folders,
                lambda file: split_of_folder(file.parent, self.root) == split,
                lambda file: file.parent == near,
                lambda file: file.stem == stem_of(written),
                lambda file: name_key(file.name) == name,
            ):
                found = list(filter(fits, found)) or found
        if len(found) > 1:
            raise LookupError(f"several images have its name: {found[0]} and {found[1]}")
        return found[0]


def _tails(folders: tuple[str, ...], stem: str) -> list[tuple[str, ...]]:
    """From the whole path down to the stem alone."""
    whole = (_TOP, *folders[-_MOST_FOLDERS:], name_key(stem))
    return [whole[start:] for start in range(len(whole))]
