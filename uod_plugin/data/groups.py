"""What `--by` means: the group of each image."""

from __future__ import annotations

import re
import unicodedata
from itertools import chain
from pathlib import Path
from typing import Sequence

from uod_plugin.common.errors import UodError
from uod_plugin.common.tables import read_rows
from uod_plugin.common.text import quoted
from uod_plugin.data.annotations import class_name
from uod_plugin.data.clips import frames_of
from uod_plugin.data.folders import common_root
from uod_plugin.data.image_index import stem_of


def groups_of(images: Sequence[Path], by: str) -> list[str]:
    """Name each image's group. `by` is `clip`, `frame`, a CSV of images or clips and their groups, or a pattern."""
    if by == "clip":
        return [frame.clip for frame in frames_of(images)]
    if by == "frame":
        return [str(image) for image in images]
    if by.lower().endswith((".csv", ".tsv")):
        return _by_table(images, Path(by))
    return _by_pattern(images, by)


def _relative(images: Sequence[Path]) -> list[tuple[str, ...]]:
    depth = len(common_root({image.parent for image in images}).parts)
    return [image.parts[depth:] for image in images]


def _by_pattern(images: Sequence[Path], pattern: str) -> list[str]:
    """The pattern's first group, or else all that it matches, in the file name or else in the path."""
    try:
        compiled = re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise UodError(f"--by {quoted(pattern)} is not a regular expression: {error}") from None
    groups = []
    for image, parts in zip(images, _relative(images)):
        match = compiled.search(image.name) or compiled.search("/".join(parts))
        group = match and match[1 if compiled.groups else 0]
        if not group:
            raise UodError(f"{image}: --by {quoted(pattern)} does not match it; use clip, frame, a pattern or a CSV")
        groups.append(group)
    return groups


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", class_name(text)).lower()


def _key(written: str) -> str:
    folder, slash, _ = written.replace("\\", "/").rpartition("/")
    return _plain(folder + slash + stem_of(written))


def _by_table(images: Sequence[Path], table: Path) -> list[str]:
    """The first column names an image or a clip. The group is in the column headed `group`, or else the second."""
    rows = [(line, cells) for line, cells in read_rows(table, 2) if len(cells) >= 2]
    headers = [[cell.lower() for cell in cells] for _, cells in rows[:10]]
    column = next((header.index("group") for header in headers if "group" in header), 1)
    named: dict[str, str] = {}
    spelling: dict[str, str] = {}  # "Reef A" and "reef a" are one site
    for line, cells in rows:
        if column < len(cells) and cells[column]:
            group = spelling.setdefault(_plain(cells[column]).rstrip("."), cells[column])
            key = _key(cells[0 if column else 1])
            if named.setdefault(key, group) != group:
                raise UodError(
                    f"{table}:{line}: {quoted(key)} is in two groups, {quoted(named[key])} and {quoted(group)}"
                )
    groups = []
    for image, frame in zip(images, frames_of(images)):
        tails = (_key("/".join(image.parts[start:])) for start in range(1, len(image.parts)))
        key = next((key for key in chain([_key(str(image))], tails, [_plain(frame.clip)]) if key in named), "")
        if not key:
            raise UodError(f"{table}: has no group for the image {quoted(image.name)} or its clip {quoted(frame.clip)}")
        groups.append(named[key])
    return groups
