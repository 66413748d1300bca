"""The NAL units of H.264 and H.265, and their RTP payloads (RFC 6184 and RFC 7798)."""

from typing import Container, Optional, Tuple


class Codec:
    """The numbers are types of NAL unit."""

    name: str  # as SDP has it
    decoder: str  # as FFmpeg has it
    header_bytes: int
    slices: Container[int]
    parameter_sets: Tuple[int, ...]
    aggregate: int
    fragment: int
    conceals: bool  # whether its decoders make up for a frame that was lost whole

    def kind(self, unit: bytes) -> int:
        raise NotImplementedError

    def is_key(self, unit: bytes) -> bool:
        raise NotImplementedError

    def header_of_fragment(self, payload: bytes) -> bytes:
        raise NotImplementedError

    def begins_frame(self, unit: bytes) -> bool:
        return self.kind(unit) in self.slices and unit[self.header_bytes] >= 0x80


class _H264(Codec):
    name, decoder, header_bytes, conceals = "H264", "h264", 1, True
    slices, parameter_sets, aggregate, fragment = (1, 5), (7, 8), 24, 28

    def kind(self, unit: bytes) -> int:
        return unit[0] & 0x1F

    def is_key(self, unit: bytes) -> bool:
        """An IDR slice, or the recovery point that an encoder with intra refresh sends in its place."""
        return self.kind(unit) == 5 or (self.kind(unit) == 6 and unit[1] == 6)

    def header_of_fragment(self, payload: bytes) -> bytes:
        return bytes([payload[0] & 0xE0 | payload[1] & 0x1F])


class _H265(Codec):
    name, decoder, header_bytes, conceals = "H265", "hevc", 2, False
    slices, parameter_sets, aggregate, fragment = range(22), (32, 33, 34), 48, 49

    def kind(self, unit: bytes) -> int:
        return unit[0] >> 1 & 0x3F

    def is_key(self, unit: bytes) -> bool:
        return 16 <= self.kind(unit) <= 21

    def header_of_fragment(self, payload: bytes) -> bytes:
        return bytes([payload[0] & 0x81 | (payload[2] & 0x3F) << 1, payload[1]])


H264, H265 = _H264(), _H265()


def recognise(payload: bytes) -> Optional[Codec]:
    """The codec of an RTP payload, by first bytes that are common in one and reserved or unused in the other."""
    if payload[0] < 0x80 and H264.kind(payload) in (1, 5, 7, H264.aggregate, H264.fragment):
        return H264
    if payload[0] in (0x02, 0x40, 0x60, 0x62) and 1 <= payload[1] <= 7:
        return H265
    return None
