"""IP protocols and ICMP messages, under the names and numbers that flows use."""

NUMBERS = {
    "icmp": 1, "igmp": 2, "tcp": 6, "udp": 17, "ipv6": 41, "gre": 47, "esp": 50, "ah": 51,
    "ospf": 89, "pim": 103, "vrrp": 112, "sctp": 132,
}  # fmt: skip
ICMP_V6 = 58  # Flows call it "icmp" too, as Zeek does.
WITH_PORTS = ("tcp", "udp", "sctp")

_NAMES = {str(number): name for name, number in NUMBERS.items()}
_NAMES |= dict.fromkeys((str(ICMP_V6), "icmp6", "icmpv6", "ipv6-icmp"), "icmp")
_NAMES |= dict.fromkeys(("rtp", "rtcp", "udt"), "udp")  # Argus names these in place of UDP.

# The type of each ICMP request, over IPv4 and then IPv6, and the type of its reply.
ICMP_REPLIES = {8: 0, 10: 9, 13: 14, 15: 16, 17: 18, 128: 129, 130: 131, 133: 134, 135: 136}
ICMP_PARTNERS = ICMP_REPLIES | {reply: request for request, reply in ICMP_REPLIES.items()}
ICMP_ERRORS = (1, 3, 5, 11)
VXLAN_PORT, GENEVE_PORT = 4789, 6081


def protocol_name(text: str) -> str:
    """Give the one spelling of a protocol's name or number.

    >>> [protocol_name(text) for text in ("006", "IPv6-ICMP", "99.0")]
    ['tcp', 'icmp', '99']
    """
    name = text.lower().removesuffix(".0")
    name = name.lstrip("0") or "0" if name.isdigit() else name
    return _NAMES.get(name, name)


def protocol_number(protocol: str, *, ipv6: bool) -> int | None:
    """Give IANA's number for a flow's protocol."""
    if protocol.isdecimal() and len(protocol) <= 3:
        return int(protocol) if int(protocol) < 256 else None
    return ICMP_V6 if protocol == "icmp" and ipv6 else NUMBERS.get(protocol)
