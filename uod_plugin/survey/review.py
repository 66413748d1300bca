"""The file that the report saves: what a reviewer made of each count."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Dict, Iterable, Mapping, NamedTuple, Sequence, Tuple

from uod_plugin.common.errors import UodError
from uod_plugin.common.files import atomic_file
from uod_plugin.common.tables import as_text, read_records
from uod_plugin.common.text import printable, quoted

COLUMNS = ("recording", "species", "maxn", "name", "check")
MOST, MOST_SPECIES = 99999, 1000
_WHOLE = re.compile(r"(\d{1,5})(?:[.,]0{1,2})?", re.ASCII)


class Count(NamedTuple):
    name: str
    maxn: int


@dataclass(frozen=True)
class Verdict:
    """The first count takes the place of the model's. Any more are other species in the same frame."""

    counts: tuple[Count, ...]
    check: str


Review = Dict[Tuple[str, int], Verdict]
"""By recording and the model's class. A verdict without counts takes an earlier one back."""


def read_review(path: Path, species: Sequence[str], checks: Mapping[str, str]) -> Review:
    """`checks` has the `Scan.check` of each recording that has counts. A row about other counts is an error."""
    if not path.is_file():
        raise UodError(f"{path}: no such file")
    recordings, class_names = _spellings(checks), _spellings(species)
    review: Review = {}
    for line, cells in read_records(path, [(column,) for column in COLUMNS[:3]], "a review", limit_mib=64):
        row = {heading.casefold(): cell for heading, cell in cells.items()}
        try:
            recording = _one_of(recordings, row["recording"], "the survey has no counts for the recording")
            class_id = species.index(_one_of(class_names, row["species"], "the model has no species"))
            if row.get("check", "").lower() not in ("", checks[recording]):
                raise ValueError(f"reviews other counts of {quoted(recording)}: the model, settings or video differ")
            counts = _with_row(review.get((recording, class_id)), row, species[class_id])
        except ValueError as error:
            raise UodError(f"{path}:{line}: {error}") from None
        review[recording, class_id] = Verdict(counts, checks[recording])
    return review


def save_review(path: Path, review: Review) -> None:
    with atomic_file(path) as draft:
        draft.write_text(json.dumps([[*key, verdict.counts, verdict.check] for key, verdict in review.items()]))


def load_review(path: Path) -> Review:
    """What `save_review` wrote."""
    try:
        return {
            (recording, class_id): Verdict(tuple(Count(*count) for count in counts), check)
            for recording, class_id, counts, check in json.loads(path.read_text())
        }
    except (ValueError, TypeError):
        raise UodError(f"{path}: is damaged; remove it, and give the review again with --corrections") from None


def _spellings(names: Iterable[str]) -> dict[str, str]:
    """Names by how a table may hold them: trimmed, marked as text or, if that is clear, in another letter case."""
    exact = {written.strip(): name for name in names for written in (as_text(name), name)}
    folded: dict[str, set[str]] = {}
    for written, name in exact.items():
        folded.setdefault(written.casefold(), set()).add(name)
    return {**{written: next(iter(found)) for written, found in folded.items() if len(found) == 1}, **exact}


def _one_of(spellings: Mapping[str, str], written: str, fault: str) -> str:
    name = spellings.get(written) or spellings.get(written.casefold())
    if name is None:
        raise ValueError(f"{fault} {quoted(written)}")
    return name


def _with_row(earlier: Verdict | None, row: Mapping[str, str], species: str) -> tuple[Count, ...]:
    counts, name = earlier.counts if earlier else (), row.get("name", "")
    if not row["maxn"] and not name and not earlier:
        return ()
    whole = _WHOLE.fullmatch(row["maxn"])
    if not whole:
        raise ValueError(f"maxn must be a whole number from 0 to {MOST}, not {quoted(row['maxn'])}")
    name = printable(" ".join((name[1:] if as_text(name[1:]) == name else name).split())) or species
    if len(counts) >= MOST_SPECIES:
        raise ValueError(f"names more than {MOST_SPECIES} species in one frame")
    if any(count.name == name for count in counts):
        raise ValueError(f"counts {quoted(name)} a second time in {quoted(row['recording'])}")
    return (*counts, Count(name, int(whole[1])))
