"""What a study file asks for. Reading it opens no model and no dataset."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping, Sequence

from uod_plugin.common.errors import UodError
from uod_plugin.common.text import quoted, read_text
from uod_plugin.data.dataset import parse_yaml
from uod_plugin.data.groups import TABLE
from uod_plugin.integration.lookup import CFG
from uod_plugin.study.document import StudyLoader, once
from uod_plugin.study.schema import SplitEntry, StudyFile, validated

MAX_RUNS = 2000
MAX_VARIANTS = 200


@dataclass(frozen=True)
class Variant:
    """A model at one point of the grid: a row of the tables. Later `options` win."""

    label: str
    entry: str  # the label without the grid's part
    model: str
    options: Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Split:
    """A dataset as it is, or, with `by`, pooled and split anew. `entries` are the models that run on it."""

    name: str
    data: str
    entries: Sequence[str]
    by: str | None = None
    ratio: Sequence[float] | None = None
    folds: int | None = None
    seed: int = 0


@dataclass(frozen=True)
class Study:
    file: Path
    title: str
    variants: Sequence[Variant]
    splits: Sequence[Split]
    seeds: Sequence[int]
    checkpoint: str
    by: str | None
    metric: str
    conf: float


def read_study(study: str | Path, data: str | Path | None = None, options: Mapping[str, Any] | None = None) -> Study:
    """`study` is a file, or the name of one that ships. `data` and `options` replace the file's."""
    file = _find(Path(study))
    try:
        return _study(file, validated(parse_yaml(read_text(file, limit_mib=1), file, StudyLoader)), data, options or {})
    except ValueError as error:
        raise UodError(f"{file}: {error}") from None


def _find(study: Path) -> Path:
    if study.is_file():
        return study
    shipped = sorted((CFG / "studies").glob("*.yaml"))
    for file in shipped:
        if study.parts in ((file.stem,), file.parts[-1:], file.parts[-3:]):
            return file
    raise UodError(f"{study}: no such study file; these ship: {', '.join(file.name for file in shipped)}")


def _study(file: Path, fields: StudyFile, data: str | Path | None, given: Mapping[str, Any]) -> Study:
    variants = _variants(file, fields, given)
    entries = list(dict.fromkeys(variant.entry for variant in variants))
    if data is not None:
        data = str(Path(data).absolute() if Path(data).exists() else data)
    common = data or (fields.data and _beside(file, fields.data))
    described = fields.splits or {"given": SplitEntry.model_validate({})}
    splits = [_split(file, label, entry, common, entries) for label, entry in described.items()]
    if data and all(split.data != data for split in splits):
        raise ValueError("every split names its own data, so --data would have no effect")
    for entry in entries:
        if not any(entry in split.entries for split in splits):
            raise ValueError(f"the model {quoted(entry)} runs on no split")

    once(fields.seeds, "the seed")
    runs = len(fields.seeds) * sum((s.folds or 1) * len(s.entries) for s in splits) * len(variants) // len(entries)
    if runs > MAX_RUNS:
        raise ValueError(f"asks for {runs:,} runs, and the limit is {MAX_RUNS:,}")
    title, by = fields.title or file.stem, _grouping(file, fields.by)
    return Study(file, title, variants, splits, fields.seeds, fields.checkpoint, by, fields.metric, fields.conf)


def _variants(file: Path, fields: StudyFile, given: Mapping[str, Any]) -> list[Variant]:
    common, grid = _options(file, fields.options), fields.grid
    if len(fields.models) * math.prod(map(len, grid.values())) > MAX_VARIANTS:
        raise ValueError(f"its models and grid give more than {MAX_VARIANTS} combinations, which is the limit")
    variants = []
    for number, entry in enumerate(fields.models, 1):
        label, own = entry.label or Path(entry.model).stem, _options(file, entry.options)
        for key in grid.keys() & {*own, *given}:
            raise ValueError(f"the grid varies {quoted(key)}, so neither model {number} nor the command may set it")
        for values in itertools.product(*grid.values()):
            point = dict(zip(grid, values))
            full = " ".join([label, *(f"{key}={value}" for key, value in point.items())])
            variants.append(Variant(full, label, entry.model, (common, own, _options(file, point), given)))
    once((variant.label for variant in variants), "the label")
    return variants


def _options(file: Path, options: Mapping[str, Any]) -> dict[str, Any]:
    files = {key: _beside(file, options[key]) for key in ("cfg", "pretrained") if isinstance(options.get(key), str)}
    return {**options, **files}


def _split(file: Path, label: str, entry: SplitEntry, common: str | None, entries: Sequence[str]) -> Split:
    data, chosen = _beside(file, entry.data) if entry.data else common, entry.models or entries
    if not data:
        raise ValueError("names no dataset: add `data: FILE`, or pass --data")
    for unknown in set(chosen) - set(entries):
        raise ValueError(f"the split {quoted(label)} names {quoted(unknown)}, which is no model's label")
    if entry.by is None and entry.model_fields_set & {"ratio", "folds", "seed"}:
        raise ValueError(f"the split {quoted(label)} needs `by`: clip, frame, a pattern or a CSV")
    return Split(label, data, chosen, _grouping(file, entry.by), entry.ratio, entry.folds, entry.seed)


def _grouping(file: Path, by: str | None) -> str | None:
    table = TABLE.fullmatch(by or "")
    return _beside(file, table["file"]) + table.string[table.end("file") :] if table else by


def _beside(file: Path, path: str) -> str:
    """A file beside the study, or else in the working directory; any other name is left for `yolo` to look up."""
    own = Path(path).expanduser() if path.startswith("~/") else Path(path)
    return next((str(found.absolute()) for found in (file.parent / own, own) if found.exists()), path)
