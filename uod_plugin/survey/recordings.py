"""Which files are footage, and which of them make one recording."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Hashable, Iterable, Sequence

from uod_plugin.common.errors import UodError
from uod_plugin.common.files import digest, name_key
from uod_plugin.common.text import printable
from uod_plugin.data.folders import is_image, walk
from uod_plugin.survey.cameras import chapter_named, chapter_of, is_preview
from uod_plugin.survey.photos import times_taken
from uod_plugin.survey.settings import Settings
from uod_plugin.video import is_video

RECORD, ANNOTATED = "survey.json", "annotated"
LARGE_BYTES = 1 << 20
LEAST_PHOTOS = 3  # fewer may be a map or a slate, unless they are timed and have a folder to themselves
_BLOCKS, _BLOCK_BYTES, _HEAD = 8, 1 << 15, 8


@dataclass(frozen=True)
class Video:
    """One file of a recording. `name` is the path below the surveyed folder. A missing chapter has no `size`.

    `fingerprint` tells files of one name and size apart. `taken_s` is a photo's time, if that is known.
    """

    name: str
    path: Path
    size: int | None
    changed_ns: int
    fingerprint: str = ""
    taken_s: float | None = None

    def is_like(self, other: Video) -> bool:
        """Version 0.1.0 stored no fingerprint."""
        prints = {self.fingerprint, other.fingerprint}
        return self.size == other.size and (len(prints) == 1 or "" in prints)

    def may_be_repair_of(self, damaged: Video) -> bool:
        """A copy that was broken off or has a hole shares its start or its size with the whole file."""
        return self.size == damaged.size or damaged.fingerprint[:_HEAD] in ("", self.fingerprint[:_HEAD])


@dataclass(frozen=True)
class Recording:
    """Chapters or photos, in order. A sheet may give it its own `start_s` and `minutes`, and `columns` to carry."""

    name: str
    videos: tuple[Video, ...]
    start_s: float | None = None
    minutes: float | None = None
    columns: tuple[tuple[str, str], ...] = ()

    @property
    def size(self) -> int:
        return sum(video.size or 0 for video in self.videos)

    @property
    def is_photos(self) -> bool:
        return is_image(self.videos[0].path)

    def within(self, settings: Settings) -> Settings:
        """A survey's settings, with this recording's own window."""
        start_s = settings.start_s if self.start_s is None else self.start_s
        return replace(settings, start_s=start_s, minutes=self.minutes or settings.minutes)

    def require_unchanged(self) -> None:
        for video in self.videos:
            require_unchanged(video)


def require_unchanged(video: Video) -> None:
    """Stored boxes must not be put on other footage that has taken a file's place."""
    if video.size and not video.is_like(video_at(video.path, video.path.parent)):
        raise UodError(f"{video.path}: has moved or changed; name the videos again")


def find_recordings(paths: Sequence[Path]) -> tuple[list[Recording], list[str]]:
    """The recordings in files and folders, by name, and notes on what was not taken for footage."""
    paths = [Path(os.path.abspath(path)) for path in paths]
    files: list[Path] = []
    named: list[Path] = []
    for path in paths:
        if path.is_dir():
            files += files_below(path)
        elif path.is_file():
            named.append(path)
        else:
            raise UodError(f"{path}: no such file or folder")
    root = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in paths]))
    videos = [file for file in named if not is_image(file)] + list(filter(is_video, files))
    chapters, orphans = chapters_of(videos + list(filter(is_preview, files)))
    lists = [[video_at(file, root) for file in found] for found in chapters]
    stems = Counter(name_key(_stem(videos)) for videos in lists)  # files are named after recordings
    recordings = [
        Recording(_stem(one) if stems[name_key(_stem(one))] == 1 else one[0].name, tuple(one)) for one in lists
    ]
    albums, notes = _albums(list(filter(is_image, named + files)), {file.parent for file in videos}, root)
    recordings += [replace(one, name=f"{one.name} photos") if name_key(one.name) in stems else one for one in albums]
    others = sorted(set(filter(_may_be_footage, files)) - set(named))
    if not recordings:
        raise UodError(f"{paths[0]}: holds no videos" + (f"; name {others[0]} itself if it is one" if others else ""))
    for name, count in Counter(recording.name.strip() for recording in recordings).items():
        if count > 1:
            raise UodError(f"{root}: two recordings would both be called {name}; rename one")
    notes += [f"{other}: was not taken for a video; if it is one, name it beside its folder" for other in others]
    notes += [f"{preview}: is the preview of a video that is not there" for preview in orphans]
    return sorted(recordings, key=lambda recording: natural(recording.name)), notes


def files_below(folder: Path) -> list[Path]:
    """With the links that lead nowhere, to be reported, and without what surveys have written."""
    files = walk(folder) + [link for link in folder.rglob("[!.]*") if link.is_symlink() and not link.exists()]
    surveys = {file.parent for file in files if file.name == RECORD and (file.parent / "store").is_dir()}
    drawn = {survey / ANNOTATED for survey in surveys}
    return [file for file in files if (drawn if is_video(file) else surveys).isdisjoint(file.parents)]


