"""All that one pass over a recording found, and its file. The tables are pure functions of this."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Iterator, Mapping, NamedTuple

import numpy as np

from uod_plugin.common.files import atomic_file, digest
from uod_plugin.infer import Detections, Tracker
from uod_plugin.survey.footage import Account

SAMPLE = np.dtype([("frame", "<i8"), ("time_s", "<f8"), ("width", "<i4"), ("height", "<i4"), ("boxes", "<i4")])


class Snapshot(NamedTuple):
    """A sampled frame as JPEG files."""

    full: bytes
    preview: bytes


@dataclass(frozen=True)
class Scan:
    """`boxes` holds the rows of corners, score and class of all `samples` in turn, down to a low score.

    `tracks` has each box's track, or 0 if it does not count. `shown` gives, by class, the sample to review: the
    MaxN frame or, where nothing counted, the one frame that came nearest.
    """

    recording: str
    accounts: tuple[Account, ...]
    fps: float
    samples: np.ndarray
    boxes: np.ndarray
    tracks: np.ndarray
    shown: Mapping[int, int]
    snapshots: Mapping[int, Snapshot]

    @property
    def sample_of(self) -> np.ndarray:
        """Each box's place in `samples`."""
        return np.repeat(np.arange(len(self.samples)), self.samples["boxes"])

    @property
    def duration_s(self) -> float:
        return self.accounts[-1].start_s + self.accounts[-1].duration_s

    @property
    def status(self) -> str:
        statuses = {account.status for account in self.accounts}
        return statuses.pop() if len(statuses) == 1 else "damaged"

    @property
    def check(self) -> str:
        """Ties a review to these counts. The letter in front keeps a spreadsheet from reading a number."""
        counted = self.boxes[self.tracks > 0].round().astype(np.int32)
        sizes = str([account.size for account in self.accounts]).encode()  # or all empty recordings would be alike
        return "c" + digest(sizes + self.samples["frame"].tobytes() + counted.tobytes())[:10]

    def account_of(self, sample: int) -> Account:
        """The file that holds a sample."""
        frame = self.samples["frame"][sample]
        return next(file for file in reversed(self.accounts) if file.frames_decoded and file.first_frame <= frame)

    def detections(self) -> Iterator[Detections]:
        ends = np.cumsum(self.samples["boxes"]).tolist()
        for (frame, time_s, width, height, count), end in zip(self.samples.tolist(), ends):
            rows = slice(end - count, end)
            yield Detections(self.boxes[rows], (height, width), frame, time_s, self.tracks[rows])

    def recounted(self, conf: float) -> Scan:
        """As if it had been made with another threshold, but without snapshots."""
        tracks = [found.track_id for found in Tracker(conf).run(self.detections())]
        return replace(self, tracks=np.concatenate([self.tracks[:0], *tracks]), shown={}, snapshots={})

    def save(self, path: Path) -> None:
        facts = [self.recording, list(map(asdict, self.accounts)), self.fps, list(self.shown.items())]
        files = {"facts": json.dumps(facts).encode()}
        for sample, snapshot in self.snapshots.items():
            files.update({f"full{sample}": snapshot.full, f"preview{sample}": snapshot.preview})
        arrays = {name: np.frombuffer(content, np.uint8) for name, content in files.items()}
        with atomic_file(path) as draft:
            np.savez(draft, samples=self.samples, boxes=self.boxes, tracks=self.tracks, **arrays)  # type: ignore[arg-type]

    @classmethod
    def load(cls, path: Path) -> Scan:
        with np.load(path, allow_pickle=False) as file:
            recording, accounts, fps, shown = json.loads(file["facts"].tobytes())
            snapshots = {at: Snapshot(file[f"full{at}"].tobytes(), file[f"preview{at}"].tobytes()) for _, at in shown}
            arrays = file["samples"], file["boxes"], file["tracks"]
        return cls(recording, tuple(Account(**account) for account in accounts), fps, *arrays, dict(shown), snapshots)
