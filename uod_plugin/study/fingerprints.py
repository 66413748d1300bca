"""Short names for what a run depends on, so that a stored result is used only for the very same thing."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, Mapping

from uod_plugin.common.files import digest, sha256_of
from uod_plugin.common.progress import in_threads
from uod_plugin.data.dataset import Dataset
from uod_plugin.data.folders import common_root
from uod_plugin.data.frame_record import recorded
from uod_plugin.data.ledger import Ledger
from uod_plugin.data.readers.yolo import list_images
from uod_plugin.data.yolo_labels import LabelFinder
from uod_plugin.train.pretrained import CSP_TINY

_WITHOUT_EFFECT = ("device", "workers", "cache", "plots", "verbose", "save_period")


def of_values(*values: Any) -> str:
    return digest(json.dumps(values, sort_keys=True, default=str).encode())[:16]


def of_dataset(dataset: Dataset) -> dict[str, str]:
    """For each part that has images: their names, bytes, labels and recorded clips. Its place does not count."""
    parts = {}
    for part, listed in list_images(dataset, Ledger()).items():
        images = sorted(listed)
        root = common_root({image.parent for image in images})
        files = [*images, *map(LabelFinder(), images)]
        contents = in_threads(lambda file: file and sha256_of(file), files, "Reading the data")
        names = [image.relative_to(root).as_posix() for image in images]
        origins = [origin for _, origin in recorded(images).values()]
        parts[part] = of_values(dataset.names, dataset.has_keypoints, names, contents, *origins)
    return parts


def of_request(model: Any, options: Mapping[str, Any]) -> str:
    """Of all that a worker reads from its own files, but for the data."""
    return of_values(*with_digests(model, options), sha256_of(CSP_TINY))


def with_digests(model: Any, options: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """`model` is a YAML's contents, or a checkpoint's path. Each file of weights gives way to its digest."""
    settings = {key: value for key, value in options.items() if key not in _WITHOUT_EFFECT}
    weights = settings.get("pretrained")
    if isinstance(weights, str) and Path(weights).is_file():
        settings["pretrained"] = sha256_of(Path(weights))
    return sha256_of(model) if isinstance(model, Path) else model, settings
