"""Which frames are samples, and which packets have to be decoded to get them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Callable, Iterable, Iterator, NamedTuple

import av

from uod_plugin.video.units import Role, Units

ROUNDING_S = 0.002  # Matroska stamps whole milliseconds
RUN_UP_S = 2.0  # after a key frame that is no IDR picture, a decoder may need this long to give whole images
MOST_PACKETS, MOST_BYTES = 1000, 64 << 20  # held at once, where key frames are rare


@dataclass(frozen=True)
class Sampling:
    """The first frame of every 1/`fps` seconds of a file, from `start_s` until `end_s`. By default, every frame."""

    fps: float | None = None
    start_s: float = 0.0
    end_s: float = math.inf

    def slot(self, time_s: float) -> float:
        """What the frames share of which only the first is a sample."""
        return time_s if self.fps is None else math.floor((time_s + ROUNDING_S) * self.fps)

    def covers(self, time_s: float) -> bool:
        return self.start_s <= time_s + ROUNDING_S < self.end_s


class Coded(NamedTuple):
    """A packet, its presentation time, and whether the file seems broken just before it."""

    packet: av.Packet
    time_s: float | None
    after_break: bool
    role: Role = Role()


class Planner:
    """Looks at the packets from one key frame to the next, and tells for each whether it has to be decoded.

    A packet is passed over only if its frame is no sample, no sample depends on it, and all around it look intact.
    `may_skip` is asked each time, since only a decoded frame may show that a video is stored field by field.
    """

    def __init__(self, sampling: Sampling, units: Units | None, may_skip: Callable[[], bool]) -> None:
        self._sampling, self._units, self._may_skip = sampling, units, may_skip
        self._firsts: dict[float, float] = {}
        self._has_begun = False
        self._first_key_s = math.inf
        self.stopped_early = False

    def __call__(self, packets: Iterable[Coded]) -> Iterator[tuple[Coded, bool]]:
        for group, following in self._groups(packets):
            times = [coded.time_s for coded in group if coded.time_s is not None]
            samples = self._samples(times)
            if group[0].packet.is_keyframe and group[0].time_s is not None:
                self._first_key_s = min(self._first_key_s, group[0].time_s)
            self.stopped_early = bool(times) and min(times) + ROUNDING_S >= self._sampling.end_s
            if self.stopped_early or (times and self._is_before(following)):
                # The group after the end is still accounted for, so that a loss right at the end shows.
                yield from ((coded, False) for coded in group)
                if self.stopped_early:
                    return
            else:
                self._has_begun = True
                yield from zip(group, self._needed(group, following, samples))

    def _groups(self, packets: Iterable[Coded]) -> Iterator[tuple[list[Coded], Coded | None]]:
        group: list[Coded] = []
        size = 0
        for coded in packets:
            if self._units:
                coded = coded._replace(role=self._units(bytes(coded.packet)))
            if group and (coded.packet.is_keyframe or len(group) >= MOST_PACKETS or size >= MOST_BYTES):
                yield group, coded
                group, size = [], 0
            group.append(coded)
            size += coded.packet.size
        if group:
            yield group, None

    def _samples(self, times: list[float]) -> set[float]:
        earlier, self._firsts = self._firsts, {}
        for time_s in sorted(times):
            slot = self._sampling.slot(time_s)
            self._firsts.setdefault(slot, min(time_s, earlier.get(slot, time_s)))
        return set(filter(self._sampling.covers, self._firsts.values())).intersection(times)

    def _is_before(self, following: Coded | None) -> bool:
        """Whether decoding can as well begin with the next group."""
        if self._has_begun or following is None or following.time_s is None or not following.packet.is_keyframe:
            return False
        return 0 < following.time_s <= self._sampling.start_s - (0 if following.role.restarts else RUN_UP_S)

    def _needed(self, group: list[Coded], following: Coded | None, samples: set[float]) -> list[bool]:
        is_sound = all(coded.role.is_intact and coded.time_s is not None and not coded.after_break for coded in group)
        if not (is_sound and self._may_skip()) or (following and following.after_break):
            return [True] * len(group)
        # A frame that is shown before the first key frame may refer to what was cut off. Only decoding tells.
        wanted = [
            coded.time_s in samples or coded.role.sets_parameters or (coded.time_s or 0) < self._first_key_s
            for coded in group
        ]
        if following is None:  # only decoding shows whether a file's last packet is whole
            wanted[-1] = True
        last = len(group)
        if following and following.role.restarts:
            last = max((at for at, is_wanted in enumerate(wanted) if is_wanted), default=-1)
        top = max(coded.role.layer for coded in group)
        return [
            is_wanted or (at < last and (coded.role.is_reference or coded.role.layer < top))
            for at, (coded, is_wanted) in enumerate(zip(group, wanted))
        ]
