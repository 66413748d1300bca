"""What an H.264 or HEVC packet's unit headers say, without decoding it (ITU-T H.264 7.3.1 and H.265 7.3.1.2)."""

from __future__ import annotations

from typing import NamedTuple

_START_CODE = b"\0\0\1"
_HOLE = bytes(6)  # an encoder escapes every third zero, so this is never part of a unit


class Role(NamedTuple):
    """The defaults describe a packet that cannot be understood, and so has to be decoded."""

    is_intact: bool = False
    restarts: bool = False  # an IDR picture: nothing from here on refers to anything before it
    is_reference: bool = True
    sets_parameters: bool = False
    layer: int = 0  # an HEVC picture that is no reference in its own temporal layer may be one for a higher layer


class Units:
    """Call it on a packet's bytes. `extradata` tells whether units follow their lengths or start codes."""

    CODECS = ("h264", "hevc")

    def __init__(self, codec: str, extradata: bytes | None) -> None:
        self._is_hevc = codec == "hevc"
        at = 21 if self._is_hevc else 4
        self._length_bytes = (extradata[at] & 3) + 1 if extradata and extradata[0] == 1 and extradata[at:] else 0

    def __call__(self, data: bytes) -> Role:
        headers = self._headers(data)
        if not headers or any(first & 0x80 for first, _ in headers):
            return Role()
        if self._is_hevc:
            kinds = [first >> 1 for first, _ in headers]
            slices = [kind for kind in kinds if kind < 32]
            restarts, parameters = {19, 20}, {32, 33, 34, 36, 37}
            is_reference = any(kind % 2 or kind > 14 for kind in slices)
            layer = max(second & 7 for _, second in headers)
        else:
            kinds = [first & 31 for first, _ in headers]
            slices = [kind for kind in kinds if 1 <= kind <= 5]
            restarts, parameters = {5}, {7, 8, 10, 11}
            is_reference = any(first >> 5 for first, _ in headers if 1 <= first & 31 <= 5)
            layer = 0
        if not slices:
            return Role()
        return Role(True, restarts.issuperset(slices), is_reference, not parameters.isdisjoint(kinds), layer)

    def _headers(self, data: bytes) -> list[tuple[int, int]]:
        """The first two bytes of each unit, or nothing if the units do not add up to the packet."""
        if _HOLE in data:
            return []
        if not self._length_bytes:
            return [(unit[0], unit[:2][-1]) for unit in data.split(_START_CODE)[1:] if unit]
        headers, at = [], 0
        while at < len(data):
            start = at + self._length_bytes
            at = start + int.from_bytes(data[at:start], "big")
            if not start < at <= len(data):
                return []
            headers.append((data[start], data[min(start + 1, at - 1)]))
        return headers
