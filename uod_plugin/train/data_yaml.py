"""Turns `data=` into the dict that Ultralytics works with, without running code or guessing at another dataset."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any, Callable

import yaml
from ultralytics.utils import DATASETS_DIR, ROOT
from ultralytics.utils.checks import check_file

from uod_plugin.common.errors import UodError
from uod_plugin.common.text import read_text
from uod_plugin.data.dataset import Dataset, parse_yaml, read_dataset
from uod_plugin.integration.lookup import CFG


def load_data(stock: Callable[..., dict[str, Any]], name: str | Path, split: str = "val") -> dict[str, Any]:
    """Stands in for `check_det_dataset`, which is `stock`."""
    file = _find(stock, name, split)
    dataset, document = locate_dataset(file), typed_document(file)
    splits, split = dataset.splits, split or "val"
    if split not in splits:
        hint = "; `uod data split` makes one" if split == "val" else ""
        raise UodError(f"{file}: has no '{split}' split{hint}")
    for path in splits[split]:
        if not path.exists():
            hint = " The file says where to get the data." if _is_packaged(file) else ""
            hint += " Its `download:` is never run." if document.get("download") else ""
            raise UodError(f"{file}: the {split} images are not at {path}.{hint}")
    return {**as_dict(dataset), "channels": document.get("channels", 3), "colors": document.get("colors")}


def typed_document(file: Path) -> dict[str, Any]:
    """A dataset YAML with its numbers as numbers. Ultralytics' own parser refuses aliases, which PyYAML writes."""
    return parse_yaml(read_text(file, limit_mib=4), file, yaml.SafeLoader)


def as_dict(dataset: Dataset) -> dict[str, Any]:
    return {
        **{key: str(paths[0]) if len(paths) == 1 else list(map(str, paths)) for key, paths in dataset.splits.items()},
        "path": dataset.root,
        "yaml_file": str(dataset.file),
        "names": dict(enumerate(dataset.names)),
        "nc": len(dataset.names),
        "has_keypoints": dataset.has_keypoints,
    }


def locate_dataset(file: Path) -> Dataset:
    """`read_dataset`, also for a packaged YAML, which names a folder in Ultralytics' datasets directory."""
    dataset = read_dataset(file)
    if dataset.root.exists() or not _is_packaged(file):
        return dataset
    root = DATASETS_DIR / typed_document(file)["path"]
    splits = {key: tuple(root / p.relative_to(dataset.root) for p in paths) for key, paths in dataset.splits.items()}
    return replace(dataset, root=root, splits=splits)


def _find(stock: Callable[..., dict[str, Any]], name: str | Path, split: str) -> Path:
    """The dataset's YAML. Ultralytics still fetches its own datasets, such as coco8, and unpacks archives."""
    if not name:
        raise UodError("no dataset was given: pass data=YOUR.yaml")
    path = Path(name)
    if path.is_dir():
        found = sorted(file for file in path.iterdir() if file.suffix.lower() in (".yaml", ".yml"))
        if len(found) != 1:
            raise UodError(f"{name}: holds {len(found)} YAML files; name the dataset's with data=")
        return found[0]
    if path.suffix.lower() in (".zip", ".tar", ".gz", ".tgz"):
        return Path(stock(name, autodownload=False, split=split)["yaml_file"])
    located = check_file(name if path.suffix else f"{name}.yaml", hard=False)
    if not located:
        raise UodError(f"{name}: no such dataset file")
    if Path(located).parent == ROOT / "cfg" / "datasets":
        stock(located, split=split)
    return Path(located)


def _is_packaged(file: Path) -> bool:
    twins = (folder / "datasets" / file.name for folder in (CFG, ROOT / "cfg"))
    return any(twin.is_file() and twin.read_bytes() == file.read_bytes() for twin in twins)
