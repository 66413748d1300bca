"""`--corrections`: counts that were typed in a spreadsheet, as decisions for the log."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Iterable, Mapping, Sequence

import numpy as np

from uod_plugin.common.errors import UodError
from uod_plugin.common.files import digest, sha256_of
from uod_plugin.common.tables import as_text, read_records
from uod_plugin.common.text import number, quoted
from uod_plugin.survey.edits import MOST, Count, Decision, Typed
from uod_plugin.survey.folder import Survey
from uod_plugin.survey.history import History
from uod_plugin.survey.log import login_name
from uod_plugin.survey.names import SPECIES_LIST, mistaken_for, species_key, species_list, tidy
from uod_plugin.survey.review import Review
from uod_plugin.survey.scan import Scan

COLUMNS = ("recording", "species", "maxn")
MOST_SPECIES = 1000
_WHOLE = re.compile(r"(\d{1,5})(?:[.,]0{1,2})?", re.ASCII)


def apply_corrections(survey: Survey, files: Sequence[Path], history: History) -> list[str]:
    """Add all the files to the log or, if one has a faulty row, none. Returns notes.

    A file counts once, so that an old one which is given again does not overrule what was decided since.
    """
    reader, notes, decisions = _Reader(survey, history), [], {}
    for file in files:
        edits = reader.read(file)
        name = digest(f"{sha256_of(file)} {file.stat().st_mtime_ns}".encode())[:32]
        if name in history.decisions or name in decisions:
            if any(reader.current(edit) != edit.counts for edit in edits):
                notes.append(f"{file}: was applied before, and later decisions stand; to overrule them, save it again")
            continue
        for edit in edits:
            edit.was = reader.current(edit)
            reader.typed[edit.recording][edit.class_id] = edit.counts
            if edit.was and edit.was != edit.counts:
                counts = ", ".join(f"{maxn} {species}" for species, maxn, _ in edit.was)
                notes.append(f"{edit.recording}: this review replaces an earlier one ({counts})")
        decisions[name] = Decision(id=name, who=login_name(), edits=list(edits))
    history.log.record(decisions.values())
    history.catch_up()
    return notes


class _Reader:
    def __init__(self, survey: Survey, history: History) -> None:
        self._survey, self._history = survey, history
        self._checks: dict[str, str] = {}
        self.typed: dict[str, dict[int, list[Typed]]] = {}
        for recording, scan in zip(survey.recordings, survey.scans(snapshots=False)):
            if len(scan.samples):
                typed = Review(survey, recording, scan, history).typed
                self._checks[scan.recording] = scan.check
                self.typed[scan.recording] = {class_id: one.counts for class_id, one in typed.items()}
        known = (*history.spellings.values(), *species_list(survey.folder), *survey.species)
        self._names = {species_key(name): name for name in known}
        self._scan: Scan | None = None

    def current(self, edit: Count) -> list[Typed]:
        return self.typed[edit.recording].get(edit.class_id, [])

    def read(self, path: Path) -> list[Count]:
        """A row about other counts than the survey's is an error."""
        if not path.is_file():
            raise UodError(f"{path}: no such file")
        species = self._survey.species
        recordings, class_names = _spellings(self._checks), _spellings(species)
        found: dict[tuple[str, int], list[Typed]] = {}
        for line, cells in read_records(path, [(column,) for column in COLUMNS], "a review", limit_mib=64):
            row = {"_".join(re.findall(r"\w+", heading.casefold())): cell for heading, cell in cells.items()}
            try:
                recording = _one_of(recordings, row["recording"], "the survey has no counts for the recording")
                class_id = species.index(_one_of(class_names, row["species"], "the model has no species"))
                if row.get("check", "").lower() not in ("", self._checks[recording]):
                    raise ValueError(
                        f"reviews other counts of {quoted(recording)}: the model, settings or video differ"
                    )
                is_taken_back = not (row["maxn"] or row.get("name") or (recording, class_id) in found)
                counts = found.setdefault((recording, class_id), [])
                counts += [] if is_taken_back else [self._count(row, recording, species[class_id], counts)]
            except ValueError as error:
                raise UodError(f"{path}:{line}: {error}") from None
        return [
            Count(recording=recording, check=self._checks[recording], class_id=class_id, counts=counts)
            for (recording, class_id), counts in found.items()
        ]

    def _count(self, row: Mapping[str, str], recording: str, species: str, earlier: Sequence[Typed]) -> Typed:
        whole = _WHOLE.fullmatch(row["maxn"])
        if not whole:
            raise ValueError(f"maxn must be a whole number from 0 to {MOST}, not {quoted(row['maxn'])}")
        name = self._name(row["name"]) if row.get("name") else species
        if len(earlier) >= MOST_SPECIES:
            raise ValueError(f"names more than {MOST_SPECIES} species in one recording")
        if any(other == name for other, _, _ in earlier):
            raise ValueError(f"counts {quoted(name)} a second time in {quoted(recording)}")
        return name, int(whole[1]), self._sample(recording, row["time_s"]) if row.get("time_s") else None

    def _name(self, written: str) -> str:
        name = tidy(written)
        if species_key(name) not in self._names and (meant := mistaken_for(name, self._names.values())):
            where = self._survey.folder / SPECIES_LIST
            raise ValueError(f"did you mean {quoted(meant)} by {quoted(name)}? If they are two, list both in {where}")
        return self._names.setdefault(species_key(name), name)

    def _sample(self, recording: str, time_s: str) -> int:
        if self._scan is None or self._scan.recording != recording:
            self._scan = self._survey.scan(next(one for one in self._survey.recordings if one.name == recording), False)
        assert self._scan is not None
        apart_s = np.abs(self._scan.samples["time_s"] - number(time_s))
        rate = min(self._scan.fps, self._scan.account_of(0).fps) or 1  # a short clip may have fewer frames than asked
        if apart_s.min() > 1 / rate or not self._scan.is_timed:
            raise ValueError(f"no frame of {quoted(recording)} was counted at a time_s of {quoted(time_s)}")
        return int(apart_s.argmin())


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
