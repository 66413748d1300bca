"""The dataset YAML of Ultralytics, read as typed and without running anything in it."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping

import yaml

from uod_plugin.common.errors import UodError
from uod_plugin.common.text import quoted, read_text

SPLITS = ("train", "val", "test")
MAX_CLASSES = 100_000
_SPLIT_KEYS = {"train": ("train",), "val": ("val", "valid", "validation"), "test": ("test",)}
_ROBOFLOW = tuple(Path("..", split, "images") for split in ("train", "valid", "test"))
_NULLS = ("", "~", "null", "Null", "NULL")


@dataclass(frozen=True)
class Dataset:
    """All paths are absolute. A split lists folders of images or text files of image paths, which may not exist."""

    file: Path
    root: Path
    names: tuple[str, ...]
    splits: Mapping[str, tuple[Path, ...]]
    has_keypoints: bool = False  # they follow the box in each row, where they would pass for a polygon

    @property
    def folders(self) -> list[Path]:
        """The folders that the splits name."""
        return [entry for entries in self.splits.values() for entry in entries if entry.is_dir()]


class _TextLoader(yaml.BaseLoader):
    """Leaves every scalar as text, so that `no` and `010` stay names, and refuses a key that is given twice."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            [(key, _)] = Counter(key.value for key, _ in node.value).most_common(1)
            raise ValueError(f"the key {quoted(key)} is given twice")
        return mapping


def read_yaml(path: Path) -> Any:
    return parse_yaml(read_text(path, limit_mib=4), path)


def parse_yaml(text: str, path: Path | str, loader: Any = _TextLoader) -> Any:
    """Lists and mappings, by default with every scalar as text. An error names `path`."""
    try:
        return yaml.load(text, loader)
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UodError(f"{path}{line}: is not valid YAML: {error.problem}") from None
    except RecursionError:
        raise UodError(f"{path}: is nested too deeply") from None
    except (yaml.YAMLError, ValueError) as error:
        raise UodError(f"{path}: {str(error).splitlines()[0]}") from None


def read_dataset(yaml_path: Path) -> Dataset:
    """Read a dataset YAML. Relative paths start beside it, never at the working directory."""
    try:
        return _dataset(yaml_path.parent.resolve() / yaml_path.name, read_yaml(yaml_path))
    except ValueError as error:
        raise UodError(f"{yaml_path}: {str(error).splitlines()[0]}") from None


def _dataset(file: Path, document: Any) -> Dataset:
    if not isinstance(document, dict):
        raise ValueError("is not a dataset YAML, which has the keys 'train', 'val' and 'names'")
    fields = {key.strip().lower(): value for key, value in document.items() if value and value not in _NULLS}
    root = (file.parent / _path(fields.get("path", "."), "path")).resolve()
    splits = {}
    for split, keys in _SPLIT_KEYS.items():
        key = next((key for key in keys if key in fields), None)
        if key:
            entries = fields[key] if isinstance(fields[key], list) else [fields[key]]
            splits[split] = tuple(_locate(root, _path(entry, key)) for entry in entries)
    if not splits:
        raise ValueError("names no images: it needs a 'train', 'val' or 'test' key")
    return Dataset(file, root, _names(fields.get("names"), fields.get("nc")), splits, "kpt_shape" in fields)


def _path(value: Any, key: str) -> Path:
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"'{key}' must be a path")
    path = Path(value.replace("\\", "/"))
    return path.expanduser() if path.parts[:1] == ("~",) else path


def _locate(root: Path, path: Path) -> Path:
    # Roboflow writes ../train/images for a folder that lies beside the YAML. One above it is then another export's.
    beside = root.joinpath(*path.parts[1:])
    if path.parts[:1] == ("..",) and beside.exists() and (path in _ROBOFLOW or not (root / path).exists()):
        return beside.resolve()
    return (root / path).resolve()


def _whole(value: Any, what: str) -> int:
    digits = value.strip() if isinstance(value, str) else ""
    digits = digits[:-2] if digits.endswith(".0") else digits
    if not digits.isdecimal() or len(digits) > 9 or int(digits) > MAX_CLASSES:
        raise ValueError(f"{what} must be a whole number up to {MAX_CLASSES:,}")
    return int(digits)


def _names(names: Any, nc: Any) -> tuple[str, ...]:
    count = None if nc is None else _whole(nc, "'nc'")
    if names is None:
        if not count:
            raise ValueError("names no classes: it needs a 'names' or 'nc' key")
        return tuple(f"class_{index}" for index in range(count))
    if isinstance(names, dict):
        by_index = {_whole(key, "each key of 'names'"): name for key, name in names.items()}
        if set(by_index) != set(range(len(names))):
            raise ValueError(f"the keys of 'names' must run from 0 to {len(names) - 1}")
        names = [by_index[index] for index in range(len(names))]
    if not isinstance(names, list) or not all(isinstance(name, str) and name.strip() for name in names):
        raise ValueError("'names' must be a list of class names, such as [fish, crab]")
    if len(names) > MAX_CLASSES:
        raise ValueError(f"has more than {MAX_CLASSES:,} classes")
    if count not in (None, len(names)):
        raise ValueError(f"'nc' is {count}, but 'names' has {len(names)} entries")
    return tuple(names)
