"""A study's folder: its format, and the records of its runs."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping, Optional, Sequence

from pydantic import TypeAdapter

from uod_plugin.common.errors import UodError
from uod_plugin.common.files import atomic_file, visible_entries
from uod_plugin.common.locking import LOCK

FORMAT = 1
MARKER = "study.json"


@dataclass(frozen=True)
class Job:
    """All that a worker needs for one run. Paths are absolute."""

    out: str
    cwd: str
    model: str
    options: Mapping[str, Any]
    data: str
    parts: Mapping[str, str]  # the fingerprints of train, val and perhaps test
    seed: int
    checkpoint: str
    by: Optional[str]
    conf: float
    name: str
    training: str  # fingerprints
    scoring: str
    request: str  # of the model and options alone, by which a worker knows that their files have not changed

    @property
    def folder(self) -> Path:
        return Path(self.out, "runs", f"{self.name}-{self.training}")

    @property
    def weights(self) -> Path:
        return self.folder / "train" / "weights" / f"{self.checkpoint}.pt"

    @property
    def result_file(self) -> Path:
        """It is written last, so a run that has one is finished."""
        return self.folder / f"scores-{self.scoring}" / "result.json"


@dataclass(frozen=True)
class TimeSpent:
    wall_s: float
    cpu_s: float
    machine: str


@dataclass(frozen=True)
class Result:
    """`scores[part][group][class]` holds the figures of `uod eval`. `val_curve` is empty without validation."""

    scores: Mapping[str, Mapping[str, Mapping[str, Mapping[str, Optional[float]]]]]
    notes: Sequence[str]
    val_curve: Sequence[float]
    loss_curve: Sequence[float]
    wall_s: float
    cpu_s: float
    imgsz: int
    parameters: int
    multiply_adds: int
    machine: str
    versions: str


def check_folder(out: Path) -> None:
    """Refuse a folder that is somebody else's, or a later version's."""
    if (out / MARKER).exists():
        if read_json(out / MARKER).get("format") != FORMAT:
            raise UodError(
                f"{out}: was written by a newer uod_plugin, or by something else; upgrade, or choose another"
            )
    elif out.is_dir() and any(file.name != LOCK for file in visible_entries(out)):
        raise UodError(f"{out}: is neither empty nor a study's folder; choose another")


def is_of_first_release(out: Path) -> bool:
    return (out / MARKER).exists() and not read_json(out / MARKER).get("packaged_start")


def mark(out: Path) -> None:
    """Make it a study's folder."""
    if not (out / MARKER).exists():
        write_json(out / MARKER, {"format": FORMAT, "packaged_start": True})


def read_result(job: Job) -> Optional[Result]:
    if not job.result_file.exists():
        return None
    advice = "delete it, and the run is scored again"
    result = read_json(job.result_file, Result, advice)
    if not all(result.scores.get(part) for part in job.parts if part != "train"):
        raise UodError(f"{job.result_file}: is damaged; {advice}")
    return result


def read_json(path: Path, kind: Any = dict, advice: str = "restore or delete it") -> Any:
    """The file's value as a `kind`, which is any type that pydantic knows."""
    try:
        return TypeAdapter(kind).validate_python(json.loads(path.read_text(encoding="utf-8")))
    except (ValueError, RecursionError):
        raise UodError(f"{path}: is damaged; {advice}") from None


def write_json(path: Path, value: Any) -> None:
    with atomic_file(path) as draft:
        draft.write_text(json.dumps(value, indent=1) + "\n", encoding="utf-8")
