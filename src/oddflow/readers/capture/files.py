"""Find the frames in pcap and pcapng files.

libpcap refuses a pcapng file whose interfaces differ in link type or snap length.
"""

import struct
from collections.abc import Callable, Iterator
from typing import IO, NamedTuple

import numpy as np

from oddflow.kernels.arrays import Ints
from oddflow.units import SECOND_US

_NG_SECTION = b"\x0a\x0d\x0d\x0a"
# The byte order of a pcap file, and its clock's ticks a second.
_PCAP = {
    b"\xd4\xc3\xb2\xa1": ("<", 10**6),
    b"\xa1\xb2\xc3\xd4": (">", 10**6),
    b"\x4d\x3c\xb2\xa1": ("<", 10**9),
    b"\xa1\xb2\x3c\x4d": (">", 10**9),
}
CAPTURE_MAGIC = (*_PCAP, _NG_SECTION)

BATCH_BYTES = 16 << 20  # No sound frame or block is larger.
_INTERFACE, _OLD_PACKET, _SIMPLE_PACKET, _PACKET = 1, 2, 3, 6
_RESOLUTION, _TIME_OFFSET = 9, 14
_YEAR_2200_US = 7_258_118_400 * SECOND_US

# The columns of `Frames.table`.
OFFSET, CAPTURED, ON_WIRE, TIME_US, LINK_TYPE, INTERFACE = range(6)
_Frame = tuple[int, int, int, int, int, int]


class Frames(NamedTuple):
    """A stretch of a capture, and a row for each frame in it."""

    data: bytes
    table: Ints


class _Interface(NamedTuple):
    link_type: int
    ticks: int  # A second.
    offset: int = 0  # Seconds to add to each time.


class CaptureFile:
    """Iterates once over a capture's frames. Afterwards, `cut` says whether it broke off."""

    def __init__(self, file: IO[bytes]) -> None:
        self.cut, self._file = False, file
        self._order, self._interfaces, self._time = "<", list[_Interface](), 0

    def __iter__(self) -> Iterator[Frames]:
        data, place = self._file.read(BATCH_BYTES), 0
        step: Callable[[bytes, int, list[_Frame]], int] = self._read_block
        if data[:4] in _PCAP and len(data) >= 24:
            self._order, ticks = _PCAP[data[:4]]
            link_type = struct.unpack_from(self._order + "I", data, 20)[0] & 0xFFFF
            self._interfaces, step, place = [_Interface(link_type, ticks)], self._read_record, 24
        while data:
            frames: list[_Frame] = []
            try:
                while place + 12 <= len(data) and (size := step(data, place, frames)):
                    place += size
            except (ValueError, IndexError, struct.error):
                self.cut = True
            if frames:
                yield Frames(data, np.array(frames, np.int64))
            if self.cut or not (more := self._file.read(BATCH_BYTES)):
                self.cut |= place < len(data)
                return
            data, place = data[place:] + more, 0

    def _read_record(self, data: bytes, place: int, frames: list[_Frame]) -> int:
        """Take in a pcap record and give its size, or give 0 if it is not all there."""
        if place + 16 > len(data):
            return 0
        seconds, ticks, captured, on_wire = struct.unpack_from(self._order + "4I", data, place)
        if captured > BATCH_BYTES:
            raise ValueError
        if place + 16 + captured > len(data):
            return 0
        link_type, per_second, _ = self._interfaces[0]
        time = seconds * SECOND_US + ticks * SECOND_US // per_second
        frames.append((place + 16, captured, on_wire, time, link_type, 0))
        return int(16 + captured)

    def _read_block(self, data: bytes, place: int, frames: list[_Frame]) -> int:
        """Do the same for a pcapng block."""
        if data.startswith(_NG_SECTION, place):
            self._order, self._interfaces = "<" if data[place + 8] == 0x4D else ">", []
        kind, size = struct.unpack_from(self._order + "2I", data, place)
        if not 12 <= size <= BATCH_BYTES:
            raise ValueError
        if place + size > len(data):
            return 0
        if kind == _INTERFACE:
            self._interfaces.append(self._read_interface(data[place + 8 : place + size - 4]))
        elif kind == _SIMPLE_PACKET:  # It has no time of its own.
            (on_wire,) = struct.unpack_from(self._order + "I", data, place + 8)
            link_type = self._interfaces[0].link_type
            frames.append((place + 12, min(on_wire, size - 16), on_wire, self._time, link_type, 0))
        elif kind in (_PACKET, _OLD_PACKET):
            layout = self._order + ("5I" if kind == _PACKET else "H2x4I")
            number, high, low, captured, on_wire = struct.unpack_from(layout, data, place + 8)
            link_type, ticks, offset = self._interfaces[number]
            self._time = (high << 32 | low) * SECOND_US // ticks + offset * SECOND_US
            if captured > size - 32 or not 0 <= self._time < _YEAR_2200_US:
                raise ValueError
            frames.append((place + 28, captured, on_wire, self._time, link_type, number))
        return int(size)

    def _read_interface(self, body: bytes) -> _Interface:
        interface, place = _Interface(struct.unpack_from(self._order + "H", body)[0], 10**6), 8
        while place + 4 <= len(body):
            code, size = struct.unpack_from(self._order + "2H", body, place)
            if code == _RESOLUTION:
                binary, power = divmod(body[place + 4], 128)
                interface = interface._replace(ticks=(2 if binary else 10) ** power)
            elif code == _TIME_OFFSET:
                (offset,) = struct.unpack_from(self._order + "q", body, place + 4)
                interface = interface._replace(offset=offset)
            place += 4 + size + -size % 4
        return interface
