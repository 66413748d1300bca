"""How far a survey is, and the time left: a bar in a terminal, and now and then a line in a log."""

from __future__ import annotations

import time
from contextlib import contextmanager
from datetime import timedelta
from typing import Iterator, Sequence

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from uod_plugin.survey.recordings import Recording

BAR_EVERY_S, LINE_EVERY_S = 0.25, 30.0


class Meter:
    """Work is measured in bytes of video, which decoding time follows better than minutes."""

    def __init__(self, recordings: Sequence[Recording], bar: Progress) -> None:
        self._bar, self._task = bar, bar.add_task("starting", total=1)
        self._total, self._count = sum(recording.size for recording in recordings) or 1, len(recordings)
        self._bytes = self._done = 0
        self._began_s = time.monotonic()
        self._next_s = self._began_s + (LINE_EVERY_S if bar.disable else BAR_EVERY_S)

    def within(self, recording: Recording, share: float) -> None:
        if time.monotonic() >= self._next_s:
            self._show(self._bytes + share * recording.size)

    def finished(self, recording: Recording) -> None:
        self._bytes += recording.size
        self._done += 1
        self._show(self._bytes if self._done < self._count else self._total)

    def _show(self, done_bytes: float) -> None:
        now_s, share = time.monotonic(), done_bytes / self._total
        text = f"{self._done} of {self._count} recordings, {share:.0%}"
        if share:
            text += f", {timedelta(seconds=round((now_s - self._began_s) * (1 - share) / share))} left"
        self._bar.update(self._task, completed=share, description=text)
        if self._bar.disable:
            self._bar.console.print(text, highlight=False)
        self._next_s = now_s + (LINE_EVERY_S if self._bar.disable else BAR_EVERY_S)


@contextmanager
def metered(recordings: Sequence[Recording]) -> Iterator[Meter]:
    console = Console(stderr=True)
    columns = "Counting", BarColumn(), TextColumn("{task.description}")
    bar = Progress(*columns, console=console, transient=True, refresh_per_second=4, disable=not console.is_terminal)
    with bar:
        yield Meter(recordings, bar)
