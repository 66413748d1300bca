"""All that one pass over a recording found, and its file."""

from __future__ import annotations

import json
from bisect import bisect_right
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Iterable, Iterator, Mapping, NamedTuple

import numpy as np

from uod_plugin.common.files import atomic_file, digest
from uod_plugin.infer import ClassVote, Detections, Tracker
from uod_plugin.infer.tracking import PAUSE_S
from uod_plugin.survey.footage import OUTSIDE, Account, Stretch

SAMPLE = np.dtype([("frame", "<i8"), ("time_s", "<f8"), ("width", "<i4"), ("height", "<i4"), ("boxes", "<i4")])
_LATER_FACTS = ("unusable", "conf", "is_photos", "is_timed")  # which version 0.1.0 did not store


class Snapshot(NamedTuple):
    """A sampled frame as JPEG files."""

    full: bytes
    preview: bytes


def tracked(video: Iterable[Detections], conf: float, is_photos: bool) -> Iterator[Detections]:
    """Photos need no other to confirm a box, however close in time they are."""
    if not is_photos:
        yield from Tracker(conf).run(video)
        return
    times: dict[int, float] = {}

    def apart(place: int, found: Detections) -> Detections:
        times[found.frame] = found.time_s
        return Detections(found.rows, found.shape, found.frame, 2 * PAUSE_S * place)

    for found in Tracker(conf).run(apart(*pair) for pair in enumerate(video)):
        found.time_s = times.pop(found.frame)
        yield found


@dataclass(frozen=True)
class Scan:
    """`boxes` holds the rows of corners, score and class of all usable `samples` in turn, down to a low score.

    `tracks` has each box's track at the threshold `conf`, or 0 if it does not count. `shown` gives, by class, the
    sample to show: the MaxN frame or, where nothing counted, the one frame that came nearest. `left_out` has the
    stretches that are no effort, and `unusable` is how many samples fell in those that were black or blown out.
    Photos that nothing times have their numbers for times.
    """

    recording: str
    accounts: tuple[Account, ...]
    fps: float
    samples: np.ndarray
    boxes: np.ndarray
    tracks: np.ndarray
    shown: Mapping[int, int] = field(default_factory=dict)
    snapshots: Mapping[int, Snapshot] = field(default_factory=dict)
    left_out: tuple[Stretch, ...] = ()
    unusable: int = 0
    conf: float | None = None
    is_photos: bool = False
    is_timed: bool = True

    @cached_property
    def sample_of(self) -> np.ndarray:
        """Each box's place in `samples`."""
        return np.repeat(np.arange(len(self.samples)), self.samples["boxes"])

    @cached_property
    def classes(self) -> np.ndarray:
        """Each box's class: the one for which its whole track votes."""
        own = self.boxes[:, 5].astype(int)
        if not len(own) or (own == own[0]).all():
            return own
        vote, whole = ClassVote(), Detections(self.boxes, (0, 0), track_id=self.tracks)
        vote.add(whole[self.tracks > 0])
        return vote.apply(whole).class_id

    @property
    def duration_s(self) -> float:
        return self.accounts[-1].start_s + self.accounts[-1].duration_s

    @property
    def has_loss(self) -> bool:
        return any(account.is_loss for account in self.accounts)

    @property
    def status(self) -> str:
        statuses = {account.status for account in self.accounts} - {OUTSIDE} or {"ok"}
        if self.unusable and not len(self.samples):
            return "unusable"
        return statuses.pop() if len(statuses) == 1 else "damaged"

    @cached_property
    def check(self) -> str:
        """Ties a review to these counts. The letter in front keeps a spreadsheet from reading a number."""
        counted = self.boxes[self.tracks > 0].round().astype(np.int32)
        sizes = str([account.size for account in self.accounts]).encode()  # or all empty recordings would be alike
        return "c" + digest(sizes + self.samples["frame"].tobytes() + counted.tobytes())[:10]

    @cached_property
    def tracks_check(self) -> str:
        """Ties decisions on animals to these tracks."""
        return "t" + digest(self.check.encode() + self.tracks[self.tracks > 0].astype("<i4").tobytes())[:12]

    def account_of(self, sample: int) -> Account:
        """The file that holds a sample."""
        files, firsts = self._read_files
        return files[bisect_right(firsts, int(self.samples["frame"][sample])) - 1]

    @cached_property
    def _read_files(self) -> tuple[list[Account], list[int]]:
        files = [file for file in self.accounts if file.frames_decoded]
        return files, [file.first_frame for file in files]

    def peaks(self) -> dict[int, int]:
        """What `shown` should be."""
        is_counted = self.tracks > 0
        peaks = {
            class_id: int(np.bincount(self.sample_of[is_counted & (self.classes == class_id)]).argmax())
            for class_id in np.unique(self.classes[is_counted]).tolist()
        }
        if not peaks and len(self.boxes):
            nearest = self.boxes[:, 4].argmax()
            return {int(self.classes[nearest]): int(self.sample_of[nearest])}
        return peaks or ({0: 0} if len(self.samples) else {})

    def detections(self) -> Iterator[Detections]:
        """Each sample's boxes, with their own classes."""
        ends = np.cumsum(self.samples["boxes"]).tolist()
        for (frame, time_s, width, height, count), end in zip(self.samples.tolist(), ends):
            rows = slice(end - count, end)
            yield Detections(self.boxes[rows], (height, width), frame, time_s, self.tracks[rows])

    def recounted(self, conf: float) -> Scan:
        """As if it had been made with another threshold, but with the snapshots that it had."""
        tracks = [found.track_id for found in tracked(self.detections(), conf, self.is_photos)]
        scan = replace(self, tracks=np.concatenate([self.tracks[:0], *tracks]), conf=conf)
        return replace(scan, shown=scan.peaks())

    def save(self, path: Path) -> None:
        facts = [self.recording, list(map(asdict, self.accounts)), self.fps, list(self.shown.items())]
        more = {"left_out": self.left_out, **{name: getattr(self, name) for name in _LATER_FACTS}}
        files = {"facts": json.dumps([*facts, more, list(self.snapshots)]).encode()}
        for sample, snapshot in self.snapshots.items():
            files.update({f"full{sample}": snapshot.full, f"preview{sample}": snapshot.preview})
        arrays = {name: np.frombuffer(content, np.uint8) for name, content in files.items()}
        with atomic_file(path) as draft:
            np.savez(draft, samples=self.samples, boxes=self.boxes, tracks=self.tracks, **arrays)  # type: ignore[arg-type]

    @classmethod
    def load(cls, path: Path, snapshots: bool = True) -> Scan:
        with np.load(path, allow_pickle=False) as file:
            recording, accounts, fps, shown, *later = json.loads(file["facts"].tobytes())
            more: dict = later[0] if later else {}
            stored = later[1] if later else [sample for _, sample in shown]
            images = {
                at: Snapshot(file[f"full{at}"].tobytes(), file[f"preview{at}"].tobytes())
                for at in (stored if snapshots else ())
            }
            arrays = file["samples"], file["boxes"], file["tracks"]
        more["left_out"] = tuple(Stretch(*stretch) for stretch in more.get("left_out", ()))
        files = tuple(Account(**account) for account in accounts)
        return cls(recording, files, fps, *arrays, dict(shown), images, **more)
