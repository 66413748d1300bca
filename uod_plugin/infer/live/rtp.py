"""From RTP packets (RFC 3550) to coded frames that a decoder can use."""

import struct
from collections import deque
from typing import Deque, Dict, Iterator, List, NamedTuple, Optional

from .codecs import Codec, recognise
from .frames import CodedFrame
from .sdp import Description

TICKS_A_SECOND = 90000
SILENCE_S = 0.5  # after which another sender may take over, and a loss is an outage
MOST_AHEAD = 3000  # packets that a sequence may jump
REORDER_PACKETS, REORDER_S = 32, 0.02  # how long a missing packet is waited for
MOST_FRAME_BYTES = 32 << 20


class Packet(NamedTuple):
    sender: int
    payload_type: int
    sequence: int
    stamp: int
    ends_frame: bool
    payload: bytes
    arrival_s: float


def parse_packet(data: bytes, arrival_s: float) -> Optional[Packet]:
    """None for RTCP, and for anything else that is no RTP packet."""
    if len(data) < 12 or data[0] >> 6 != 2 or 200 <= data[1] <= 207:
        return None
    flags, kind, sequence, stamp, sender = struct.unpack_from(">BBHII", data)
    start = 12 + 4 * (flags & 0x0F)
    if flags & 0x10:
        start += 4 + 4 * int.from_bytes(data[start + 2 : start + 4], "big")
    payload = data[start : max(len(data) - data[-1], 0) if flags & 0x20 else None]
    return Packet(sender, kind & 0x7F, sequence, stamp, kind >= 0x80, payload, arrival_s)


class Receiver:
    """Follows one sender at a time, and puts its packets in order."""

    def __init__(self, description: Description) -> None:
        self._description, self._sender, self._next, self._heard_s = description, -1, 0, float("-inf")
        self._early: Dict[int, Packet] = {}
        self._others: Deque[Packet] = deque(maxlen=MOST_AHEAD)
        self._assembler = _Assembler(description)

    @property
    def waits_for(self) -> str:
        """Why no frames come, in words for the user."""
        if self._sender < 0:
            return "no video has arrived"
        return self._assembler.waits_for or "no more video has arrived"

    def push(self, packet: Packet) -> Iterator[CodedFrame]:
        if self._description.payload_type not in (None, packet.payload_type) and not _is_video(packet):
            return
        ahead = (packet.sequence - self._next) & 0xFFFF
        after_silence = abs(packet.arrival_s - self._heard_s) > SILENCE_S
        if packet.sender == self._sender and ahead <= (0 if after_silence else MOST_AHEAD):
            self._others.clear()
            yield from self._in_order(packet)
        elif _is_video(packet):
            self._others.append(packet)  # a sender that was restarted at once has its key frame among these
            if after_silence:
                yield from self._start_again(packet)

    def _start_again(self, newest: Packet) -> Iterator[CodedFrame]:
        since_s = newest.arrival_s - 2 * SILENCE_S
        packets = [one for one in self._others if one.sender == newest.sender and one.arrival_s > since_s]
        known = self._assembler.description() if newest.sender == self._sender else self._description
        self._sender, self._next, self._assembler = newest.sender, packets[0].sequence, _Assembler(known)
        self._others.clear()
        self._early.clear()
        for packet in packets:
            if (packet.sequence - self._next) & 0xFFFF <= MOST_AHEAD:
                yield from self._in_order(packet)

    def _in_order(self, packet: Packet) -> Iterator[CodedFrame]:
        self._early[packet.sequence], self._heard_s = packet, packet.arrival_s
        while self._early:
            lost = min((sequence - self._next) & 0xFFFF for sequence in self._early)
            first = self._early[(self._next + lost) & 0xFFFF]
            if lost and len(self._early) < REORDER_PACKETS and packet.arrival_s - first.arrival_s < REORDER_S:
                return
            del self._early[first.sequence]
            self._next = (first.sequence + 1) & 0xFFFF
            yield from self._assembler.push(first, lost)


def _is_video(packet: Packet) -> bool:
    return packet.payload_type >= 96 and len(packet.payload) > 2 and recognise(packet.payload) is not None


class _Clock:
    """Unix times, spaced as the camera's stamps are, and drawn slowly to the times at which packets arrive."""

    def __init__(self) -> None:
        self._stamp, self._time_s, self._arrival_s = 0, float("-inf"), 0.0

    def time_of(self, packet: Packet) -> float:
        time_s = self._time_s + ((packet.stamp - self._stamp + 2**31) % 2**32 - 2**31) / TICKS_A_SECOND
        delay_s, passed_s = packet.arrival_s - time_s, min(abs(packet.arrival_s - self._arrival_s), 0.1)
        # A packet can be held up but cannot come early, so the early ones are believed more.
        time_s += min(max(delay_s, -0.05 * passed_s), 0.002 * passed_s)
        self._time_s = time_s if abs(delay_s) < 5 else packet.arrival_s
        self._stamp, self._arrival_s = packet.stamp, packet.arrival_s
        return self._time_s


