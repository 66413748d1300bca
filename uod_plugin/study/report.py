"""Writes a study's tables, and the page that holds them all."""

from __future__ import annotations

import dataclasses
from pathlib import Path

from uod_plugin.common.files import atomic_files
from uod_plugin.study import comparisons, tables
from uod_plugin.study.formats import as_csv, as_latex, as_markdown, markdown_text
from uod_plugin.study.outcome import Outcome

REPORT = "report.md"
_MOST_NAMED = 20


def write_report(outcome: Outcome, out: Path) -> None:
    made = [make(outcome) for make in (tables.accuracy, tables.intervals, tables.classes, tables.groups, tables.cost)]
    made += [*comparisons.tests(outcome), tables.runs(outcome)]
    page = [f"# {markdown_text(outcome.study.title)}\n", "".join(f"- {markdown_text(n)}\n" for n in notes(outcome))]
    texts, missing = {}, len(outcome.missing)
    # A table is copied into a paper alone, so each says so itself.
    partial = f" Incomplete: {missing} of {len(outcome.runs)} runs are missing." if missing else ""
    for table in made:
        table = dataclasses.replace(table, caption=table.caption + partial)
        for suffix, write in ((".md", as_markdown), (".tex", as_latex), (".csv", as_csv)):
            texts[table.name + suffix] = write(table)
        page += [f"## {table.name.title()}\n", as_markdown(table)]
    _write(out / "tables", texts)
    _write(out, {REPORT: "\n".join(page)})


def notes(outcome: Outcome) -> list[str]:
    """What a reader of the tables must know."""
    missing = outcome.missing
    lines = [f"{len(outcome.runs) - len(missing)} of {len(outcome.runs)} runs are finished."]
    for run in sorted(missing, key=lambda run: run.job.training not in outcome.failures)[:_MOST_NAMED]:
        cause = outcome.failures.get(run.job.training)
        lines.append(f"Failed: {run}: {cause}" if cause else f"Missing: {run}")
    if missing[_MOST_NAMED:]:
        lines.append(f"The table of runs names the other {len(missing) - _MOST_NAMED}.")
    lines += outcome.notes
    for split, labels in outcome.by_split().items():
        found = (note for seeds in labels.values() for result in seeds.values() for note in result.notes)
        lines += [f"Split {split}, {note}" for note in dict.fromkeys(found)]
    for field in ("machine", "versions"):
        kinds = sorted({getattr(result, field) for result in outcome.results.values()})
        if kinds[1:]:
            lines.append(f"The runs differ in their {field}: {'; '.join(kinds)}")
    return lines


def _write(folder: Path, texts: dict[str, str]) -> None:
    with atomic_files(folder) as draft:
        for name, text in texts.items():
            (draft / name).write_bytes(text.encode(errors="backslashreplace"))
