"""The compiled pass that finds each frame's IP packet, under any tags and mirror headers."""

import numpy as np
import polars as pl

from oddflow.kernels.arrays import Array, Ints, frozen
from oddflow.kernels.jit import kernel
from oddflow.net.protocols import GENEVE_PORT, VXLAN_PORT
from oddflow.readers.capture.files import (
    CAPTURED,
    INTERFACE,
    LINK_TYPE,
    OFFSET,
    ON_WIRE,
    TIME_US,
    Frames,
)

# What became of a frame.
IS_IP, NOT_IP, UNKNOWN_LINK, UNREADABLE = range(4)

_COLUMNS = (
    "outcome", "ip", "is_ipv6", "protocol", "size", "transport", "payload", "stop", "src_port",
    "dst_port", "flags", "datagram", "is_later_fragment", "is_mirrored", "vantage", "digest",
)  # fmt: skip
(
    _OUTCOME, _IP, _IS_IPV6, _PROTOCOL, _SIZE, _TRANSPORT, _PAYLOAD, _STOP, _SRC_PORT,
    _DST_PORT, _FLAGS, _DATAGRAM, _IS_LATER, _IS_MIRRORED, _VANTAGE, _DIGEST,
) = range(len(_COLUMNS))  # fmt: skip

# What comes next in a frame is an Ethernet type, or one of these.
_ETHERNET, _ANY_IP, _NOTHING, _UNKNOWN = 0x6558, -1, -2, -3
_IPV4, _IPV6, _MACSEC = 0x0800, 0x86DD, 0x88E5
_TCP, _UDP, _GRE, _SCTP, _ICMP, _ICMP_V6 = 6, 17, 47, 132, 1, 58
_MAX_LAYERS = 16


def decode(frames: Frames) -> pl.DataFrame:
    """Give a row for each frame.

    `ip`, `transport`, `payload` and `stop` are places in the data, and `size` is in IP bytes.
    `datagram` is a number that fragments share, or 0. `vantage` is a number for where the packet
    was seen, and `digest` for what stays the same in it from one such place to the next.
    """
    rows = np.zeros((len(frames.table), len(_COLUMNS)), np.int64)
    _decode(frozen(np.frombuffer(frames.data, np.uint8)), frames.table, rows)
    return pl.DataFrame(rows, _COLUMNS, orient="row").with_columns(
        time=frames.table[:, TIME_US], link_type=frames.table[:, LINK_TYPE]
    )


@kernel
def _decode(data: Array, frames: Ints, rows: Ints) -> None:
    for number in range(len(frames)):
        offset, row = frames[number, OFFSET], rows[number]
        frame = data[offset : offset + frames[number, CAPTURED]]
        row[_VANTAGE] = frames[number, INTERFACE]
        kind, at = _under_link(frame, frames[number, LINK_TYPE], row)
        row[_OUTCOME] = UNKNOWN_LINK if kind == _UNKNOWN else UNREADABLE
        for _ in range(_MAX_LAYERS):
            if kind in (_UNKNOWN, _MACSEC) or at > len(frame):
                break
            if kind == _NOTHING:
                row[_OUTCOME] = NOT_IP
                break
            if kind in (_IPV4, _IPV6, _ANY_IP):
                # If a mirror's inner packet cannot be read, the outer one stays in the row.
                if not _read_ip(frame, at, frames[number, ON_WIRE], row):
                    break
                kind, at = _under_mirror(frame, row)
            else:
                kind, at = _under_tag(frame, kind, at, row)
        for column in (_IP, _TRANSPORT, _PAYLOAD, _STOP):
            row[column] += offset


@kernel
def _byte(frame: Array, at: int) -> int:
    return np.int64(frame[at]) if at < len(frame) else 0  # type: ignore[return-value]


@kernel
def _word(frame: Array, at: int) -> int:
    return _byte(frame, at) << 8 | _byte(frame, at + 1)


@kernel
def _mix(number: int, frame: Array, start: int, stop: int) -> int:
    """Fold some bytes into a hash."""
    for at in range(start, min(stop, len(frame))):
        number = (number ^ np.int64(frame[at])) * 0x100000001B3 + 1  # type: ignore[assignment]
    return number


