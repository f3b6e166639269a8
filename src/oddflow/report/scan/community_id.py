"""Community ID, version 1: a name for a five-tuple that Zeek, Suricata and Wireshark share."""

import hashlib
import struct
from base64 import b64encode
from ipaddress import ip_address

from oddflow.detection.results import SampleFlow

PROTOCOL_NUMBERS = {
    "icmp": 1, "igmp": 2, "tcp": 6, "udp": 17, "gre": 47, "esp": 50, "ah": 51, "icmp6": 58,
    "ospf": 89, "pim": 103, "vrrp": 112, "sctp": 132,
}  # fmt: skip

_WITH_PORTS = (1, 6, 17, 58, 132)
# ICMP types that ask and answer.
_EXCHANGES = {
    1: [(8, 0), (10, 9), (13, 14), (15, 16), (17, 18)],
    58: [(128, 129), (130, 131), (133, 134), (135, 136), (139, 140), (144, 145)],
}
_COUNTERPARTS = {
    number: dict(pairs) | {answer: question for question, answer in pairs}
    for number, pairs in _EXCHANGES.items()
}


def protocol_number(protocol: str, *, ipv6: bool) -> int | None:
    """Give IANA's number for a protocol. Zeek calls both versions of ICMP "icmp"."""
    if protocol.isdecimal() and len(protocol) <= 3:
        return int(protocol) if int(protocol) < 256 else None
    return PROTOCOL_NUMBERS.get("icmp6" if protocol == "icmp" and ipv6 else protocol)


def community_id(flow: SampleFlow) -> str | None:
    """Give the flow's ID with the default seed, or None if the log says too little."""
    try:
        source, destination = ip_address(flow.src_ip), ip_address(flow.dst_ip)
    except ValueError:
        return None
    number = protocol_number(flow.protocol or "", ipv6=source.version == 6)
    if number is None or source.version != destination.version:
        return None
    ends, ordered = [(source.packed, b""), (destination.packed, b"")], False
    if number in _WITH_PORTS:
        first, second = flow.src_port, flow.dst_port
        if first is None or second is None or not (0 <= first < 65_536 and 0 <= second < 65_536):
            return None
        if number in _COUNTERPARTS:  # The "ports" are a type and a code.
            ordered = first not in _COUNTERPARTS[number]
            second = _COUNTERPARTS[number].get(first, second)
        ends = [(source.packed, first.to_bytes(2)), (destination.packed, second.to_bytes(2))]
    addresses, ports = zip(*(ends if ordered else sorted(ends)), strict=True)
    message = b"".join([b"\0\0", *addresses, struct.pack("Bx", number), *ports])
    return "1:" + b64encode(hashlib.sha1(message, usedforsecurity=False).digest()).decode()
