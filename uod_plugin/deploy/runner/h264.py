"""What OpenCV does not tell of a raw H.264 stream: its rate, and how many frames precede its first key frame."""

import mmap
import re
from pathlib import Path
from typing import NamedTuple, Optional

SUFFIXES = (".h264", ".264")
_PROFILES_WITH_CHROMA = (44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244)


class RawStream(NamedTuple):
    fps: Optional[float] = None
    lost_frames: int = 0


def raw_stream(path: Path) -> RawStream:
    """A recording that joined a stream late begins with frames that cannot be decoded."""
    lost, fps, has_parameters = 0, None, False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        at = data.find(b"\0\0\1")
        while 0 <= at < len(data) - 5:
            kind = data[at + 3] & 31
            if kind == 7:
                fps, has_parameters = _rate(data[at + 4 : at + 1024].replace(b"\0\0\3", b"\0\0")), True
            elif kind in (1, 5):
                if has_parameters:
                    break
                lost += data[at + 4] >> 7  # set in the first slice of a picture
            at = data.find(b"\0\0\1", at + 3)
    return RawStream(fps, lost)


class _Bits:
    def __init__(self, data: bytes) -> None:
        self._rest = "".join(map("{:08b}".format, data))

    def take(self, count: int) -> int:
        taken, self._rest = self._rest[:count], self._rest[count:]
        return int(taken, 2)

    def golomb(self) -> int:
        return self.take(2 * self._rest.index("1") + 1) - 1

    def skip(self, fields: str) -> None:
        """Fields of so many bits each, or `g` for a number of any length."""
        for field in re.findall(r"g|\d+", fields):
            self.golomb() if field == "g" else self.take(int(field))

    def skip_if_present(self, fields: str) -> None:
        if self.take(1):
            self.skip(fields)


def _rate(parameters: bytes) -> Optional[float]:
    """From a sequence parameter set, whose fields are those of ITU-T H.264 7.3.2.1.1 and E.1.1."""
    bits = _Bits(parameters)
    try:
        profile = bits.take(8)
        bits.skip("16 g")
        if profile in _PROFILES_WITH_CHROMA:
            is_444 = bits.golomb() == 3
            bits.skip("1 g g 1" if is_444 else "g g 1")
            for place in range((12 if is_444 else 8) * bits.take(1)):
                _skip_scaling_list(bits, (16 if place < 6 else 64) * bits.take(1))
        bits.skip("g")
        order_type = bits.golomb()
        bits.skip({0: "g", 1: "1 g g"}.get(order_type, ""))
        bits.skip("g" * min(bits.golomb(), 255) if order_type == 1 else "")
        bits.skip("g 1 g g")
        bits.skip("1" if bits.take(1) else "1 1")
        bits.skip_if_present("g g g g")
        if not bits.take(1):
            return None
        if bits.take(1) and bits.take(8) == 255:
            bits.skip("32")
        bits.skip_if_present("1")
        if bits.take(1):
            bits.skip("4")
            bits.skip_if_present("24")
        bits.skip_if_present("g g")
        ticks, ticks_a_second = (bits.take(32), bits.take(32)) if bits.take(1) else (0, 0)
    except ValueError:  # it ends too soon
        return None
    return ticks_a_second / ticks / 2 if ticks and ticks_a_second else None


def _skip_scaling_list(bits: _Bits, size: int) -> None:
    scale = 8
    for _ in range(size):
        code = bits.golomb()
        scale = (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256
        if not scale:
            return