class _Assembler:
    """Joins one sender's packets to frames. None is given before a key frame, since a decoder would make them up."""

    def __init__(self, description: Description) -> None:
        self._known, self._codec = description, None  # type: (Description, Optional[Codec])
        self._parameters: Dict[int, List[bytes]] = {}
        self._units: List[bytearray] = []
        self._clock, self._stamp, self._time_s, self._size = _Clock(), -1, 0.0, 0
        self._in_fragment = self._has_slice = self._has_hole = self._is_damaged = False
        self.waits_for = "no key frame has arrived"

    def description(self) -> Description:
        parameters = tuple(unit for _, units in sorted(self._parameters.items()) for unit in units)
        return self._known._replace(codec=self._codec, parameters=parameters)

    def push(self, packet: Packet, lost: int) -> Iterator[CodedFrame]:
        codec = self._codec = self._codec or self._recognise(packet)
        if lost:
            self._in_fragment, self._is_damaged = False, True
            self._has_hole |= self._has_slice
        if packet.stamp != self._stamp:
            lacks_end = self._has_slice
            yield from self._finish(codec)
            if lost > lacks_end:
                self._lose_frame(codec)
            self._stamp, self._time_s = packet.stamp, self._clock.time_of(packet)
        self._size += len(packet.payload) + 100
        if self._size > MOST_FRAME_BYTES:
            self._units, self._size, self._has_slice, self._in_fragment = [], 0, False, False
            self.waits_for = f"a frame was larger than {MOST_FRAME_BYTES >> 20} MiB"
        elif len(packet.payload) > codec.header_bytes:
            self._unpack(codec, packet.payload)
        if packet.ends_frame:
            yield from self._finish(codec)

    def _recognise(self, packet: Packet) -> Codec:
        """By the packet, since a camera can be switched to the other codec while its SDP file stays."""
        codec = recognise(packet.payload)
        assert codec  # `Receiver` begins with such a packet
        if codec is self._known.codec:
            self._note_parameters(codec, list(self._known.parameters))
        return codec

    def _unpack(self, codec: Codec, payload: bytes) -> None:
        kind, at = codec.kind(payload), codec.header_bytes
        if kind == codec.fragment:
            if payload[at] & 0x80:
                self._add(codec, codec.header_of_fragment(payload) + payload[at + 1 :])
                self._in_fragment = len(payload) > at + 1
            elif self._in_fragment:
                self._units[-1] += payload[at + 1 :]
            return
        self._in_fragment = False
        if kind != codec.aggregate:
            self._add(codec, payload)
            return
        while at < len(payload):
            end = at + 2 + int.from_bytes(payload[at : at + 2], "big")
            self._add(codec, payload[at + 2 : end])
            at = end

    def _add(self, codec: Codec, unit: bytes) -> None:
        if len(unit) > codec.header_bytes:
            self._units.append(bytearray(unit))
            self._has_slice |= codec.kind(unit) in codec.slices

    def _note_parameters(self, codec: Codec, units: List[bytes]) -> None:
        for kind in codec.parameter_sets:
            # Senders differ in the zeros that they leave at a unit's end, which are no part of it.
            given = sorted({unit.rstrip(b"\0") for unit in units if codec.kind(unit) == kind})
            if given:
                self._parameters[kind] = given[:32]

    def _lose_frame(self, codec: Codec) -> None:
        self._is_damaged = True
        if not codec.conceals:
            self.waits_for = self.waits_for or "too many packets are lost"

    def _finish(self, codec: Codec) -> Iterator[CodedFrame]:
        if not self._has_slice:  # parameter sets may come ahead of their frame
            return
        units, has_hole = list(map(bytes, self._units)), self._has_hole
        self._units, self._size, self._has_slice, self._has_hole, self._in_fragment = [], 0, False, False, False
        self._note_parameters(codec, units)
        is_key, has_start = any(map(codec.is_key, units)), any(map(codec.begins_frame, units))
        if not has_start:
            self._lose_frame(codec)
        if not (has_start or codec.conceals) or (self.waits_for and not is_key):
            return
        if len(self._parameters) < len(codec.parameter_sets):
            self.waits_for = (
                "the stream has no parameter sets; give its SDP file, or have the sender repeat them "
                "(config-interval=-1 in GStreamer)"
            )
            return
        parameters = self.description().parameters
        if is_key:
            units = [*parameters, *(unit for unit in units if codec.kind(unit) not in codec.parameter_sets)]
            self._is_damaged = has_hole or not has_start
        is_first, self.waits_for = bool(self.waits_for), ""
        yield CodedFrame(codec, units, parameters, self._time_s, is_key, self._is_damaged, is_first)