@kernel
def _under_link(frame: Array, link_type: int, row: Ints) -> tuple[int, int]:
    """Say what follows the link's own header, and where. The numbers are tcpdump's LINKTYPEs."""
    at = 0
    if link_type == 192:  # PPI, which names another link type.
        link_type, at = _byte(frame, 4), _byte(frame, 2) | _byte(frame, 3) << 8
    elif link_type in (149, 258):  # macOS's PKTAP, which does too.
        link_type, at = _byte(frame, 8), _byte(frame, 0) | _byte(frame, 1) << 8
        row[_VANTAGE] = _mix(row[_VANTAGE], frame, 12, 36)
    elif link_type == 127:  # Radiotap.
        link_type, at = 105, _byte(frame, 2) | _byte(frame, 3) << 8
    if link_type == 1:
        return _ETHERNET, at
    if link_type in (12, 14, 101, 228, 229):  # Raw IP.
        return _ANY_IP, at
    if link_type in (0, 108):  # BSD's loopback.
        return _ANY_IP, at + 4
    if link_type in (113, 276):  # Linux's "any", in two versions.
        size, type_at = (16, 14) if link_type == 113 else (20, 0)
        row[_VANTAGE] = _mix(row[_VANTAGE], frame, at, at + size)
        return _word(frame, at + type_at), at + size
    if link_type in (9, 50, 104):  # PPP and Cisco's HDLC.
        return _under_ppp(frame, at + 2 * (_byte(frame, at) in (0xFF, 0x0F, 0x8F)))
    if link_type in (117, 226):  # pflog and Solaris's ipnet.
        return _ANY_IP, (_byte(frame, 0) + 3) // 4 * 4 if link_type == 117 else 24
    return _under_wifi(frame, at) if link_type == 105 else (_UNKNOWN, 0)


@kernel
def _under_ppp(frame: Array, at: int) -> tuple[int, int]:
    return _ANY_IP if _word(frame, at) in (0x21, 0x57, _IPV4, _IPV6) else _NOTHING, at + 2


@kernel
def _under_wifi(frame: Array, at: int) -> tuple[int, int]:
    control, flags = _byte(frame, at), _byte(frame, at + 1)
    if control & 0x4C != 0x08:  # It holds no data.
        return _NOTHING, at
    if flags & 0x40:  # It is encrypted.
        return _MACSEC, at
    has_quality = control >> 7
    return 0, at + 24 + 6 * (flags & 3 == 3) + has_quality * (2 + 4 * (flags >> 7))


@kernel
def _under_tag(frame: Array, kind: int, at: int, row: Ints) -> tuple[int, int]:
    """Step over an Ethernet header or a tag."""
    if kind == _ETHERNET:
        row[_VANTAGE] = _mix(row[_VANTAGE], frame, at, at + 12)
        return _word(frame, at + 12), at + 14
    if kind in (0x8100, 0x88A8, 0x9100, 0x9200):  # VLANs.
        row[_VANTAGE] = _mix(row[_VANTAGE], frame, at, at + 2)
        return _word(frame, at + 2), at + 4
    if kind in (0x8926, 0x893F, 0x8909):  # VN-Tag, E-Tag and Cisco's metadata.
        size = 4 if kind == 0x8926 else 6
        return _word(frame, at + size), at + size + 2
    if kind == 0x88E7:  # A provider's backbone.
        return _ETHERNET, at + 4
    if kind in (0x8847, 0x8848):  # MPLS, whose last label is followed by IP or a control word.
        if not _byte(frame, at + 2) & 1:
            return kind, at + 4
        return (_ANY_IP, at + 4) if _byte(frame, at + 4) >> 4 else (_ETHERNET, at + 8)
    if kind == 0x8864:  # PPPoE.
        return _under_ppp(frame, at + 6)
    if kind <= 1500 and _word(frame, at) == 0xAAAA:  # SNAP.
        return _word(frame, at + 6), at + 8
    return _NOTHING, at


