"""Which files are videos, and which of them are chapters of one recording."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Iterable, Sequence

from uod_plugin.common.errors import UodError
from uod_plugin.common.text import printable
from uod_plugin.data.folders import is_image, walk
from uod_plugin.video import is_video

RECORD, ANNOTATED = "survey.json", "annotated"
LARGE_BYTES = 1 << 20

# Older cameras write GOPR0123, GP010123, ...; newer ones GH010123, GH020123, ... or the same with GX.
_GOPRO = re.compile(r"(.*[\W_])?(GOPR|G[PHX](?!00)\d\d)(\d{4}(?:[\W_].*)?)", re.IGNORECASE)
_PREVIEWS = (".lrv", ".thm", ".wav")  # what a GoPro writes beside each chapter


@dataclass(frozen=True)
class Video:
    """`name` is the path below the surveyed folder. A chapter that is missing has no `size`."""

    name: str
    path: Path
    size: int | None
    changed_ns: int


@dataclass(frozen=True)
class Recording:
    name: str
    videos: tuple[Video, ...]

    @property
    def size(self) -> int:
        return sum(video.size or 0 for video in self.videos)

    def require_unchanged(self) -> None:
        """Stored boxes must not be put on another video that has taken a file's place."""
        for video in self.videos:
            if video.size and not (video.path.exists() and video.path.stat().st_size == video.size):
                raise UodError(f"{video.path}: has moved or changed; name the videos again")


def find_recordings(paths: Sequence[Path]) -> tuple[list[Recording], list[Path]]:
    """The recordings in files and folders, by name, and the large files that were not taken for videos."""
    paths = [Path(os.path.abspath(path)) for path in paths]
    files: list[Path] = []
    others: list[Path] = []
    for path in paths:
        if path.is_dir():
            below = _files_below(path)
            files += filter(is_video, below)
            others += filter(_may_be_footage, below)
        elif path.is_file():
            files += [path, *_fellow_chapters(path)]
        else:
            raise UodError(f"{path}: no such file or folder")
    if not files:
        raise UodError(f"{paths[0]}: holds no videos" + (f"; name {others[0]} itself if it is one" if others else ""))
    root = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in paths]))
    chapters: dict[object, dict[int, Path]] = defaultdict(dict)
    for file in sorted({os.path.realpath(file): file for file in reversed(files)}.values()):
        key, number = _chapter(file)
        chapters[file if number in chapters[key] else key][number] = file  # names that differ in letter case alone
    lists = [[_video(file, root) for file in _in_order(found)] for found in chapters.values()]
    stems = Counter(_stem(videos) for videos in lists)
    names = [_stem(videos) if stems[_stem(videos)] == 1 else videos[0].name for videos in lists]
    for name, count in Counter(name.strip() for name in names).items():
        if count > 1:
            raise UodError(f"{root}: two recordings would both be called {name}; rename one")
    recordings = [Recording(name, tuple(videos)) for name, videos in zip(names, lists)]
    return sorted(recordings, key=lambda recording: _natural(recording.name)), sorted(set(others) - set(files))


def _files_below(folder: Path) -> list[Path]:
    """With the links that lead nowhere, to be reported, and without what surveys have written."""
    files = walk(folder) + [link for link in folder.rglob("[!.]*") if link.is_symlink() and not link.exists()]
    surveys = {file.parent for file in files if file.name == RECORD and (file.parent / "store").is_dir()}
    drawn = {survey / ANNOTATED for survey in surveys}
    return [file for file in files if (drawn if is_video(file) else surveys).isdisjoint(file.parents)]


def _may_be_footage(file: Path) -> bool:
    if is_video(file) or is_image(file) or file.suffix.lower() in _PREVIEWS:
        return False
    return not file.exists() or file.stat().st_size > LARGE_BYTES


def _fellow_chapters(file: Path) -> Iterable[Path]:
    key, _ = _chapter(file)
    beside = () if key == file else sorted(file.parent.iterdir())
    return (other for other in beside if _chapter(other)[0] == key)


def _chapter(file: Path) -> tuple[object, int]:
    """What the chapters of one recording share, and the chapter's place among them, from 0."""
    match = _GOPRO.fullmatch(file.stem) if file.suffix.lower() == ".mp4" else None
    if not match:
        return file, 0
    before, code, after = (part.upper() for part in match.groups(""))
    if code == "GOPR":
        return (file.parent, before, "GP", after), 0
    return (file.parent, before, code[:2], after), int(code[2:]) - (code[:2] != "GP")


def _in_order(found: dict[int, Path]) -> list[Path]:
    """The chapters up to the last one found, with the names that the missing ones would have."""
    last = found[max(found)]
    match = _GOPRO.fullmatch(last.stem)
    if not match or not max(found):
        return [last]
    before, code, after = match.groups("")
    family = code[:2].upper()
    codes = [f"{family}{number + (family != 'GP'):02d}".replace("GP00", "GOPR") for number in range(max(found) + 1)]
    return [found.get(at) or last.with_name(f"{before}{code}{after}{last.suffix}") for at, code in enumerate(codes)]


def _video(file: Path, root: Path) -> Video:
    name = printable(file.relative_to(root).as_posix())
    if not file.exists():
        return Video(name, file, None, 0)
    status = file.stat()
    return Video(name, file, status.st_size, status.st_mtime_ns)


def _stem(videos: Sequence[Video]) -> str:
    return os.path.splitext(videos[0].name)[0]


def _natural(name: str) -> tuple[list[str], str]:
    """Puts dive2 before dive10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name.casefold())], name
