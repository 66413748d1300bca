"""Work on many files, with a progress bar where a person is watching."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from typing import Callable, Iterable, Iterator, Sequence, TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import track

from uod_plugin.common.cores import usable_cores
from uod_plugin.common.text import printable

Item = TypeVar("Item")
Result = TypeVar("Result")

_BATCH = 32


def watched(items: Iterable[Item], task: str, total: int) -> Iterable[Item]:
    console = Console(stderr=True)
    if not console.is_terminal:
        return items
    return track(items, escape(printable(task)), total, console=console, transient=True)


def in_threads(work: Callable[[Item], Result], items: Sequence[Item], task: str) -> list[Result]:
    """`work` on each item, in order. Little is queued at a time, so an interrupt takes effect at once."""
    threads = usable_cores()

    def results() -> Iterator[Result]:
        with ThreadPoolExecutor(threads) as pool:
            for start in range(0, len(items), threads * _BATCH):
                queued = items[start : start + threads * _BATCH]
                batches = (queued[at : at + _BATCH] for at in range(0, len(queued), _BATCH))
                for done in pool.map(lambda batch: list(map(work, batch)), batches):
                    yield from done

    return list(watched(results(), task, len(items)))
