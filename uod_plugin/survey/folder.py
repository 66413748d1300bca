"""A survey's folder: the record of how it was made, and the stored scans from which it resumes."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Iterator

from uod_plugin import __version__
from uod_plugin.common.errors import UodError
from uod_plugin.common.files import atomic_file, digest
from uod_plugin.common.text import read_text
from uod_plugin.survey.recordings import RECORD, Recording, Video
from uod_plugin.survey.scan import Scan
from uod_plugin.survey.settings import Settings

FORMAT = 1
STORE = "store"
_FIRST_FISH_WEIGHTS = "f94cb2d76d3e80bffbbe54eceb7649a07d33883d1ad0d3be0cc43b682ac30728"  # uod-fish.pt of 0.1.0


@dataclass(frozen=True)
class Survey:
    """What `survey.json` in `folder` says."""

    folder: Path
    model: str
    sha256: str
    species: tuple[str, ...]
    settings: Settings
    recordings: tuple[Recording, ...]

    def save(self) -> None:
        record = {
            "format": FORMAT,
            "uod_plugin": __version__,
            "model": {"name": self.model, "sha256": self.sha256, "species": self.species},
            "settings": asdict(self.settings),
            "recordings": list(map(asdict, self.recordings)),
        }
        with atomic_file(self.folder / RECORD) as draft:
            draft.write_text(json.dumps(record, indent=1, default=str) + "\n")
        (self.folder / STORE).mkdir(exist_ok=True)

    @classmethod
    def load(cls, folder: Path) -> Survey:
        path = folder / RECORD
        if not path.is_file():
            raise UodError(f"{folder}: holds no survey; name the videos to start one")
        try:
            record = json.loads(read_text(path, limit_mib=256))
            if record["format"] > FORMAT:
                raise UodError(f"{path}: has format {record['format']}, from a later uod_plugin; upgrade to use it")
            model = record["model"]
            recordings = tuple(
                Recording(one["name"], tuple(Video(**{**file, "path": Path(file["path"])}) for file in one["videos"]))
                for one in record["recordings"]
            )
            settings = Settings(**record["settings"])
            return cls(folder, model["name"], model["sha256"], tuple(model["species"]), settings, recordings)
        except (ValueError, KeyError, TypeError, RecursionError):
            raise UodError(f"{path}: is damaged, or is not the record of a survey") from None

    def require_same(self, earlier: Survey) -> None:
        """Refuse to mix counts that were made in different ways."""
        changes = [] if self.sha256 == earlier.sha256 else [f"another model ({earlier.model}, {earlier.sha256[:12]})"]
        for name, value in asdict(earlier.settings).items():
            if value != getattr(self.settings, name):
                option = "--" + name.partition("_")[0]
                changes.append(f"no {option}" if value is None else f"{option} {value:g}")
        if not self._continues(earlier):
            changes.append(f"other videos ({earlier.recordings[0].videos[0].path})")
        advice = "repeat that, or choose a new --out"
        if self.sha256 != earlier.sha256 == _FIRST_FISH_WEIGHTS:
            advice = (
                "to finish it with those weights, run `git show ed92148:uod_plugin/weights/uod-fish.pt > old.pt` in "
                "a clone of uod_plugin and add `--model old.pt`, or choose a new --out"
            )
        if changes:
            raise UodError(f"{self.folder}: was begun with {' and '.join(changes)}; {advice}")

    def _continues(self, earlier: Survey) -> bool:
        """Cameras give the same names on every dive, so a name alone does not tell that a video is the same."""
        first, *others = earlier.recordings
        place = first.name, first.videos[0].path
        if not others and any((one.name, one.videos[0].path) == place for one in self.recordings):
            return True  # its only video may have been copied again
        return not self._sizes.items().isdisjoint(earlier._sizes.items())

    def changes_since(self, earlier: Survey) -> Iterator[str]:
        """The footage that was in the earlier tables, and is not in these."""
        names, sizes = {recording.name for recording in self.recordings}, self._sizes
        for recording in earlier.recordings:
            if recording.name not in names:
                yield f"{recording.name}: is no longer among the videos, and has left the tables"
                continue
            for video in recording.videos:
                if video.size and sizes.get(video.name) != video.size:
                    yield f"{video.name}: has changed or gone, so {recording.name} was counted anew"

    @property
    def _sizes(self) -> dict[str, int | None]:
        return {video.name: video.size for recording in self.recordings for video in recording.videos}

    def scan_file(self, recording: Recording) -> Path:
        """Its name changes with the videos, so one that was replaced or gained a chapter is read again."""
        state = [recording.name, *((video.name, video.size, video.changed_ns) for video in recording.videos)]
        return self.folder / STORE / f"{digest(json.dumps(state).encode())[:24]}.npz"

    def scan(self, recording: Recording) -> Scan | None:
        try:
            return Scan.load(self.scan_file(recording))
        except Exception:  # missing or damaged; zipfile, zlib and NumPy each fail in several ways
            return None

    def scans(self) -> Iterator[Scan]:
        """One at a time, so that memory does not grow with the survey."""
        for recording in self.recordings:
            scan = self.scan(recording)
            if scan is None:
                raise UodError(f"{self.folder}: {recording.name} is not done; resume with the survey's own command")
            yield scan
