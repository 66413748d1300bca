"""The one place that decides whether a model is ours. Any other model is left wholly to Ultralytics."""

from __future__ import annotations

import re
import zipfile
from pathlib import Path
from typing import Any, Mapping

from uod_plugin.integration.lookup import located, model_yaml

FORMAT_KEY = "uod_format"
"""Marks the YAML dict in a checkpoint, and the metadata of an export."""
FORMAT = 1

LAYERS = (
    "AnchorDetect",
    "CSPRoute",
    "CSPTiny",
    "FPNAttention",
    "FullCBAM",
    "Level",
    "LightDetect",
    "LightFPN",
    "RetinaDetect",
    "RetinaFPN",
    "SymDilaConv",
    "TimmBackbone",
    "TwoViews",
)
MODEL_OPTIONS = ("label_smoothing", "min_imgsz", "motion", "restore")
"""The options that belong to a model: its YAML can hold them, and its checkpoints keep them."""

_OUR_YAML = re.compile(
    rf"^[^#\n]*[,-]\s*[\"']?({'|'.join(LAYERS)})\b|^\ufeff?({'|'.join(MODEL_OPTIONS)}|recipe)\s*:", re.MULTILINE
)


def has_our_layers(spec: Mapping[str, Any]) -> bool:
    return any(row[2] in LAYERS for part in ("backbone", "head") for row in spec.get(part) or ())


def is_our_spec(spec: Mapping[str, Any]) -> bool:
    """Whether a model's YAML dict uses any of our layers or options."""
    return any(key in spec for key in (FORMAT_KEY, "recipe", *MODEL_OPTIONS)) or has_our_layers(spec)


def is_our_file(model: object) -> bool:
    """Whether a YAML, checkpoint or export is ours. Nothing is unpickled, built or downloaded to find out."""
    if not isinstance(model, (str, Path)) or "://" in str(model):
        return False
    path = Path(str(model).strip())
    if path.suffix.lower() in (".yaml", ".yml"):
        file = model_yaml(path)
        return bool(file and _OUR_YAML.search(file.read_text(encoding="utf-8", errors="ignore")))
    if path.suffix.lower() == ".pt":
        return _is_our_checkpoint(located(path))
    from uod_plugin.models.info import export_metadata

    return FORMAT_KEY in export_metadata(path)


def _is_our_checkpoint(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            pickles = [archive.read(name) for name in archive.namelist() if name.endswith("/data.pkl")]
    except (OSError, zipfile.BadZipFile):
        return False
    return any(FORMAT_KEY.encode() in pickle or b"cuod_plugin.nn." in pickle for pickle in pickles)
