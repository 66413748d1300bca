"""The folder of examples: a subfolder of crops for each species, named after it."""

from __future__ import annotations

import re
import unicodedata
from pathlib import Path
from urllib.parse import unquote

import cv2
import numpy as np

from uod_plugin.common.classes import class_key
from uod_plugin.common.errors import UodError
from uod_plugin.common.files import NAME_BYTES, atomic_file, digest
from uod_plugin.common.text import quoted
from uod_plugin.data.folders import is_image, walk

# What some file system refuses, drops or hides, and the start of a name that Windows keeps for a device.
_UNSAFE = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*%]|^\.|\.$|^(?=(con|prn|aux|nul|com\d|lpt\d) *(\.|$)).|^_(?=_)', re.I)


def read_examples(folder: Path) -> dict[str, list[Path]]:
    """The image files of each species. Two spellings of a folder, as `Sea_bream` and `sea bream`, are one."""
    if not folder.is_dir():
        raise UodError(f"{folder}: no such folder of examples")
    names: dict[str, str] = {}
    examples: dict[str, list[Path]] = {}
    for image in sorted(filter(is_image, walk(folder))):
        top, *below = image.relative_to(folder).parts
        if below:
            name = _tidy(unquote(top))
            examples.setdefault(names.setdefault(class_key(name), name), []).append(image)
    if not examples:
        raise UodError(f"{folder}: has no examples; it needs a folder of crops for each species, such as Bream/1.jpg")
    return examples


def save_example(folder: Path, key: str, species: str, crop: np.ndarray) -> Path:
    """Write a BGR crop as an example. `key` is any text that names the animal, whose earlier example this replaces."""
    file = folder / _folder_name(species) / _file_name(key)
    with atomic_file(file) as draft:
        draft.write_bytes(cv2.imencode(".png", crop)[1].tobytes())
    for other in folder.glob(f"*/{file.name}"):
        if not other.samefile(file):
            other.unlink()
    return file


def remove_example(folder: Path, key: str) -> None:
    """Undo `save_example`. No other file is touched."""
    for file in folder.glob(f"*/{_file_name(key)}"):
        file.unlink()


def _file_name(key: str) -> str:
    return f"uod-{digest(key.encode(errors='backslashreplace'))[:20]}.png"


def _folder_name(species: str) -> str:
    """The name itself, with what is unsafe in a path written as in a URL."""
    name = _UNSAFE.sub(lambda unsafe: f"%{ord(unsafe[0]):02X}", _tidy(species))
    if not 0 < len(name.encode()) <= NAME_BYTES:
        raise UodError(f"{quoted(species)}: a species needs a name of 1 to {NAME_BYTES} bytes")
    return name


def _tidy(name: str) -> str:
    """macOS stores an accent apart from its letter."""
    return " ".join(unicodedata.normalize("NFC", name).split())