@kernel
def _read_ip(frame: Array, at: int, on_wire: int, row: Ints) -> bool:
    version = _byte(frame, at) >> 4
    if version == 4 and at + 20 <= len(frame):
        size, protocol, fragment = _word(frame, at + 2), _byte(frame, at + 9), _word(frame, at + 6)
        transport, name_at = at + 4 * (_byte(frame, at) & 15), at + 4
        is_fragment, is_later = fragment & 0x3FFF > 0, fragment & 0x1FFF > 0
        ends = _mix(_word(frame, name_at), frame, at + 12, at + 20)
    elif version == 6 and at + 40 <= len(frame):
        size, protocol, transport = _word(frame, at + 4), _byte(frame, at + 6), at + 40
        size, is_fragment, is_later = size and size + 40, False, False
        ends = _mix(0, frame, at + 8, at + 40)
        while protocol in (0, 43, 44, 60) and transport + 8 <= len(frame) and not is_later:
            length = 8 if protocol == 44 else 8 + 8 * _byte(frame, transport + 1)
            if protocol == 44:
                is_fragment, is_later = True, _word(frame, transport + 2) >= 8
                ends = _mix(ends, frame, transport + 4, transport + 8)
            protocol, transport = _byte(frame, transport), transport + length
    else:
        return False
    size = size or max(on_wire, len(frame)) - at  # Segmentation offload leaves the length at zero.
    row[_IS_MIRRORED] = row[_OUTCOME] == IS_IP
    row[_OUTCOME], row[_IP], row[_IS_IPV6], row[_PROTOCOL] = IS_IP, at, version == 6, protocol
    row[_SIZE], row[_TRANSPORT], row[_STOP] = size, transport, min(at + size, len(frame))
    row[_IS_LATER], row[_DATAGRAM] = is_later, row[_DATAGRAM] or is_fragment * (ends | 1)
    _read_transport(frame[: row[_STOP]], ends + size, row)
    return True


@kernel
def _read_transport(packet: Array, digest: int, row: Ints) -> None:
    """Fill in the ports, or ICMP's type and code, or -1."""
    at, protocol = row[_TRANSPORT], row[_PROTOCOL]
    row[_SRC_PORT], row[_DST_PORT], row[_FLAGS], row[_PAYLOAD] = 0, 0, 0, at + 8
    if row[_IS_LATER] or at + 4 > len(packet):
        row[_SRC_PORT] = row[_DST_PORT] = -1
    elif protocol in (_TCP, _UDP, _SCTP):
        row[_SRC_PORT], row[_DST_PORT] = _word(packet, at), _word(packet, at + 2)
        if protocol == _TCP:
            row[_FLAGS], row[_PAYLOAD] = (
                _byte(packet, at + 13),
                at + _byte(packet, at + 12) // 16 * 4,
            )
    elif protocol in (_ICMP, _ICMP_V6):
        row[_SRC_PORT], row[_DST_PORT] = _byte(packet, at), _byte(packet, at + 1)
    checksum = at + (16 if protocol == _TCP else 6 if protocol == _UDP else 2)
    row[_DIGEST] = _mix(_mix(digest, packet, at, checksum), packet, checksum + 2, at + 40)


@kernel
def _under_mirror(frame: Array, row: Ints) -> tuple[int, int]:
    """Step over VXLAN, Geneve, ERSPAN or Ethernet in GRE. Other tunnels are flows of their own."""
    at, kind, inner = row[_TRANSPORT], _UNKNOWN, 0
    if row[_PROTOCOL] == _UDP and row[_DST_PORT] == VXLAN_PORT and _byte(frame, at + 8) & 8:
        kind, inner = _ETHERNET, at + 16
        row[_VANTAGE] = _mix(row[_VANTAGE], frame, at + 12, at + 15)
    elif row[_PROTOCOL] == _UDP and row[_DST_PORT] == GENEVE_PORT:
        if _word(frame, at + 10) in (_ETHERNET, _IPV4, _IPV6):
            kind, inner = _word(frame, at + 10), at + 16 + 4 * (_byte(frame, at + 8) & 63)
    elif row[_PROTOCOL] == _GRE and not row[_IS_LATER]:
        flags, carried = _byte(frame, at), _word(frame, at + 2)
        inner = at + 4 * (1 + (flags >> 7) + (flags >> 5 & 1) + (flags >> 4 & 1))
        if carried == 0x88BE and flags & 0x10:  # ERSPAN's second type. The first has no header.
            inner += 8
        elif carried == 0x22EB:
            inner += 12 + 8 * (_byte(frame, inner + 11) & 1)
        if carried in (_ETHERNET, 0x88BE, 0x22EB):
            kind = _ETHERNET
    if kind != _UNKNOWN:
        source, size = (8, 16) if row[_IS_IPV6] else (12, 4)
        row[_VANTAGE] = _mix(row[_VANTAGE], frame, row[_IP] + source, row[_IP] + source + size)
    return kind, inner
