"""The live picture with its boxes and counts, as a web page and as Motion JPEG."""

import ipaddress
import json
import socket
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from socketserver import TCPServer, ThreadingMixIn
from typing import Any, Dict, Optional, Sequence, Tuple
from urllib.parse import urlsplit

import cv2
import numpy as np

from ...common.errors import UodError
from ...infer import Detections, Line
from .drawing import annotated, with_notice

MOST_FPS, MOST_VIEWERS, JPEG_QUALITY = 15, 16, 75
STALE_S = 1.0  # after which the picture says that it is not live
SEND_S = 10.0  # a viewer that takes nothing for this long is dropped

NamedCounts = Dict[str, Dict[str, int]]


class View:
    """Use it in a `with` block. `show` only keeps a reference: the viewers' threads draw, once for all of them."""

    def __init__(self, address: str, names: Sequence[str], line: Optional[Line]) -> None:
        self._names, self._line = names, line
        self._changed, self._drawing = threading.Condition(), threading.Lock()
        self._latest: Optional[Tuple[np.ndarray, Detections, NamedCounts, bool]] = None
        self._shown_s = self._drawn_s = float("-inf")
        self._jpeg, self._is_closed = b"", False
        host, _, port = address.rpartition(":")
        try:
            self._server = _Server((host or "127.0.0.1", int(port)), _Handler)
        except (ValueError, OverflowError):
            raise UodError(f"--view {address}: give a port, or an address and a port as in 0.0.0.0:8080") from None
        except OSError as error:
            raise UodError(f"--view {address}: {error.strerror}") from None
        self._server.view, self._server.seats = self, threading.Semaphore(MOST_VIEWERS)
        self.url = "http://{}:{}/".format(*self._server.server_address)

    def __enter__(self) -> "View":
        threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()
        self._is_closed = True
        with self._drawing:  # a thread that is in OpenCV while Python ends would abort the process
            pass

    def show(self, image: np.ndarray, found: Detections, counts: NamedCounts, is_damaged: bool) -> None:
        with self._changed:
            self._latest, self._shown_s = (image, found, counts, is_damaged), time.monotonic()
            self._changed.notify_all()

    def status(self) -> Dict[str, Any]:
        if not self._latest:
            return {"live": False, "counts": {}}
        _, found, counts, is_damaged = self._latest
        is_live = time.monotonic() - self._shown_s < STALE_S
        return {"live": is_live, "frame": found.frame, "boxes": len(found), "damaged": is_damaged, "counts": counts}

    def next_jpeg(self, after_s: float) -> Tuple[bytes, float]:
        """A picture that was drawn later than `after_s`, and when it was."""
        with self._drawing:
            if self._is_closed:
                raise ConnectionAbortedError
            if self._drawn_s <= after_s or time.monotonic() - self._drawn_s > STALE_S:
                time.sleep(max(self._drawn_s + 0.9 / MOST_FPS - time.monotonic(), 0))
                with self._changed:  # a frame that has just been detected is the freshest
                    self._changed.wait(STALE_S / 2)
                    latest, self._drawn_s = self._latest, time.monotonic()
                    silent_s = self._drawn_s - self._shown_s
                picture = (
                    annotated(*latest[:3], self._names, self._line) if latest else np.zeros((540, 960, 3), np.uint8)
                )
                if silent_s > STALE_S:  # or a pilot would take a frozen picture for still water
                    picture = with_notice(picture, f"NO VIDEO FOR {silent_s:.0f} s" if latest else "WAITING FOR VIDEO")
                self._jpeg = cv2.imencode(".jpg", picture, (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY))[1].tobytes()
            return self._jpeg, self._drawn_s


class _Server(ThreadingMixIn, HTTPServer):
    daemon_threads = True
    view: View
    seats: threading.Semaphore

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer's own asks DNS for its name, which stalls on a vehicle


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = SEND_S

    def handle(self) -> None:
        with suppress(OSError):  # the viewer has left
            super().handle()

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if not self._is_own_name():
            self.send_error(403, "Use this computer's IP address")
        elif path == "/":
            self._send("text/html; charset=utf-8", Path(__file__).with_name("view.html").read_bytes())
        elif path == "/counts.json":
            self._send("application/json", json.dumps(self.server.view.status()).encode())
        elif path != "/video.mjpg":
            self.send_error(404)
        elif self.server.seats.acquire(blocking=False):
            try:
                self._stream()
            finally:
                self.server.seats.release()
        else:
            self.send_error(503, f"There are {MOST_VIEWERS} viewers already")

    def log_message(self, *_: Any) -> None:  # type: ignore[override]
        pass

    def _is_own_name(self) -> bool:
        """Any web site can point a name of its own at this address, and would then be let in by the pilot's browser."""
        name = ""
        with suppress(ValueError):
            name = urlsplit("//" + self.headers.get("Host", "localhost")).hostname or ""
            return bool(ipaddress.ip_address(name))
        return bool(name) and ("." not in name or name.endswith(".local"))

    def _send(self, kind: str, body: bytes) -> None:
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(body)

    def _stream(self) -> None:
        # With a large buffer, a slow viewer would fall seconds behind instead of skipping pictures.
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 64 << 10)
        self._send("multipart/x-mixed-replace; boundary=frame", b"--frame\r\n")
        drawn_s = float("-inf")
        while True:
            jpeg, drawn_s = self.server.view.next_jpeg(drawn_s)
            self.wfile.write(
                b"Content-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n--frame\r\n" % (len(jpeg), jpeg)
            )
