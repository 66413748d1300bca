"""Outputs that appear whole or not at all, where they may go, and the digests that tell files apart."""

import hashlib
import os
import re
import shutil
import tempfile
import unicodedata
import uuid
from contextlib import contextmanager
from pathlib import Path
from typing import Iterable, Iterator, List

from .errors import UodError

NAME_BYTES = 255  # the limit of the common file systems
_DRAFTS = ".*." + "[0-9a-f]" * 8 + ".partial*"
_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?= *(?:\.|$))", re.IGNORECASE)  # on Windows, with any suffix
_OF_THE_SYSTEM = ("lost+found", "System Volume Information", "$RECYCLE.BIN", ".DS_Store")


def digest(data: bytes) -> str:
    """SHA-256, in hexadecimal."""
    return hashlib.sha256(data).hexdigest()


def sha256_of(*files: Path) -> str:
    """The `digest` of their bytes, one file after another."""
    running = hashlib.sha256()
    for file in files:
        with file.open("rb") as stream:
            for block in iter(lambda: stream.read(1 << 20), b""):
                running.update(block)
    return running.hexdigest()


def name_key(name: str) -> str:
    """The same for all names that are one file on Windows or macOS."""
    return unicodedata.normalize("NFC", name).lower()


def short_name(stem: str, most_bytes: int) -> str:
    """`stem` if it fits, or else its start and a digest of the whole, so that long names stay apart.

    A name that Windows takes for a device, such as CON, gets a digest too, on any system: folders travel.
    """
    device = _DEVICE.match(stem)
    if device:
        stem = f"{device[0]}~{digest(os.fsencode(stem))[:8]}{stem[device.end() :]}"
    raw = os.fsencode(stem)
    return stem if len(raw) <= most_bytes else f"{raw[: most_bytes - 9].decode(errors='ignore')}~{digest(raw)[:8]}"


def with_ending(name: str, ending: str) -> str:
    """`name + ending`, with a `short_name` for each part of `name` between slashes."""
    *folders, stem = name.split("/")
    parts = [short_name(folder, NAME_BYTES) for folder in folders]
    return "/".join([*parts, short_name(stem, NAME_BYTES - len(ending)) + ending])


def is_inside(path: Path, folder: Path) -> bool:
    """Whether `path` is `folder` or lies below it, once links are followed."""
    real = Path(os.path.realpath(path))
    return Path(os.path.realpath(folder)) in (real, *real.parents)


def keep_outside(out: Path, sources: Iterable[Path]) -> None:
    """Refuse an output among the inputs, where its files would later pass for originals."""
    for folder in sources:
        if folder.is_dir() and is_inside(out, folder):
            raise UodError(f"{out}: lies inside {folder}, which is never written; choose a folder outside it")


def check_writable(folder: Path) -> None:
    """Refuse a folder that cannot be made or written, before the work is done. This leaves nothing behind."""
    if any(len(os.fsencode(part)) > NAME_BYTES for part in folder.parts):
        raise UodError(f"{folder}: cannot be written: a name is longer than {NAME_BYTES} bytes")
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not os.path.isdir(nearest):
        raise UodError(f"{nearest}: already exists and is not a folder; choose another")
    try:
        os.rmdir(tempfile.mkdtemp(".partial", ".", nearest))
    except OSError as error:
        raise UodError(f"{folder}: cannot be written: {error.strerror}") from None


def check_replaceable(path: Path) -> None:
    """Refuse a file that another program has open on Windows."""
    try:
        if path.exists():
            os.rename(path, path)  # changes nothing, but Windows refuses it for a file that is open
    except OSError as error:
        raise UodError(f"{path}: cannot be replaced ({error.strerror}); close it, and run again") from None


def visible_entries(folder: Path) -> List[Path]:
    """What `folder` holds, less our drafts and what the system keeps on a fresh volume."""
    return [entry for entry in folder.iterdir() if entry.name not in _OF_THE_SYSTEM and not entry.match(_DRAFTS)]


def remove_drafts(folder: Path) -> None:
    """Remove what a killed run was writing below `folder`, of which the caller must be the only writer."""
    for draft in list(folder.rglob(_DRAFTS)):
        if draft.is_dir():
            shutil.rmtree(draft)
        elif draft.exists():
            draft.unlink()


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a draft path to write, which replaces `path` if the block succeeds. The draft has the same suffix."""
    if os.path.isdir(path) or len(os.fsencode(path.name)) > NAME_BYTES:
        raise UodError(
            f"{path}: cannot be written: " + ("it is a folder" if os.path.isdir(path) else "too long a name")
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(_draft_name(path.stem) + path.suffix[:20])
    try:
        yield draft
        _flush(draft)
        draft.replace(path)
    finally:
        if draft.exists():
            draft.unlink()


@contextmanager
def atomic_files(folder: Path) -> Iterator[Path]:
    """Yield a draft folder to fill. If the block succeeds, what it holds replaces the same names in `folder`.

    If one of them cannot be replaced, as when a spreadsheet has it open on Windows, none is.
    """
    check_writable(folder)
    with _draft_folder(folder / _draft_name("new")) as draft:
        yield draft
        _publish(draft, folder)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a draft folder to fill, whose contents are in `path` if the block succeeds. `path` must be new or empty."""
    check_writable(path)
    _require_empty(path)
    if path.exists():  # it may be a mount point or a shell's working directory, so it is filled and not replaced
        with atomic_files(Path(os.path.realpath(path))) as draft:
            yield draft
            _require_empty(path)
    else:
        real = Path(os.path.realpath(path))
        with _draft_folder(real.with_name(_draft_name(real.name))) as draft:
            yield draft
            _require_empty(path)
            draft.replace(real)


def _require_empty(path: Path) -> None:
    if path.exists() and visible_entries(path):
        raise UodError(f"{path}: already exists and is not an empty folder; choose another")


def _draft_name(stem: str) -> str:
    return f".{short_name(stem, 100)}.{uuid.uuid4().hex[:8]}.partial"


@contextmanager
def _draft_folder(draft: Path) -> Iterator[Path]:
    draft.mkdir(parents=True)
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _flush(file: Path) -> None:
    with file.open("rb+") as written:
        os.fsync(written.fileno())


def _publish(draft: Path, folder: Path) -> None:
    """Folders go first and then files by name, so that `data.yaml` follows its images and `last.pt` `best.pt`."""
    entries = sorted(draft.iterdir(), key=lambda entry: (entry.is_file(), entry.name))
    for entry in entries:
        target = folder / entry.name
        if entry.is_file():
            _flush(entry)
        if target.exists():
            if target.is_dir() != entry.is_dir():
                raise UodError(f"{target}: is in the way, so nothing was written; move it")
            check_replaceable(target)
    for entry in entries:
        target = folder / entry.name
        if target.is_dir():
            target.rename(draft / _draft_name("old"))
        entry.replace(target)
