"""What the names of cameras' files say: chapters, previews, and the two sides of a stereo pair."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Hashable, Iterable, NamedTuple, Sequence

_ADDED = r"(?P<before>.*[\W_])?{}(?P<after>[\W_].*)?"  # users put their own words around a camera's name
# GOPR0123, GP010123, ...; GH010123, GH020123, ... or the same with GX or GS. A preview of the last kind has GL.
_GOPRO = re.compile(_ADDED.format(r"(?P<code>GOPR|G[PHXSL](?!00)\d\d)(?P<clip>\d{4})"), re.IGNORECASE)
_LOOPING = re.compile(_ADDED.format(r"(?P<clip>G[HXL][A-Z]{2})(?P<code>\d{4})"), re.IGNORECASE)
_DJI = re.compile(_ADDED.format(r"(?P<clip>DJI_\d{4}_)(?P<code>(?!000)\d{3})"), re.IGNORECASE)
# These cameras give the next number to a new chapter and to a new recording alike.
_COUNTER = re.compile(
    r"(?P<before>(?:.*[\W_])?(?:MAH|C|MVI_|DSC_|DJI_)|(?:.*[\W_])?(?=\d{5}\.M2?TS$))(?:\d{14}_)?"
    r"(?P<number>\d{4,5})(?P<after>(?:_D)?\.\w+)",
    re.IGNORECASE,
)
_SIDE = re.compile(r"(?<![a-z])(?:(?P<left>left|l)|right|r)(?:[-_ ]?cam(?:era)?)?\d*(?![a-z])", re.IGNORECASE)
_PREVIEW_SUFFIXES = (".lrv", ".lrf", ".thm")


class Chapter(NamedTuple):
    """`key` is shared by the chapters of one recording and their previews. `place` counts from 0."""

    key: Hashable
    place: int = 0
    is_loop: bool = False  # a looping camera deletes its earliest chapters


def is_preview(file: Path) -> bool:
    """A small copy or a thumbnail that a camera writes beside each chapter. An Insta360's begins with LRV."""
    return file.suffix.lower() in _PREVIEW_SUFFIXES or (file.suffix.lower() == ".insv" and "LRV_" in file.name)


def chapter_of(file: Path) -> Chapter:
    """The key is the file itself unless its name proves that it is a chapter."""
    match = _match(file)
    if not match:
        return Chapter(file)
    before, clip, code, after = ((match[part] or "").upper() for part in ("before", "clip", "code", "after"))
    if match.re is _LOOPING:
        return Chapter((file.parent, before, clip[2:], after), int(code), True)
    if match.re is _DJI:
        return Chapter((file.parent, before, clip, after), int(code) - 1)
    is_old = code[:2] in ("GO", "GP")
    return Chapter((file.parent, before, clip, after, is_old), 0 if code == "GOPR" else int(code[2:]) - (not is_old))


def chapter_named(fellow: Path, place: int) -> Path:
    """The file that a chapter of the same recording would be."""
    match = _match(fellow)
    assert match is not None
    family = match["code"][:2].upper()
    if match.re is _GOPRO:
        code = (f"GP{place:02d}" if place else "GOPR") if family in ("GO", "GP") else f"{family}{place + 1:02d}"
    else:
        code = f"{place:04d}" if match.re is _LOOPING else f"{place + 1:03d}"
    return fellow.with_name(fellow.name[: match.start("code")] + code + fellow.name[match.end("code") :])


def _match(file: Path) -> re.Match[str] | None:
    if file.suffix.lower() not in (".mp4", ".mov", ".360", *_PREVIEW_SUFFIXES):
        return None
    return _GOPRO.fullmatch(file.stem) or _LOOPING.fullmatch(file.stem) or _DJI.fullmatch(file.stem)


def counter_of(file: Path) -> tuple[Path, int] | None:
    """For a camera that only counts its files: a name with * for the number, and that number."""
    match = _COUNTER.fullmatch(file.name)
    return (file.with_name(f"{match['before']}*{match['after']}"), int(match["number"])) if match else None


def runs(files: Iterable[Path]) -> list[list[Path]]:
    """The files whose numbers follow one another, which may be chapters."""
    found: dict[tuple[Path, int], list[Path]] = {}
    for (pattern, number), file in sorted((counter, file) for file in files if (counter := counter_of(file))):
        found[pattern, number] = [*found.pop((pattern, number - 1), []), file]
    return [run for run in found.values() if len(run) > 1]


def side_of(name: str) -> tuple[str, str]:
    """The side that a path names, as left, right or nothing, and what its partner's path would share with it."""
    words = list(_SIDE.finditer(name))
    if not words:
        return "", name
    folder, _, file = _SIDE.sub("|", name).rpartition("/")
    # The two cameras of a pair count their files apart.
    if counter_of(Path(name)) or _match(Path(name)):
        file = re.sub(r"\d+(?=\D*\.\w+$)", "", file)
    clearest = max(words, key=lambda word: len(word[0]))  # R1 may be a replicate
    return "left" if clearest["left"] else "right", f"{folder}/{file}".casefold()


def are_right(names: Sequence[str]) -> list[bool]:
    """Which of one deployment's paths are its right camera's: none, unless the others name the left in that place."""
    sides = [[not word["left"] for word in _SIDE.finditer(name)] for name in names]
    for place in range(max(map(len, sides))):
        if {True, False} <= {own[place] for own in sides if own[place:]}:
            return [own[place : place + 1] == [True] for own in sides]
    return [False] * len(names)
