"""RTP that a camera sends to a port of this computer."""

import ipaddress
import socket
import time
from pathlib import Path
from typing import Iterator, Optional
from urllib.parse import urlsplit

from ...common.errors import UodError
from ...common.text import read_text
from .addresses import public_name
from .rtp import Packet, parse_packet
from .sdp import Description, OtherFormat, parse_sdp

POLL_S = 0.25
_BUFFER_BYTES = 4 << 20  # a key frame comes in one burst. Linux grants up to net.core.rmem_max.
_JPEG, _TRANSPORT_STREAM = 26, 33  # RTP's payload types


def from_url(url: str) -> Description:
    try:
        parts = urlsplit(url)
        if parts.port:
            return Description(parts.hostname or "0.0.0.0", parts.port)
    except ValueError:
        pass
    raise UodError(f"{public_name(url)}: needs an address and a port, as in udp://0.0.0.0:5600")


def from_file(path: Path) -> Description:
    try:
        description = parse_sdp(read_text(path, 1))
    except OtherFormat:
        raise UodError(f"{path}: describes no H.264 or H.265 video, in lines of m=video and a=rtpmap") from None
    if not 0 < description.port < 65536:
        raise UodError(f"{path}: its m=video line names no port; for an RTSP camera, give the rtsp:// address")
    return description


def listen(host: str, port: int) -> socket.socket:
    family, kind, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)[0]
    listener, group = socket.socket(family, kind), ipaddress.ip_address(str(address[0]).partition("%")[0])
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
        listener.settimeout(POLL_S)
        if group.is_multicast and family == socket.AF_INET:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, group.packed + bytes(4))
        listener.bind(address)
    except OSError:
        listener.close()
        raise
    return listener


def udp_packets(description: Description) -> Iterator[Optional[Packet]]:
    """For ever, with None whenever there has been none for a moment."""
    with listen(description.host, description.port) as listener:
        has_rtp = description.codec is not None
        while True:
            try:
                data = listener.recv(65536)
            except socket.timeout:
                yield None
                continue
            packet = parse_packet(data, time.time())
            is_other = packet.payload_type in (_JPEG, _TRANSPORT_STREAM) if packet else data[:189:188] == b"GG"
            if is_other and not has_rtp:
                raise OtherFormat
            has_rtp |= packet is not None
            yield packet
