"""What the files and folder names of a dataset say."""

from __future__ import annotations

import os
import re
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import Collection, Iterable

IMAGE_SUFFIXES = frozenset(
    (".avif", ".bmp", ".dng", ".heic", ".heif", ".jp2", ".jpeg", ".jpg", ".mpo", ".png", ".tif", ".tiff", ".webp")
)
_SYSTEM = ("__MACOSX", "$RECYCLE.BIN", "System Volume Information", "lost+found")

SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_LAYOUT_WORD = re.compile(
    r"(jpeg)?images?|imgs?|frames|photos|labels?|annotations?|anns?|xmls?|data(set)?|imagesets|main|obj|trainval|"
    r"voc(devkit)?|coco|yolo|aau|" + "|".join(SPLIT_WORDS)
)


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def walk(root: Path) -> list[Path]:
    """Every visible file below `root`, in a fixed order. Links to folders are followed, but not in circles."""
    files, pending, seen = [], [root], set()
    while pending:
        folder = pending.pop()
        real = os.path.realpath(folder)
        if real in seen:
            continue
        seen.add(real)
        with os.scandir(folder) as listing:
            entries = sorted((e for e in listing if e.name[0] != "." and e.name not in _SYSTEM), key=lambda e: e.name)
        entries = [entry for entry in entries if not entry.is_symlink() or os.path.exists(entry)]  # no link in a loop
        files += [folder / entry.name for entry in entries if entry.is_file()]
        pending += [folder / entry.name for entry in reversed(entries) if entry.is_dir()]
    return files


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", name.lower())


@lru_cache(maxsize=4096)
def is_layout(name: str) -> bool:
    """Whether a folder's name only tells the layout (`JPEGImages`, `train2017`), unlike `dive3` or `night`."""
    words = _words(name)
    return bool(words) and all(_LAYOUT_WORD.fullmatch(word) for word in words)


def own_folders(names: Iterable[str]) -> tuple[str, ...]:
    """The folder names that are not layout."""
    return tuple(name for name in names if name not in ("", ".", "..") and not is_layout(name))


def split_in_name(name: str) -> str | None:
    """The split that a name such as `instances_val2017` gives."""
    splits = {SPLIT_WORDS[word] for word in _words(name) if word in SPLIT_WORDS}
    return splits.pop() if len(splits) == 1 else None


@lru_cache(maxsize=4096)
def split_of_folder(folder: Path, root: Path) -> str | None:
    """The split that the folders below `root` give. `test_dive` is a dive, not a split."""
    splits = (split_in_name(name) for name in reversed(parts_below(folder, root)) if is_layout(name))
    return next(filter(None, splits), None)


def parts_below(folder: Path, root: Path) -> tuple[str, ...]:
    """The folder names between `root` and `folder`; none if it lies elsewhere."""
    return folder.parts[len(root.parts) :] if folder.parts[: len(root.parts)] == root.parts else ()


def common_root(folders: Collection[Path]) -> Path:
    """The folder that holds all of `folders`. Within one split, it is the `images` folder just above, if any."""
    levels = zip(*(folder.parts for folder in folders))
    root = Path(*(names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels)))
    if any(split_of_folder(folder, root) for folder in folders):
        return root
    return next((above for above in (root, *root.parents)[:4] if above.name.lower() == "images"), root)
