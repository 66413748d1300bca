"""The log of a survey's review: an SQLite file to which decisions are only ever added."""

from __future__ import annotations

import getpass
import json
import sqlite3
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Iterable, Iterator

from uod_plugin.common.errors import UodError
from uod_plugin.common.files import digest
from uod_plugin.survey.edits import Count, Decision, Typed
from uod_plugin.survey.folder import STORE

FORMAT = 1
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS decisions (
    id TEXT NOT NULL UNIQUE, who TEXT NOT NULL, time_ms INTEGER NOT NULL, undoes TEXT, edits TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS by_time ON decisions (time_ms);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


def login_name() -> str:
    with suppress(OSError, KeyError, ImportError):  # a container's user may have none
        return getpass.getuser()
    return "unknown"


class Log:
    """The file is made by the first decision. It has no write-ahead journal, so a copy of it alone is whole."""

    def __init__(self, survey_folder: Path) -> None:
        self.path = survey_folder / STORE / "review.sqlite"
        self._read: int | None = None

    def __len__(self) -> int:
        return next(iter(self._select("SELECT max(rowid) FROM decisions")), (0,))[0] or 0

    def unread(self) -> list[Decision]:
        """All decisions at the first call, and afterwards those that any process has added since."""
        decisions = _of_first_release(self.path.with_suffix(".json")) if self._read is None else []
        query = "SELECT rowid, id, who, time_ms, undoes, edits FROM decisions WHERE rowid > ? ORDER BY rowid"
        rows = self._select(query, self._read or 0)
        try:
            for _, name, who, time_ms, undoes, edits in rows:
                decisions.append(Decision(id=name, who=who, time_ms=time_ms, undoes=undoes, edits=json.loads(edits)))
        except (ValueError, TypeError, RecursionError):
            raise UodError(f"{self.path}: is damaged; put back a copy of it") from None
        self._read = rows[-1][0] if rows else self._read or 0
        return decisions

    def record(self, decisions: Iterable[Decision]) -> int:
        """Add them as made now, and after all that the log holds, whatever another machine's clock said."""
        with self._writing() as database:
            latest_ms = database.execute("SELECT max(time_ms) FROM decisions").fetchone()[0] or 0
            now_ms = max(round(time.time() * 1000), latest_ms + 1)
            dated = (one.model_copy(update={"time_ms": now_ms + at}) for at, one in enumerate(decisions))
            return _insert(database, dated)

    def merge(self, decisions: Iterable[Decision]) -> int:
        """Add another log's, with their own times. Like `record`, it returns how many were new."""
        with self._writing() as database:
            return _insert(database, decisions)

    def _select(self, query: str, *values: object) -> list[tuple]:
        if not self.path.exists():
            return []
        with self._opened() as (database, version):
            return database.execute(query, values).fetchall() if version else []

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._opened() as (database, version):
            if not version:
                database.executescript(_SCHEMA)
            database.execute("BEGIN IMMEDIATE")
            yield database
            database.execute("COMMIT")

    @contextmanager
    def _opened(self) -> Iterator[tuple[sqlite3.Connection, int]]:
        try:
            with closing(sqlite3.connect(self.path, timeout=30, isolation_level=None)) as database:
                [version] = database.execute("PRAGMA user_version").fetchone()
                if version > FORMAT:
                    raise UodError(f"{self.path}: has format {version}, from a later uod_plugin; upgrade to use it")
                yield database, version
        except sqlite3.Error as error:
            raise UodError(f"{self.path}: the review's log cannot be used: {error}") from None


def _insert(database: sqlite3.Connection, decisions: Iterable[Decision]) -> int:
    rows = (
        (one.id, one.who, one.time_ms, one.undoes, json.dumps([edit.model_dump() for edit in one.edits]))
        for one in decisions
    )
    return database.executemany("INSERT OR IGNORE INTO decisions VALUES (?, ?, ?, ?, ?)", rows).rowcount


def _of_first_release(path: Path) -> list[Decision]:
    """Version 0.1.0 kept typed counts in a JSON file, which stays as it is. They come before all else."""
    decisions = []
    try:
        for stored in json.loads(path.read_text()) if path.exists() else ():
            recording, class_id, counts, check = stored
            typed: list[Typed] = [(name, maxn, None) for name, maxn in counts]
            edit = Count(recording=recording, check=check, class_id=class_id, counts=typed)
            decisions.append(Decision(id=digest(json.dumps(stored).encode())[:32], who="", edits=[edit]))
    except (ValueError, TypeError):
        raise UodError(f"{path}: is damaged; remove it, and give the review again with --corrections") from None
    return decisions
