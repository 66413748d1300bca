"""Species names: the list that a person keeps, and the slips that would make two species of one."""

from __future__ import annotations

import unicodedata
from functools import lru_cache
from pathlib import Path
from typing import Iterable

from uod_plugin.common.classes import class_key
from uod_plugin.common.errors import UodError
from uod_plugin.common.tables import as_text, read_records, read_rows
from uod_plugin.common.text import check_size, printable, quoted
from uod_plugin.survey.edits import LONGEST_NAME

SPECIES_LIST = "species.csv"
_WHOLE_NAMES = ("name", "scientific_name", "scientific name", "scientificname", "species_name", "species name", "taxon")
_LIMIT_MIB = 16


@lru_cache(maxsize=1 << 16)
def species_key(name: str) -> str:
    return class_key(unicodedata.normalize("NFC", name))


def tidy(name: str) -> str:
    """As it is stored. Raises ValueError with the cause."""
    name = name[1:] if as_text(name[1:]) == name else name
    name = printable(" ".join(unicodedata.normalize("NFC", name).split()))
    if not species_key(name) or len(name.encode()) > LONGEST_NAME:
        raise ValueError(f"a species needs a name of 1 to {LONGEST_NAME} bytes, not {quoted(name)}")
    return name


def mistaken_for(name: str, known: Iterable[str]) -> str | None:
    """The known name from which a new one is a single slip of the finger away, if there is one."""
    keys, key = {species_key(other): other for other in known}, species_key(name)
    return None if key in keys else next((other for one, other in keys.items() if _is_slip(key, one)), None)


def _is_slip(one: str, other: str) -> bool:
    """One letter changed, added, dropped or swapped, in a word of five or more. So "sp A" and "sp B" are two."""
    words, others = one.split(), other.split()
    pairs = [pair for pair in zip(words, others) if pair[0] != pair[1]]
    if len(words) != len(others) or len(pairs) != 1 or max(map(len, pairs[0])) < 5 or not "".join(pairs[0]).isalpha():
        return False
    same = next((at for at, (x, y) in enumerate(zip(*pairs[0])) if x != y), min(map(len, pairs[0])))
    a, b = (word[same:] for word in pairs[0])
    return a[1:] in (b, b[1:]) or a == b[1:] or a[1::-1] + a[2:] == b


def species_list(survey_folder: Path, path: Path | None = None) -> dict[str, str]:
    """Each name on the list, with its common name or "". Without a `path` it is the survey's own, if it has one."""
    if path is None:
        path = survey_folder / SPECIES_LIST
        if not path.exists():
            return {}
    if not path.is_file():
        raise UodError(f"{path}: no such file")
    listed: dict[str, tuple[str, str]] = {}
    for line, row in _rows(path):
        family, genus, species = (row.get(rank, "") for rank in ("family", "genus", "species"))
        is_binomial = species.casefold().startswith(f"{genus.casefold()} ")
        ranks = family.capitalize(), "" if is_binomial else genus.capitalize(), species
        name = next(filter(None, map(row.get, _WHOLE_NAMES)), " ".join(filter(None, ranks)))
        common = next((cell for heading, cell in row.items() if "common" in heading), "")
        try:
            if name:
                listed.setdefault(species_key(tidy(name)), (tidy(name), " ".join(common.split())))
        except ValueError as error:
            raise UodError(f"{path}:{line}: {error}") from None
    if not listed:
        raise UodError(f"{path}: lists no species")
    return dict(listed.values())


def _rows(path: Path) -> list[tuple[int, dict[str, str]]]:
    """A list of one column needs no header. Comments, and Excel's line that names the separator, are no species."""
    check_size(path, _LIMIT_MIB)
    headings = *_WHOLE_NAMES, "species"
    rows = [(line, cells) for line, cells in read_rows(path, 2) if not cells[0].startswith(("#", "sep="))]
    if all(not any(cells[1:]) and cells[0].casefold() not in headings for _, cells in rows):
        return [(line, {"name": cells[0]}) for line, cells in rows]
    records = read_records(path, [headings], "a species list", _LIMIT_MIB)
    return [(line, {heading.casefold(): cell for heading, cell in row.items()}) for line, row in records]
