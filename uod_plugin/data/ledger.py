"""The account of every box and file that was not taken as it stood."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from uod_plugin.common.tables import write_csv
from uod_plugin.data.annotations import Annotation

Outcome = Literal["clipped", "dropped", "skipped", "noted"]


class Finding(NamedTuple):
    """A box is `clipped` or `dropped`; a file or frame is `skipped`, or used and `noted`."""

    outcome: Outcome
    reason: str
    file: str
    place: str  # a line number, or the like of "annotation 12"
    detail: str

    @property
    def where(self) -> str:
        return f"{self.file}:{self.place}" if self.place else self.file

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.where, self.reason, self.detail)))


@dataclass
class Ledger:
    kept: int = 0
    findings: list[Finding] = field(default_factory=list)

    def add(self, outcome: Outcome, cause: str | Exception, file: Path | str, place: str = "") -> None:
        """Record a cause of the form `reason` or `reason: detail`. An error may name the file first."""
        text = str(cause)
        if text.startswith(f"{file}:"):
            line, _, text = text[len(f"{file}:") :].partition(" ")
            place = place or line.rstrip(":")
        reason, _, detail = text.partition(": ")
        self.findings.append(Finding(outcome, reason, str(file), place, detail))

    def leave_out(self, annotation: Annotation, cause: str) -> None:
        """Record that an annotation is not used: each of its boxes, or the file if it has none."""
        for box in annotation.boxes:
            self.add("dropped", box.fault or cause, annotation.label_file, box.place)
        if not annotation.boxes:
            self.add("skipped", cause, annotation.label_file)

    def count(self, outcome: Outcome) -> int:
        return sum(finding.outcome == outcome for finding in self.findings)

    def by_reason(self) -> list[list[Finding]]:
        groups = defaultdict(list)
        for finding in self.findings:
            groups[finding.outcome, finding.reason].append(finding)
        return [groups[key] for key in sorted(groups)]

    def write_csv(self, path: Path) -> None:
        write_csv(path, [Finding._fields, *self.findings], encoding="utf-8-sig")