def chapters_of(files: Iterable[Path]) -> tuple[list[list[Path]], list[Path]]:
    """Each recording's files as their names prove it, missing ones included, and the previews that belong to none.

    A chapter brings its fellows in the same folder.
    """
    files = list(files)
    keys = {chapter_of(file).key for file in files if not is_preview(file)}
    beside = [file for folder in dict.fromkeys(file.parent for file in files) for file in sorted(folder.iterdir())]
    beside = [file for file in beside if not file.name.startswith(".")]
    files += [file for file in beside if chapter_of(file).key in keys]
    found: dict[Hashable, dict[int, Path]] = defaultdict(dict)
    for file in sorted({os.path.realpath(file): file for file in reversed(files) if not is_preview(file)}.values()):
        key, place, _ = chapter_of(file)
        if place in found[key]:  # names that differ in letter case or suffix alone
            key = (key, file.stem[:2].upper(), file.suffix)
        found[file if place in found[key] else key][place] = file
    filmed = {_filmed(file) for file in beside if is_video(file) and not is_preview(file)}
    previewed, orphans = defaultdict(list), []
    for preview in sorted(set(filter(is_preview, files))):
        key, place, _ = chapter_of(preview)
        if key in found:
            previewed[key].append(place)
        elif _filmed(preview) not in filmed:
            orphans.append(preview)
    return [_in_order(chapters, previewed[key]) for key, chapters in found.items()], orphans


def _filmed(file: Path) -> Hashable:
    """What a video's name shares with its preview's. An Insta360's differ in their start and their lens."""
    key = chapter_of(file).key
    return key if key != file else (file.parent, re.sub(r"(?:vid|lrv)_(\d+_\d+)_\d\d_", r"\1_", file.stem.casefold()))


def _in_order(found: dict[int, Path], previewed: list[int]) -> list[Path]:
    """The chapters up to the last one of which there is a trace, with the names that the missing ones would have."""
    last, places = found[max(found)], [*found, *previewed]
    first = min(places) if chapter_of(last).is_loop else 0
    return [found.get(place) or chapter_named(last, place) for place in range(first, max(places) + 1)]


def _albums(photos: list[Path], with_videos: set[Path], root: Path) -> tuple[list[Recording], list[str]]:
    folders = defaultdict(list)
    for photo in dict.fromkeys(photos):
        folders[photo.parent].append(photo)
    albums, notes = [], []
    for folder, files in folders.items():
        taken = photos_in_order(files, root)
        if len(files) >= LEAST_PHOTOS or (taken[0].taken_s is not None and folder not in with_videos):
            albums.append(Recording(printable(folder.name) if folder == root else name_below(folder, root), taken))
        else:
            notes.append(f"{files[0]}: was not counted, as a recording needs {LEAST_PHOTOS} photos or a sheet's row")
    return albums, notes


def photos_in_order(files: Iterable[Path], root: Path) -> tuple[Video, ...]:
    """By the time at which they were taken, or else by name."""
    files = sorted(files, key=lambda file: natural(str(file)))
    photos, times = [video_at(file, root) for file in files], times_taken(files)
    if times is None:
        return tuple(photos)
    return tuple(replace(photos[at], taken_s=times[at]) for at in sorted(range(len(files)), key=times.__getitem__))


def _may_be_footage(file: Path) -> bool:
    if is_video(file) or is_image(file) or is_preview(file) or file.suffix.lower() == ".wav":
        return False
    return not file.exists() or file.stat().st_size > LARGE_BYTES


def name_below(file: Path, root: Path) -> str:
    """For a file outside `root`, its path from where the two part."""
    shared = next((at for at, (one, other) in enumerate(zip(file.parts, root.parts)) if one != other), len(root.parts))
    return printable("/".join(file.parts[max(shared, 1) :]))


def video_at(file: Path, root: Path) -> Video:
    if not os.path.exists(file):
        return Video(name_below(file, root), file, None, 0)
    status = file.stat()
    return Video(name_below(file, root), file, status.st_size, status.st_mtime_ns, _fingerprint(file, status.st_size))


def _fingerprint(file: Path, size: int) -> str:
    """A digest of its start, and one of blocks from all over it. Hashing a season whole would take hours."""
    count = 2 if is_image(file) else _BLOCKS
    with suppress(OSError), file.open("rb") as stream:
        blocks = []
        for at in range(count):
            stream.seek(max(size - _BLOCK_BYTES, 0) * at // (count - 1))
            blocks.append(stream.read(_BLOCK_BYTES))
        return digest(blocks[0][:4096])[:_HEAD] + digest(b"".join(blocks))[:16]
    return ""


def _stem(videos: Sequence[Video]) -> str:
    return os.path.splitext(videos[0].name)[0]


def natural(name: str) -> tuple[list[str], str]:
    """Puts dive2 before dive10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name.casefold())], name
