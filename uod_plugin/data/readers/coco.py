"""COCO JSON. Classes are matched by name, so the ids may be anything and may differ between files."""

from __future__ import annotations

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from uod_plugin.common.errors import UodError
from uod_plugin.common.text import number, quoted, read_text, stated_size
from uod_plugin.data.annotations import Annotation, Box, Labels, class_name


def read_coco(path: Path) -> Labels:
    try:
        document = json.loads(read_text(path, limit_mib=2048))
    except RecursionError:
        raise UodError(f"{path}: is nested too deeply for COCO") from None
    except ValueError as error:
        raise UodError(f"{path}: is not valid JSON: {error}") from None
    images = _by_id(path, _records(path, document, "images"), "images", "file_name")
    categories = _by_id(path, _records(path, document, "categories"), "categories", "name")
    names = {key: class_name(str(category["name"])) for key, category in categories.items()}

    boxes = defaultdict(list)
    for count, record in enumerate(_records(path, document, "annotations"), start=1):
        boxes[_key(record.get("image_id"))].append(_box(record, names, f"annotation {record.get('id', count)}"))
    used = {box.name for found in boxes.values() for box in found}
    annotations = []
    for key, image in images.items():
        size = stated_size(image.get("width"), image.get("height"))
        annotations.append(Annotation(path, (str(image["file_name"]),), tuple(boxes.pop(key, ())), size))
    for key, found in boxes.items():
        cause = f"its image_id is not among the images: {quoted(key)}"
        annotations.append(Annotation(path, (), tuple(Box.faulty(box.place, cause) for box in found)))

    # Roboflow adds the parent of all classes as a category of its own.
    parents = {
        str(item.get("supercategory")) for item in categories.values() if item.get("supercategory") != item["name"]
    }
    ordered = [names[key] for key in sorted(names, key=lambda key: (len(key), key))]
    return Labels(tuple(name for name in ordered if name in used or (name and name not in parents)), annotations)


def _key(value: Any) -> str:
    """An id, whether it is written 7, 7.0 or "7"."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _records(path: Path, document: Any, key: str) -> list[dict[str, Any]]:
    records = document.get(key) if isinstance(document, dict) else None
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise UodError(f"{path}: is not COCO: it needs a list of objects under '{key}'")
    return records


def _by_id(path: Path, records: list[dict[str, Any]], section: str, needed: str) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for count, record in enumerate(records, start=1):
        if record.get("id") is None or record.get(needed) is None:
            raise UodError(f"{path}: is not COCO: entry {count} of '{section}' needs 'id' and '{needed}'")
        if found.setdefault(_key(record["id"]), record)[needed] != record[needed]:
            raise UodError(f"{path}: one id stands for two {section}: {quoted(_key(record['id']))}")
    return found


def _box(record: dict[str, Any], names: dict[str, str], place: str) -> Box:
    category = _key(record.get("category_id"))
    if category not in names:
        return Box.faulty(place, f"unknown class: category_id {quoted(category)}")
    if _key(record.get("iscrowd")) in ("1", "True"):
        return Box.faulty(place, "marks a crowd, not one object")
    bbox, outlines = record.get("bbox"), record.get("segmentation")
    try:
        if isinstance(bbox, list) and len(bbox) == 4:
            x, y, width, height = (number(str(value)) for value in bbox)
            corners = (x, y, x + width, y + height)
        elif not bbox and isinstance(outlines, list) and outlines and all(_is_polygon(item) for item in outlines):
            points = [number(str(value)) for outline in outlines for value in outline]
            corners = (min(points[::2]), min(points[1::2]), max(points[::2]), max(points[1::2]))
        else:
            return Box.faulty(place, "has no bbox of 4 numbers")
    except ValueError as error:
        return Box.faulty(place, error)
    return Box.named(names[category], corners, place)


def _is_polygon(outline: Any) -> bool:
    return isinstance(outline, list) and len(outline) >= 6 and len(outline) % 2 == 0
