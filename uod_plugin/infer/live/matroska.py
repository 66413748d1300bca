"""One video track as Matroska (RFC 9559) that is whole after every frame: nothing has to be added at its end."""

import struct
from typing import Optional, Tuple

from .codecs import H264, H265
from .frames import CodedFrame

_SEGMENT_OF_ANY_SIZE = bytes.fromhex("18538067 01FFFFFFFFFFFFFF")
_EPOCH_S = 978307200  # the start of 2001, from which it counts dates


def header(key: Optional[CodedFrame], start_s: float, shape: Optional[Tuple[int, int]], frame_s: float = 0) -> bytes:
    """For frames like `key`, or else for JPEG images. It has the same length with `shape`, which can so come later."""
    versions = _number("4287", 2) + _number("4285", 2)
    info = _number("2AD7B1", 1000000) + _element("4461", struct.pack(">q", int((start_s - _EPOCH_S) * 1e9)))
    info += _element("4D80", b"uod_plugin") + _element("5741", b"uod_plugin")
    size = _number("B0", shape[1]) + _number("BA", shape[0]) if shape else filler(25)
    track = _number("D7", 1) + _number("73C5", 1) + _number("83", 1) + _number("9C", 0) + _coding(key)
    track += _element("E0", size) + (_number("23E383", int(frame_s * 1e9)) if frame_s else b"")
    start = _element("1A45DFA3", _element("4282", b"matroska") + versions) + _SEGMENT_OF_ANY_SIZE
    return start + _element("1549A966", info) + _element("1654AE6B", _element("AE", track))


def cluster(data: bytes, time_s: float, is_key: bool) -> bytes:
    """One frame, shown `time_s` after the start."""
    block = _element("A3", b"\x81\0\0" + (b"\x80" if is_key else b"\0") + data)
    return _element("1F43B675", _number("E7", max(round(time_s * 1000), 0)) + block)


def filler(size: int) -> bytes:
    return _element("EC", bytes(size))


def frame_data(frame: CodedFrame) -> bytes:
    return b"".join(_sized(unit, 4) for unit in frame.units)


def _coding(key: Optional[CodedFrame]) -> bytes:
    """The codec's name, and its configuration record (ISO/IEC 14496-15)."""
    if key is None:
        return _element("86", b"V_MJPEG")
    sets = [[unit for unit in key.parameters if key.codec.kind(unit) == kind] for kind in key.codec.parameter_sets]
    listed = [b"".join(_sized(unit, 2) for unit in units) for units in sets]
    if key.codec is H264:
        record = b"\1" + sets[0][0][1:4] + bytes([0xFF, 0xE0 | len(sets[0])]) + listed[0]
        return _element("86", b"V_MPEG4/ISO/AVC") + _element("63A2", record + bytes([len(sets[1])]) + listed[1])
    profile = sets[1][0].replace(b"\0\0\3", b"\0\0")[3:15]
    record = b"\1" + profile + bytes.fromhex("F000 FC FD F8 F8 0000 0F 03")  # decoders take the rest from the sets
    for kind, units, data in zip(H265.parameter_sets, sets, listed):
        record += struct.pack(">BH", kind, len(units)) + data
    return _element("86", b"V_MPEGH/ISO/HEVC") + _element("63A2", record)


def _sized(unit: bytes, length_bytes: int) -> bytes:
    return (len(unit) % 256**length_bytes).to_bytes(length_bytes, "big") + unit


def _element(name: str, content: bytes) -> bytes:
    return bytes.fromhex(name) + b"\1" + len(content).to_bytes(7, "big") + content


def _number(name: str, value: int) -> bytes:
    return _element(name, value.to_bytes(8, "big"))
