"""The file of `mix=`: the datasets that one run trains on together, their weights, and what their classes mean."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Dict, List, Sequence

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from uod_plugin.augment.scene import IGNORED
from uod_plugin.common.classes import class_key
from uod_plugin.common.errors import UodError
from uod_plugin.data.dataset import Dataset, read_yaml
from uod_plugin.train.data_yaml import as_dict, locate_dataset
from uod_plugin.train.dataset import UodDataset

BACKGROUND = -2
"""The class of a box that is left out, so that what it holds is learnt as no animal."""


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    data: str
    weight: float = Field(1, ge=0)
    negatives: float = Field(1, ge=0, le=1)
    classes: Dict[str, str] = {}


@dataclass(frozen=True)
class Source:
    dataset: Dataset
    weight: float  # its share of the crops, against the other sources' weights
    negatives: float  # the weight in the loss of what its labels leave out
    class_ids: tuple[int, ...]  # for each of its classes: the run's, `IGNORED` or `BACKGROUND`

    @property
    def has_ignored_regions(self) -> bool:
        return self.negatives < 1 or IGNORED in self.class_ids


def read_mix(file: Path, data: Path) -> list[Source]:
    """The sources of a run. That of `data=`, which names the run's classes, has the weight 1 unless it is listed."""
    main = locate_dataset(data)
    try:
        entries = TypeAdapter(List[_Entry]).validate_python(read_yaml(file))
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"dataset {key + 1}: " if isinstance(key, int) else f"{key}: " for key in first["loc"])
        cause = first["msg"] if first["loc"][1:] else "must be a list of entries such as `- data: reef.yaml`"
        raise UodError(f"{file}: {place}{cause}") from None
    sources = {main.file: Source(main, 1, 1, tuple(range(len(main.names))))}
    listed = set()
    for entry in entries:
        dataset = locate_dataset(file.parent / Path(entry.data.replace("\\", "/")).expanduser())
        if dataset.file in listed or "train" not in dataset.splits:
            raise UodError(
                f"{file}: {entry.data} {'is listed twice' if dataset.file in listed else 'has no train split'}"
            )
        listed.add(dataset.file)
        sources[dataset.file] = Source(
            dataset, entry.weight, entry.negatives, _class_ids(file, entry, dataset, main.names)
        )
    used = [source for source in sources.values() if source.weight]
    if not used:
        raise UodError(f"{file}: every dataset has the weight 0")
    return used


def _class_ids(file: Path, entry: _Entry, dataset: Dataset, names: Sequence[str]) -> tuple[int, ...]:
    ids = {"ignore": IGNORED, "background": BACKGROUND, **{class_key(name): n for n, name in enumerate(names)}}
    renamed = {class_key(theirs): ours for theirs, ours in entry.classes.items()}
    known = {"*", *map(class_key, dataset.names)}
    absent = [name for name in entry.classes if class_key(name) not in known]
    if absent:
        raise UodError(f"{file}: {entry.data} has no class '{absent[0]}'")
    found = []
    for name in dataset.names:
        key = class_key(name)
        target = renamed.get(key) or (name if key in ids else renamed.get("*", name))
        if class_key(target) not in ids:
            raise UodError(
                f"{file}: {entry.data}: '{target}' is not one of the run's classes, {list(names)}. "
                f"Under `classes:`, make '{name}' one of those, or ignore, or background."
            )
        found.append(ids[class_key(target)])
    return tuple(found)


def labels_of(source: Source, fraction: float = 1.0, prefix: str = "") -> list[dict[str, Any]]:
    """Ultralytics' labels of a source's training images, in the run's classes, with the ignored boxes apart."""
    dataset, labels = source.dataset, []
    data, prefix = as_dict(dataset), f"{prefix}{dataset.file}: "
    for label in UodDataset(img_path=data["train"], data=data, augment=False, fraction=fraction, prefix=prefix).labels:
        ids, boxes = np.array(source.class_ids, np.float32)[label["cls"].astype(int)], label["bboxes"]
        kept = ids[:, 0] >= 0
        labels.append({**label, "cls": ids[kept], "bboxes": boxes[kept], "ignored": boxes[ids[:, 0] == IGNORED]})
    return labels
