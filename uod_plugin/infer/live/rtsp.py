"""Asks an RTSP camera for its RTP packets (RFC 2326), on the same connection if it can, or else over UDP."""

import base64
import hashlib
import os
import re
import select
import socket
import time
from contextlib import ExitStack, suppress
from email.message import Message
from http.client import HTTPException, parse_headers
from typing import Dict, Iterator, NamedTuple, Optional
from urllib.parse import unquote, urlsplit
from urllib.request import parse_http_list, parse_keqv_list

from .rtp import Packet, parse_packet
from .sdp import OtherFormat, parse_sdp
from .udp import POLL_S, listen

CONNECT_S = 1.5
ANSWER_S = 10.0  # a server may start its camera only when it is asked
SILENCE_S = 3.0
_MOST_BODY_BYTES = 1 << 20


class _Answer(NamedTuple):
    status: int
    reason: str
    headers: Message
    body: bytes


class RtspSession:
    """Use it in a `with` block. Whatever goes wrong is an OSError, whose text holds nothing of the URL."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            self._address = parts.hostname or "", parts.port or 554
        except ValueError:
            raise OSError("its address cannot be read; write / ? and # in a password as %2F %3F and %23") from None
        self._url = self._base = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        self._user, self._password = unquote(parts.username or ""), unquote(parts.password or "")
        self._count, self._session, self._challenge, self._keep_alive_s = 0, "", "", 20.0
        self._udp: Optional[socket.socket] = None
        self._channel = 0

    def __enter__(self) -> "RtspSession":
        with ExitStack() as stack:
            self._socket = stack.enter_context(socket.create_connection(self._address, CONNECT_S))
            self._socket.settimeout(ANSWER_S)
            self._file = stack.enter_context(self._socket.makefile("rb"))
            answer = self._ask("DESCRIBE", self._url, {"Accept": "application/sdp"})
            self.description = parse_sdp(answer.body.decode("utf-8", "replace"))
            self._base = answer.headers.get("Content-Base", self._url).strip()
            self._set_up(stack)
            stack.callback(self._tear_down)
            self._ask("PLAY", self._base, {"Range": "npt=0.000-"})
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def packets(self) -> Iterator[Optional[Packet]]:
        """Until the camera hangs up or falls silent, with None for whatever is not video."""
        asked_s, deadline_s = time.monotonic(), time.monotonic() + ANSWER_S
        while time.monotonic() < deadline_s:
            if time.monotonic() - asked_s > self._keep_alive_s:
                asked_s = time.monotonic()
                self._send("OPTIONS", self._base, {})
            packet = parse_packet(self._receive(), time.time())
            yield packet
            if packet:
                deadline_s = time.monotonic() + SILENCE_S
                if self._socket.gettimeout() != SILENCE_S:
                    self._socket.settimeout(SILENCE_S)
        raise OSError("the camera sends no video")

    def _set_up(self, stack: ExitStack) -> None:
        control = self.description.control
        if "://" not in control:
            control = self._base if control in ("", "*") else f"{self._base.rstrip('/')}/{control}"
        answer = self._ask("SETUP", control, {"Transport": "RTP/AVP/TCP;unicast;interleaved=0-1"}, may_fail=True)
        channel = re.search(r"interleaved=(\d{1,3})", answer.headers.get("Transport", ""))
        if answer.status == 200:
            self._channel = int(channel.group(1)) if channel else 0
        else:
            port = self._open_ports(stack)
            answer = self._ask("SETUP", control, {"Transport": f"RTP/AVP;unicast;client_port={port}-{port + 1}"})
        self._session, _, options = answer.headers.get("Session", "").strip().partition(";")
        timeout = re.search(r"timeout=(\d{1,6})", options)
        if timeout:
            self._keep_alive_s = min(max(int(timeout.group(1)) / 3, 0.5), self._keep_alive_s)

    def _open_ports(self, stack: ExitStack) -> int:
        """An even port for RTP, and the next one for RTCP."""
        host = self._socket.getsockname()[0]
        for _ in range(100):
            with ExitStack() as ports, suppress(OSError):
                listener = ports.enter_context(listen(host, 0))
                port: int = listener.getsockname()[1]
                if not port % 2:
                    ports.enter_context(listen(host, port + 1))
                    stack.enter_context(ports.pop_all())
                    self._udp = listener
                    return port
        raise OSError("no UDP port is free")

    def _tear_down(self) -> None:
        with suppress(OSError):
            self._send("TEARDOWN", self._base, {})

    def _ask(self, method: str, url: str, headers: Dict[str, str], may_fail: bool = False) -> _Answer:
        for _ in range(2):
            self._send(method, url, headers)
            while self._file.peek(1)[:1] == b"$":
                self._interleaved()
            answer = self._answer()
            if answer.status != 401 or not self._user:
                break
        if 300 <= answer.status < 400:
            raise OtherFormat  # OpenCV follows it
        if answer.status != 200 and not may_fail:
            raise OSError(f"the camera answers {answer.status} {answer.reason}")
        return answer

    def _send(self, method: str, url: str, headers: Dict[str, str]) -> None:
        self._count += 1
        fields = {"CSeq": self._count, "Session": self._session, "Authorization": self._proof(method, url), **headers}
        lines = [f"{method} {url} RTSP/1.0", *(f"{name}: {value}" for name, value in fields.items() if value), "", ""]
        self._socket.sendall("\r\n".join(lines).encode())

    def _proof(self, method: str, url: str) -> str:
        """The Authorization header (RFC 2617). The password is sent as it is only to a camera that knows no digest."""
        scheme, _, rest = self._challenge.partition(" ")
        if scheme.lower() != "digest":
            return scheme and "Basic " + base64.b64encode(f"{self._user}:{self._password}".encode()).decode()
        asked = parse_keqv_list([pair for pair in parse_http_list(rest) if "=" in pair[:-1]])
        algorithm = "sha256" if asked.get("algorithm", "").upper() == "SHA-256" else "md5"

        def digest(*parts: str) -> str:
            return hashlib.new(algorithm, ":".join(parts).encode()).hexdigest()

        fields: Dict[str, str] = {name: asked[name] for name in ("realm", "nonce", "opaque") if name in asked}
        fields.update(username=self._user, uri=url)
        bare, salt = [f"algorithm={asked['algorithm']}"] if "algorithm" in asked else [], []
        if "qop" in asked:
            fields["cnonce"] = os.urandom(8).hex()
            salt = [f"{self._count:08x}", fields["cnonce"], "auth"]
            bare += ["qop=auth", f"nc={salt[0]}"]
        secret = digest(self._user, asked.get("realm", ""), self._password)
        fields["response"] = digest(secret, asked.get("nonce", ""), *salt, digest(method, url))
        return "Digest " + ", ".join([*(f'{name}="{value}"' for name, value in fields.items()), *bare])

    def _receive(self) -> bytes:
        """The next RTP packet, or nothing."""
        if self._udp:
            ready = select.select([self._udp, self._socket], [], [], POLL_S)[0]
            if self._socket not in ready:
                return self._udp.recv(65536) if ready else b""
        if self._file.peek(1)[:1] == b"$":
            return self._interleaved()
        self._answer()
        return b""

    def _interleaved(self) -> bytes:
        head = self._exactly(4)
        data = self._exactly(int.from_bytes(head[2:], "big"))
        return data if head[1] == self._channel else b""

    def _answer(self) -> _Answer:
        line = self._file.readline(4096)
        status = re.match(r"RTSP/\S+ +(\d{3}) *([ -~]{0,60})", line.decode("latin-1"))
        try:
            headers = parse_headers(self._file) if status else Message()
            length = int(headers.get("Content-Length", 0))
        except (HTTPException, ValueError):
            length = -1
        if not status or not 0 <= length <= _MOST_BODY_BYTES:
            raise OSError("it does not answer in RTSP" if line else "the camera hung up")
        if self._user and headers.get_all("WWW-Authenticate"):
            self._challenge = max(headers.get_all("WWW-Authenticate", []), key=lambda one: one[:6].lower() == "digest")
        return _Answer(int(status.group(1)), status.group(2), headers, self._exactly(length))

    def _exactly(self, count: int) -> bytes:
        data = self._file.read(count)
        if len(data) < count:
            raise OSError("the camera hung up")
        return data
