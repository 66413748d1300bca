"""What glibc's allocator does with freed memory. Other allocators are left as they are."""

from __future__ import annotations

import ctypes
import platform
from contextlib import contextmanager
from typing import Iterator


def release_freed() -> None:
    """Hand it back to the system. Other threads cannot reuse what one thread has freed."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def memory_reused() -> Iterator[None]:
    """Have glibc keep freed memory. It otherwise maps each large tensor afresh, and each step pays for the faults."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    trim_threshold, mmap_threshold, mmap_max = -1, -3, -4  # from malloc.h
    libc.mallopt(mmap_max, 0)
    libc.mallopt(trim_threshold, 2**31 - 1)
    try:
        yield
    finally:
        # The values at which glibc's own tuning settles; any mallopt call turns that tuning off.
        libc.mallopt(mmap_max, 65536)
        libc.mallopt(mmap_threshold, 32 << 20)
        libc.mallopt(trim_threshold, 64 << 20)
        release_freed()
