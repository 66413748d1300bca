"""Keeps a survey's outputs in step with its log while the page is open."""

from __future__ import annotations

import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from uod_plugin.common.errors import UodError
from uod_plugin.common.files import remove_drafts
from uod_plugin.common.locking import locked_folder
from uod_plugin.review import processes
from uod_plugin.survey.folder import Survey
from uod_plugin.survey.log import Log
from uod_plugin.survey.writers import Extras, write_outputs, write_short_tables

POLL_S, RETRY_S = 0.05, 2.0
QUIET_S = 0.5  # without a decision, before the long outputs are written


class Tables:
    """`written` is how many of the log's decisions the short tables hold, and `error` why they are behind."""

    def __init__(self, folder: Path) -> None:
        self.written, self.error = -1, ""
        self._process, self._pipe = processes.start(_follow, folder)
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def close(self) -> None:
        """Returns when all outputs are written, or that has failed."""
        with suppress(OSError):
            self._pipe.send(None)
        self._listener.join()
        self._process.join()

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                self.written, self.error = self._pipe.recv()
        self._process.join()
        if self._process.exitcode:
            self.error = "the process that writes them has stopped; run `uod survey --out` on this folder"


class _Overtaken(Exception):
    """There is a newer decision."""


def _follow(pipe: Connection, folder: Path) -> None:
    """It outlives a server that is killed, until the outputs have the last decision."""
    log, short, whole, is_last = Log(folder), -1, -1, False

    def tell(error: str = "") -> None:
        with suppress(OSError):
            pipe.send((short, error))

    def go_on() -> None:
        if len(log) != short:
            raise _Overtaken

    def is_closed(wait_s: float) -> bool:
        with suppress(OSError):
            return pipe.poll(wait_s)
        return True

    changed_s = 0.0
    while not is_last:
        is_last = is_closed(POLL_S)
        try:
            length = len(log)
            if length != short and not is_last:
                with locked_folder(folder, wait_s=30):
                    write_short_tables(Survey.load(folder))
                short, changed_s = length, time.monotonic()
                tell()
            elif length != whole and (is_last or time.monotonic() > changed_s + QUIET_S):
                with locked_folder(folder, wait_s=30):
                    remove_drafts(folder)
                    write_outputs(Survey.load(folder), Extras(), (lambda: None) if is_last else go_on)
                short = whole = length
                tell()
        except _Overtaken:
            pass
        except (UodError, OSError) as error:
            tell(str(error))
            is_closed(RETRY_S)
