"""Processes that work beside the server, so that Python's lock never makes a reviewer wait."""

from __future__ import annotations

import multiprocessing
import os
import signal
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Callable


def start(work: Callable[..., None], *arguments: object) -> tuple[BaseProcess, Connection]:
    """`work` is given its end of a pipe first. That closes when the server ends, even if it is killed."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_run, args=(work, theirs, *arguments), daemon=True)
    process.start()
    theirs.close()
    return process, ours


def _run(work: Callable[..., None], *arguments: object) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which knows what is left to do
    if os.name == "posix":
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # a terminal that is closed must not leave the tables behind
        os.nice(5)
    os.environ["TTY_COMPATIBLE"] = "0"  # for Rich: no progress bars
    work(*arguments)
