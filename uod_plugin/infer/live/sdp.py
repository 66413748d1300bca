"""The video of a session description (RFC 8866)."""

import base64
import re
from typing import NamedTuple, Optional, Tuple

from .codecs import H264, H265, Codec


class OtherFormat(Exception):
    """The source is not H.264 or H.265 over RTP."""


class Description(NamedTuple):
    """What is known of a stream beforehand. Of a bare UDP port, that is its address alone."""

    host: str
    port: int
    codec: Optional[Codec] = None
    payload_type: Optional[int] = None
    parameters: Tuple[bytes, ...] = ()
    control: str = ""


def parse_sdp(text: str) -> Description:
    """The first video that is H.264 or H.265."""
    session, *media = re.split(r"^m=", "\n".join(line.strip() for line in text.splitlines()), flags=re.MULTILINE)
    for section in media:
        video, coding = _find(r"\Avideo\s+(\d{1,5})\b", section), _find(r"^a=rtpmap: *(\d{1,3}) +(H26[45])/", section)
        if video and coding:
            host = _find(r"^c=IN +IP[46] +([^/\s]+)", section + "\n" + session) or ("0.0.0.0",)
            codec = H264 if coding[1].upper() == H264.name else H265
            control = _find(r"^a=control: *(\S+)", section) or ("",)
            return Description(host[0], int(video[0]), codec, int(coding[0]), _parameter_sets(section), control[0])
    raise OtherFormat


def _find(pattern: str, text: str) -> Tuple[str, ...]:
    match = re.search(pattern, text, re.IGNORECASE | re.MULTILINE)
    return match.groups() if match else ()


def _parameter_sets(section: str) -> Tuple[bytes, ...]:
    lists = re.findall(r"sprop-(?:parameter-sets|vps|sps|pps)=\W*?([\w+/=,]+)", section, re.IGNORECASE)
    try:
        units = [base64.b64decode(text + "==") for texts in lists for text in texts.split(",")]
    except ValueError:  # the stream may still carry its own
        return ()
    return tuple(unit for unit in units if len(unit) > 2)
