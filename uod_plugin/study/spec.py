"""What a study file asks for. Reading it opens no model and no dataset."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping, Sequence

from uod_plugin.common.errors import UodError
from uod_plugin.common.text import quoted, read_text
from uod_plugin.integration.lookup import CFG
from uod_plugin.study.document import choice, listed, mapping, name, once, parse, whole

MAX_RUNS = 2000
MAX_VARIANTS = 200
_KEYS = ("title", "data", "splits", "models", "options", "grid", "seeds", "checkpoint", "by", "metric", "conf")
_SPLIT_KEYS = ("data", "by", "ratio", "folds", "seed", "models")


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
        fields = mapping(parse(read_text(file, limit_mib=1)), "the study", _KEYS)
        return _study(file, {key: value for key, value in fields.items() if value is not None}, data, options or {})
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


def _study(file: Path, fields: dict[str, Any], data: str | Path | None, given: Mapping[str, Any]) -> Study:
    variants = _variants(file, fields, given)
    entries = list(dict.fromkeys(variant.entry for variant in variants))
    if data is not None:
        data = str(Path(data).absolute() if Path(data).exists() else data)
    common = data or (_beside(file, name(fields["data"], "data")) if "data" in fields else None)
    described = mapping(fields.get("splits"), "splits") or {"given": None}
    splits = [_split(file, label, value, common, entries) for label, value in described.items()]
    if data and all(split.data != data for split in splits):
        raise ValueError("every split names its own data, so --data would have no effect")
    for entry in entries:
        if not any(entry in split.entries for split in splits):
            raise ValueError(f"the model {quoted(entry)} runs on no split")

    seeds = [whole(seed, "each of seeds") for seed in listed(fields.get("seeds", [0]), "seeds")]
    once(seeds, "the seed")
    runs = len(seeds) * sum((s.folds or 1) * len(s.entries) for s in splits) * len(variants) // len(entries)
    if runs > MAX_RUNS:
        raise ValueError(f"asks for {runs:,} runs, and the limit is {MAX_RUNS:,}")
    conf = fields.get("conf", 0.25)
    if type(conf) not in (int, float) or not 0.001 <= conf <= 1:
        raise ValueError("conf must be a number from 0.001 to 1")
    return Study(
        file,
        name(fields.get("title", file.stem), "title"),
        variants,
        splits,
        seeds,
        choice(fields.get("checkpoint", "best"), "checkpoint", ("best", "last")),
        _grouping(file, fields.get("by"), "by"),
        choice(fields.get("metric", "map50"), "metric", ("map50", "map50_95")),
        conf,
    )


def _variants(file: Path, fields: dict[str, Any], given: Mapping[str, Any]) -> list[Variant]:
    common = _options(file, fields.get("options"), "options")
    grid = {key: listed(values, f"grid: {key}") for key, values in mapping(fields.get("grid"), "grid").items()}
    models = listed(fields.get("models"), "models")
    if len(models) * math.prod(map(len, grid.values())) > MAX_VARIANTS:
        raise ValueError(f"its models and grid give more than {MAX_VARIANTS} combinations, which is the limit")
    variants = []
    for number, item in enumerate(models, 1):
        where = f"model {number}"
        entry = mapping(item, where, ("label", "model", "options")) if isinstance(item, dict) else {"model": item}
        if entry.get("model") is None:
            raise ValueError(f"{where} needs `model: FILE`")
        model = name(entry["model"], where)
        label = name(entry.get("label", Path(model).stem), f"the label of {where}")
        own = _options(file, entry.get("options"), f"the options of {where}")
        for key in grid.keys() & {*own, *given}:
            raise ValueError(f"the grid varies {quoted(key)}, so neither {where} nor the command may set it")
        for values in itertools.product(*grid.values()):
            point = dict(zip(grid, values))
            full = " ".join([label, *(f"{key}={value}" for key, value in point.items())])
            variants.append(Variant(full, label, model, (common, own, _options(file, point, "grid"), given)))
    once((variant.label for variant in variants), "the label")
    return variants


def _options(file: Path, value: Any, where: str) -> dict[str, Any]:
    options = mapping(value, where)
    files = {key: _beside(file, options[key]) for key in ("cfg", "pretrained") if isinstance(options.get(key), str)}
    return {**options, **files}


def _split(file: Path, label: str, value: Any, common: str | None, entries: Sequence[str]) -> Split:
    where = f"the split {quoted(label)}"
    fields = mapping({"data": value} if isinstance(value, str) else value, where, _SPLIT_KEYS)
    data = _beside(file, name(fields["data"], f"{where}: data")) if "data" in fields else common
    if not data:
        raise ValueError("names no dataset: add `data: FILE`, or pass --data")
    chosen = [name(entry, f"{where}: models") for entry in listed(fields.get("models", entries), f"{where}: models")]
    for unknown in set(chosen) - set(entries):
        raise ValueError(f"{where} names {quoted(unknown)}, which is no model's label")
    if fields.get("by") is None and fields.keys() & {"ratio", "folds", "seed"}:
        raise ValueError(f"{where} needs `by`: clip, frame, a pattern or a CSV")
    ratio = fields.get("ratio")
    if ratio is not None and not (isinstance(ratio, list) and all(type(part) in (int, float) for part in ratio)):
        raise ValueError(f"{where}: ratio must be a list of numbers, such as [8, 1, 1]")
    folds = whole(fields["folds"], f"{where}: folds") if "folds" in fields else None
    seed = whole(fields.get("seed", 0), f"{where}: seed")
    return Split(label, data, chosen, _grouping(file, fields.get("by"), f"{where}: by"), ratio, folds, seed)


def _grouping(file: Path, value: Any, where: str) -> str | None:
    by = None if value is None else name(value, where)
    return _beside(file, by) if by and by.lower().endswith((".csv", ".tsv")) else by


def _beside(file: Path, path: str) -> str:
    """A file beside the study, or else in the working directory; any other name is left for `yolo` to look up."""
    own = Path(path).expanduser() if path.startswith("~/") else Path(path)
    return next((str(found.absolute()) for found in (file.parent / own, own) if found.exists()), path)
