"""How many cores there are to work with."""

import os


def core_count() -> int:
    """The cores that this process may use, which under `taskset` or a scheduler are fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def usable_cores(jobs: int = 1) -> int:
    """How many of them each job keeps busy. Past Ultralytics' own ceiling, more cost memory and gain little."""
    return min(core_count() // jobs, 8)
