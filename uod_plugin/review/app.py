"""The server's routes. It gives out the page's own files and what it reads from the survey, and takes no path."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, Callable

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from uod_plugin.common.errors import UodError
from uod_plugin.review import views
from uod_plugin.review.grid import Json, grid
from uod_plugin.review.images import Images
from uod_plugin.review.session import Question, Session
from uod_plugin.review.suggestions import Suggester
from uod_plugin.review.tables import Tables
from uod_plugin.survey.edits import Decision

MOST_BYTES = 8 << 20  # of one decision
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class OwnPagesOnly:
    """Refuses what a browser sends on behalf of another site, or of another port."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-store")
            await send(message)

        headers = Headers(scope=scope)
        origin = f"http://{headers.get('host')}"
        is_own = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        app = self._app if is_own and headers.get("origin", origin) == origin else Response("Another site's page", 403)
        await app(scope, receive, send_guarded)


class Api:
    def __init__(self, session: Session, tables: Tables, suggester: Suggester | None) -> None:
        self._session, self._tables, self._suggester = session, tables, suggester
        self._images = Images(session)
        page = Path(__file__).with_name("page")
        self._files = {file.name: file.read_bytes() for file in page.iterdir() if file.suffix in _TYPES}

    def app(self) -> Starlette:
        one = "/api/recordings/{place:int}"
        routes = [
            Route("/api/survey", self._json(self._survey)),
            Route("/api/status", self._json(self._status)),
            Route("/api/grid", self._json(self._grid)),
            Route("/api/results", self._json(self._results)),
            Route("/api/next", self._json(self._next)),
            Route("/api/decisions", self._decide, methods=["POST"]),
            Route(one, self._json(lambda request: views.recording(self._session, self._place(request)))),
            Route(one + "/frames/{sample:int}", self._json(self._frame)),
            Route(one + "/image", self._image),
            Route(one + "/crops/{crop:int}", self._crop),
            Route("/", self._file),
            Route("/{name}", self._file),
        ]
        hosts = Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
        handlers: Any = {UodError: _refused, ValueError: _refused}
        return Starlette(routes=routes, middleware=[hosts, Middleware(OwnPagesOnly)], exception_handlers=handlers)

    def _json(self, view: Callable[[Request], Json]) -> Callable[[Request], Response]:
        def respond(request: Request) -> Response:
            with self._session.current():
                return _as_json(view(request))

        return respond

    def _file(self, request: Request) -> Response:
        name = request.path_params.get("name", "index.html")
        if name not in self._files:
            raise HTTPException(404)
        return Response(self._files[name], media_type=_TYPES[Path(name).suffix])

    def _survey(self, _request: Request) -> Json:
        session, survey = self._session, self._session.survey
        recordings = [
            {"name": one.name, "check": sheet.check, "isPhotos": one.is_photos}
            for one, sheet in zip(survey.recordings, session.sheets)
        ]
        folder = survey.folder.resolve()
        facts = {
            "title": folder.name,
            "folder": str(folder),
            "who": session.who,
            "classes": sorted(set(survey.species)),
        }
        return {**facts, "recordings": recordings}

    def _status(self, _request: Request | None = None) -> Json:
        log, tables, suggester = self._session.history.log, self._tables, self._suggester
        return {
            "decisions": len(self._session.history.decisions),
            "tables": {"isCurrent": tables.written >= len(log), "error": tables.error},
            "suggestions": suggester and suggester.status(),
            "species": views.species(self._session),
        }

    def _grid(self, request: Request) -> Json:
        query = request.query_params
        place = self._place(request) if "place" in query else None
        more = {key[5:]: max(int(count), 1) for key, count in query.items() if key.startswith("more ")}
        features_of = self._suggester.features_to_show if self._suggester else lambda _cards: None
        return {**grid(self._session, features_of, query.get("view", ""), place, more), "status": self._status()}

    def _results(self, _request: Request) -> Json:
        summaries = [views.summary(self._session, place) for place in range(len(self._session.sheets))]
        return {"recordings": summaries, "decisions": views.decisions(self._session)}

    def _next(self, request: Request) -> Json:
        """The first peak that nobody has confirmed, from a recording on."""
        first, count = self._place(request), len(self._session.sheets)
        for place in (*range(first, count), *range(first)):
            for sample in views.summary(self._session, place)["toCheck"]:
                return {"place": place, "sample": sample}
        return None

    def _frame(self, request: Request) -> Json:
        place = self._place(request)
        return views.frame(self._session, place, self._sample(place, request.path_params["sample"]))

    def _image(self, request: Request) -> Response:
        place, query = self._place(request), request.query_params
        with self._session.current():
            sample = self._sample(place, int(query["sample"])) if "sample" in query else None
        time_s = float(query.get("time", 0))
        if not 0 <= time_s < 1e9:
            raise HTTPException(404)
        return Response(self._images.frame(place, sample, time_s, "playing" in query), media_type="image/jpeg")

    def _crop(self, request: Request) -> Response:
        """The page puts the recording's check in the address, so a browser may keep the crop."""
        content = self._images.crop(self._place(request), request.path_params["crop"])
        return Response(content, headers={"Cache-Control": "private, max-age=86400"}, media_type="image/jpeg")

    async def _decide(self, request: Request) -> Response:
        if request.headers.get("content-type", "").partition(";")[0] != "application/json":
            raise HTTPException(415)
        if int(request.headers.get("content-length", MOST_BYTES)) >= MOST_BYTES:
            raise HTTPException(413)
        decision = Decision.model_validate_json(await request.body())

        def record() -> Response:
            try:
                with self._session.current() as session:
                    session.decide(decision, "new" in request.query_params)
            except Question as question:
                return _as_json({"name": question.name, "meant": question.meant}, 409)
            with self._session.current():
                if self._suggester and decision.edits:
                    self._suggester.first = self._session.places[decision.edits[0].recording]
                return _as_json({"text": views.in_words(decision) if decision.edits else ""})

        return await run_in_threadpool(record)

    def _place(self, request: Request) -> int:
        place = int(request.path_params.get("place", request.query_params.get("place", 0)))
        if not 0 <= place < len(self._session.sheets):
            raise HTTPException(404)
        return place

    def _sample(self, place: int, sample: int) -> int:
        if not 0 <= sample < len(self._session.review(place).scan.samples):
            raise HTTPException(404)
        return sample


def _as_json(content: Json, status: int = 200) -> Response:
    """In ASCII, as a file's name need not be valid Unicode."""
    return Response(json.dumps(content), status, media_type="application/json")


def _refused(_request: Request, error: Exception) -> Response:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return _as_json({"error": f"{'.'.join(map(str, first['loc']))}: {first['msg']}"}, 400)
    return _as_json({"error": str(error)}, 400)
