"""A survey's folder: the record of how it was made, and the stored scans from which it resumes."""

from __future__ import annotations

import json
import os
import re
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Iterator, Mapping

from uod_plugin import __version__
from uod_plugin.common.errors import UodError
from uod_plugin.common.files import atomic_file, digest
from uod_plugin.common.locking import locked_folder
from uod_plugin.common.text import quoted, read_text
from uod_plugin.survey.crops import Crops, save_crops
from uod_plugin.survey.recordings import RECORD, Recording, Video
from uod_plugin.survey.scan import Scan
from uod_plugin.survey.settings import CAMPAIGN, Settings

FORMAT = 2
STORE = "store"
_FIRST_FISH_WEIGHTS = "f94cb2d76d3e80bffbbe54eceb7649a07d33883d1ad0d3be0cc43b682ac30728"  # uod-fish.pt of 0.1.0


def file_name(recording: str) -> str:
    """A recording's name as a path that stays inside the survey's folder, on any system. A sheet may hold any text."""
    unsafe = r'[\\:*?"<>|]|(?:^|(?<=/))(?:\.|/)|/$'
    return re.sub(unsafe, lambda found: f"%{ord(found[0]):02X}", recording)


@dataclass(frozen=True)
class Survey:
    """What `survey.json` in `folder` says. `examples` is the folder of crops from which tracks are named, if any."""

    folder: Path
    model: str
    sha256: str
    species: tuple[str, ...]
    settings: Settings
    recordings: tuple[Recording, ...]
    campaign: str = CAMPAIGN
    examples: str | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w .+()-]{0,99}", self.campaign) or self.campaign.casefold() == "eventmeasure":
            cause = "begins the names of files, so it must be like 2027-01_Bay, and not eventmeasure"
            raise UodError(f"--campaign {quoted(self.campaign)} {cause}")

    def save(self) -> None:
        record = {
            "format": FORMAT,
            "uod_plugin": __version__,
            "model": {"name": self.model, "sha256": self.sha256, "species": self.species},
            "campaign": self.campaign,
            "examples": self.examples,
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
            recordings = tuple(map(_recording, record["recordings"]))
            rest = Settings(**record["settings"]), recordings, record.get("campaign", CAMPAIGN), record.get("examples")
            return cls(folder, model["name"], model["sha256"], tuple(model["species"]), *rest)
        except (ValueError, KeyError, TypeError, RecursionError):
            raise UodError(f"{path}: is damaged, or is not the record of a survey") from None

    def require_same(self, earlier: Survey) -> None:
        """Refuse to mix counts that were made in different ways."""
        changes = [] if self.sha256 == earlier.sha256 else [f"another model ({earlier.model}, {earlier.sha256[:12]})"]
        for name, value in asdict(earlier.settings).items():
            if value != getattr(self.settings, name) and name != "conf":
                option = "--" + name.partition("_")[0]
                changes.append(f"no {option}" if value is None else f"{option} {value:g}")
        if other := self._other_video(earlier):
            changes.append(f"other videos ({other.path})")
        advice = "repeat that, or choose a new --out"
        if self.sha256 != earlier.sha256 == _FIRST_FISH_WEIGHTS:
            advice = (
                "to finish it with those weights, run `git show ed92148:uod_plugin/weights/uod-fish.pt > old.pt` in "
                "a clone of uod_plugin and add `--model old.pt`, or choose a new --out"
            )
        if changes:
            raise UodError(f"{self.folder}: was begun with {' and '.join(changes)}; {advice}")

    def _other_video(self, earlier: Survey) -> Video | None:
        """One that shows that this is other footage. Cameras give the same names, and often sizes, on every dive."""
        now, is_related = self._videos, False
        for recording in earlier.recordings:
            for place, old in enumerate(recording.videos):
                new = now.get(old.name)
                if new and old.size and new.size and not new.is_like(old):
                    scan = earlier.scan(recording, snapshots=False)
                    account = scan.accounts[place] if scan else None
                    if account and account.frames_decoded and not (account.is_loss and new.may_be_repair_of(old)):
                        return old
                is_related |= new is not None
        prints = {video.fingerprint for video in now.values()} - {""}  # the same files, named from another folder
        is_related |= any(video.fingerprint in prints for video in earlier._videos.values())
        return None if is_related else earlier.recordings[0].videos[0]

    def knowing(self, earlier: Survey) -> Survey:
        """With the old dates of files that were only copied, and so with their stored scans."""
        known = {(video.name, video.size, video.fingerprint): video.changed_ns for video in earlier._videos.values()}

        def dated(video: Video) -> Video:
            key = video.name, video.size, video.fingerprint or None
            return replace(video, changed_ns=known.get(key, video.changed_ns))  # type: ignore[arg-type]

        return replace(
            self, recordings=tuple(replace(one, videos=tuple(map(dated, one.videos))) for one in self.recordings)
        )

    def changes_since(self, earlier: Survey) -> Iterator[str]:
        """The footage that was in the earlier tables, and is not in these."""
        recordings, videos = {recording.name: recording for recording in self.recordings}, self._videos
        for old in earlier.recordings:
            if old.name not in recordings:
                yield f"{old.name}: is no longer among the videos, and has left the tables"
                continue
            if recordings[old.name].within(self.settings).window != old.within(earlier.settings).window:
                yield f"{old.name}: its window has changed, so it was counted anew"
            for video in old.videos:
                if video.size and not (video.name in videos and video.is_like(videos[video.name])):
                    yield f"{video.name}: has changed or gone, so {old.name} was counted anew"

    @property
    def _videos(self) -> dict[str, Video]:
        return {video.name: video for recording in self.recordings for video in recording.videos}

    def scan_file(self, recording: Recording) -> Path:
        """Its name changes with the videos and the window, so a recording that gained a chapter is read again."""
        state: list = [recording.name, *((video.name, video.size, video.changed_ns) for video in recording.videos)]
        window = recording.within(self.settings)
        state += [window.start_s, window.minutes] if window != self.settings else []
        return self.folder / STORE / f"{digest(json.dumps(state).encode())[:24]}.npz"

    def store(self, recording: Recording, scan: Scan, crops: Mapping[int, bytes]) -> None:
        """The scan goes last, since it marks the recording as done."""
        file = self.scan_file(recording)
        save_crops(file.with_suffix(".crops"), crops)
        scan.save(file)

    def store_guesses(self, recording: Recording, scan: Scan, guesses: Mapping[int, tuple[str, float]]) -> None:
        with atomic_file(self.scan_file(recording).with_suffix(".species")) as draft:
            draft.write_text(json.dumps([scan.tracks_check, self.examples, list(guesses.items())]))

    def guesses(self, recording: Recording, scan: Scan) -> dict[int, tuple[str, float]] | None:
        """The name and score that the examples gave each of these tracks, if they have."""
        if self.examples:
            with suppress(OSError, ValueError, TypeError):
                *source, guesses = json.loads(self.scan_file(recording).with_suffix(".species").read_text())
                if source == [scan.tracks_check, self.examples]:
                    return {track: (name, score) for track, (name, score) in guesses}
        return None

    @contextmanager
    def tracks_held(self) -> Iterator[None]:
        """For an open review, and for whatever would change the tracks beneath one."""
        with ExitStack() as stack:
            try:
                stack.enter_context(locked_folder(self.folder / STORE))
            except UodError as error:
                busy = f"{self.folder}: is open in `uod review`, or is being counted; stop that first"
                raise UodError(busy if os.access(self.folder / STORE, os.W_OK) else str(error)) from None
            yield

    def crops(self, recording: Recording) -> Crops:
        return Crops(self.scan_file(recording).with_suffix(".crops"))

    def scan(self, recording: Recording, snapshots: bool = True) -> Scan | None:
        try:
            return Scan.load(self.scan_file(recording), snapshots)
        except Exception:  # missing or damaged; zipfile, zlib and NumPy each fail in several ways
            return None

    def scans(self, snapshots: bool = True) -> Iterator[Scan]:
        """One at a time, so that memory does not grow with the survey."""
        return (self.finished_scan(recording, snapshots) for recording in self.recordings)

    def finished_scan(self, recording: Recording, snapshots: bool = True) -> Scan:
        scan = self.scan(recording, snapshots)
        if scan is None:
            raise UodError(f"{self.folder}: {recording.name} is not done; resume with the survey's own command")
        return scan


def _recording(record: dict) -> Recording:
    videos = tuple(Video(**{**file, "path": Path(file["path"])}) for file in record["videos"])
    return Recording(**{**record, "videos": videos, "columns": tuple(map(tuple, record.get("columns", ())))})
