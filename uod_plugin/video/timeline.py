"""Frame numbers, times and losses, worked out from time stamps.

A jump in time is not a loss in itself: at a variable frame rate it is normal. It is one where the file held packets
that gave no frame, or where the file was seen to be broken close by.
"""

from __future__ import annotations

import heapq
from collections import deque
from dataclasses import dataclass
from statistics import median

NEAR_S = 0.5  # frames are stored out of order, so one break shows as several gaps about this close together


@dataclass(frozen=True)
class Loss:
    """A stretch of video that is missing or spoilt. `frames` is how many are missing from it, which may be 0."""

    start_s: float
    end_s: float
    frames: int
    cause: str

    def __str__(self) -> str:
        missing = f", {self.frames} frame{'s' * (self.frames != 1)} missing" if self.frames else ""
        if self.start_s == self.end_s and not self.frames:
            return f"{self.cause} at {self.start_s:.2f} s, with an unknown length missing"
        return f"{self.cause} from {self.start_s:.2f} s to {self.end_s:.2f} s{missing}"


class Timeline:
    """Hears of packets, breaks and frames as they come, and keeps the account. Times are seconds from the start."""

    def __init__(self, nominal_step_s: float) -> None:
        self.losses: list[Loss] = []
        self._steps = deque([nominal_step_s], maxlen=15)
        self._expected: list[float] = []  # a heap: the times of packets that have not yet given a frame
        self._breaks: deque[float] = deque(maxlen=256)
        self._index = -1
        self._time_s = -nominal_step_s

    @property
    def step_s(self) -> float:
        """The usual time between frames, of late."""
        return median(self._steps)

    @property
    def end_s(self) -> float:
        """When the last frame so far ends."""
        return max(0.0, self._time_s + self.step_s)

    @property
    def frames(self) -> int:
        """How many there have been so far, lost ones included."""
        return self._index + 1

    def resume(self, time_s: float) -> None:
        """Begin at this time of a video with a constant rate."""
        self._index, self._time_s = round(time_s / self.step_s) - 1, time_s - self.step_s

    def lose_start(self) -> None:
        """Note that something of an unknown length is missing before the first frame."""
        self.losses.insert(0, Loss(0.0, 0.0, 0, "a broken start"))

    def expect(self, time_s: float) -> None:
        heapq.heappush(self._expected, time_s)

    def suspect(self, time_s: float) -> None:
        """Note a sign of a break in the file close to this time."""
        self._breaks.append(time_s)

    def given_up(self, time_s: float | None) -> bool:
        """Whether a frame was already counted as lost. After damage, a decoder can hand one over out of turn."""
        if time_s is None or not self.losses:
            return False
        return self.losses[-1].frames > 0 and self.losses[-1].start_s - self.step_s < time_s < self._time_s

    def place(self, time_s: float | None, spoilt: bool, interlaced: bool) -> tuple[int, float]:
        """The source number and the time of the next frame. Times always rise."""
        step_s = self.step_s
        if time_s is None:
            time_s = self._time_s + step_s
        elif time_s <= self._time_s:
            time_s = self._time_s + step_s / 2
        gap_s = time_s - self._time_s
        would_fit = max(0, int(gap_s / step_s - 0.6))  # a step and a half is still no gap: telecine has them
        missing = self._unanswered(time_s)
        if interlaced:  # each field may have had a packet of its own
            missing = min(missing, would_fit)
        if spoilt:
            self.suspect(time_s)
        if any(self._time_s - NEAR_S < at <= time_s + NEAR_S for at in self._breaks):
            missing = max(missing, would_fit)
        if missing:
            self._record(Loss(min(self.end_s, time_s), time_s, missing, "damage"))
        elif self._index >= 0:
            self._steps.append(gap_s)
        if spoilt:
            self._record(Loss(time_s, time_s + step_s, 0, "damage"))
        self._index += 1 + missing
        self._time_s = time_s
        return self._index, time_s

    def finish(self, short_by_s: float, broke_off: bool) -> None:
        """Close the account of a file whose packets ended `short_by_s` before its stated end."""
        step_s = self.step_s
        undecoded = sum(at > self._time_s + 0.75 * step_s for at in self._expected)
        absent = round(max(0, short_by_s) / step_s) if broke_off or short_by_s > 1.5 * step_s else 0
        if undecoded or absent or broke_off:
            missing = undecoded + absent
            self._record(Loss(self.end_s, self.end_s + missing * step_s, missing, "cut short"))

    def _unanswered(self, time_s: float) -> int:
        """Forget the packets up to `time_s`, and count those since the last frame that gave none."""
        count = 0
        while self._expected and self._expected[0] <= time_s:
            count += self._time_s < heapq.heappop(self._expected) < time_s
        return count

    def _record(self, loss: Loss) -> None:
        if self.losses and loss.start_s - self.losses[-1].end_s < NEAR_S:
            last = self.losses.pop()
            loss = Loss(last.start_s, max(last.end_s, loss.end_s), last.frames + loss.frames, loss.cause)
        self.losses.append(loss)
