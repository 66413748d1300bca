"""Text and numbers from users' files."""

import math
import os
import sys
from pathlib import Path
from typing import List, Optional, Tuple

from .errors import UodError

MIB = 2**20


def check_size(path: Path, limit_mib: int) -> None:
    if os.path.getsize(path) > limit_mib * MIB:
        raise UodError(f"{path}: is larger than {limit_mib} MiB, the limit for this kind of file")


def read_text(path: Path, limit_mib: int) -> str:
    """The text of a UTF-8 file, with every line ending as `\\n`."""
    try:
        check_size(path, limit_mib)
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UodError(f"{path}: is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise UodError(f"{path}: {error.strerror}") from None


def quoted(text: str) -> str:
    """A user's text, made short and safe to show in a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def printable(text: str) -> str:
    """Text with its control characters written out, so that it cannot steer a terminal."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def number(text: str) -> float:
    """A finite number with a decimal point or comma. Raises ValueError with the cause."""
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"a value is not a number: {quoted(text)}")
    return value


def stated_size(width: object, height: object) -> Optional[Tuple[float, float]]:
    """The image size that a label file states, unless it is missing or zero."""
    try:
        size = number(str(width)), number(str(height))
    except ValueError:
        return None
    return size if min(size) > 0 else None


def read_lines(path: Path, limit_mib: int) -> List[Tuple[int, str]]:
    """The lines that are not blank, trimmed, with their numbers."""
    lines = enumerate(read_text(path, limit_mib).split("\n"), start=1)
    return [(line, text.strip()) for line, text in lines if text.strip()]


def to_stderr(message: str) -> None:
    """For what runs on a board, where standard output may be carrying detections."""
    print(printable(message), file=sys.stderr, flush=True)
