"""`uod review`: serving the page, and merging the reviews of copies."""

from __future__ import annotations

import socket
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Callable, Sequence

from uod_plugin.common.errors import UodError
from uod_plugin.survey.folder import Survey
from uod_plugin.survey.log import Log, login_name
from uod_plugin.survey.names import species_list

HOST, PORT = "127.0.0.1", 8765


def serve(
    folder: Path,
    on_ready: Callable[[str], None],
    on_stop: Callable[[], None] = lambda: None,
    *,
    port: int | None = None,
    who: str | None = None,
    listed: Path | None = None,
    suggest: bool = True,
) -> None:
    """Runs until it is interrupted, and then finishes the tables. `on_ready` is given the page's address."""
    import uvicorn

    from uod_plugin.review.app import Api
    from uod_plugin.review.session import Session
    from uod_plugin.review.suggestions import Suggester
    from uod_plugin.review.tables import Tables

    survey, names = Survey.load(folder), species_list(folder, listed)
    with ExitStack() as stack:
        stack.enter_context(survey.tracks_held())
        session = Session(Survey.load(folder), who or login_name(), names)
        listener = stack.enter_context(_listener(port))
        tables = stack.enter_context(closing(Tables(folder)))
        suggester = stack.enter_context(closing(Suggester(session))) if suggest else None
        options = {"log_level": "warning", "lifespan": "off", "ws": "none", "timeout_graceful_shutdown": 3}
        server = uvicorn.Server(uvicorn.Config(Api(session, tables, suggester).app(), **options))  # type: ignore[arg-type]
        with suppress(KeyboardInterrupt):
            on_ready(f"http://{HOST}:{listener.getsockname()[1]}/")
            server.run([listener])
        on_stop()
    if tables.error:
        raise UodError(f"the decisions are saved, but the tables lack the last of them: {tables.error}")


def _listener(port: int | None) -> socket.socket:
    """The usual port if it is free, so that a tab which was left open finds a server that is started again."""
    try:
        listener = socket.create_server((HOST, PORT if port is None else port))
    except OSError as error:
        if port is not None:
            raise UodError(f"--port {port}: {error.strerror}") from None
        listener = socket.create_server((HOST, 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def merge(folder: Path, copies: Sequence[Path]) -> int:
    """Add the decisions of copies of the survey to its log, and return how many were new. The copies are only read."""
    survey, decisions = Survey.load(folder), []
    checks = {scan.recording: {scan.check, scan.tracks_check} for scan in survey.scans(snapshots=False)}
    known = {decision.id for decision in Log(folder).unread()}
    for copy in copies:
        Survey.load(copy)
        theirs = [decision for decision in Log(copy).unread() if decision.id not in known]
        edits = [edit for decision in theirs for edit in decision.edits]
        if edits and not any(edit.check in checks.get(edit.recording, ()) for edit in edits):
            raise UodError(f"{copy}: is no copy of {folder}: its videos, model or settings differ")
        decisions += theirs
    return Log(folder).merge(decisions) if decisions else 0
