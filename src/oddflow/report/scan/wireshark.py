"""A Wireshark display filter that picks an incident out of a capture."""

import math
from collections.abc import Iterator
from ipaddress import ip_address

from oddflow.detection.results import Incident
from oddflow.net.protocols import ICMP_V6, NUMBERS, WITH_PORTS, protocol_number

_NAMES = {NUMBERS[name]: name for name in (*WITH_PORTS, "icmp")} | {ICMP_V6: "icmpv6"}
# Sensors leave a connection's last packets out of its duration.
_SLACK_SECONDS = 5
_MOST_SERVERS = 10


def wireshark_filter(incident: Incident) -> str:
    """Give a filter for both directions. It holds no text from the log, only parsed values."""
    hosts = [term for text in (incident.src_ip, incident.dst_ip) for term in _host(text)]
    ipv6 = any(term.startswith("ipv6") for term in hosts)
    terms = [*hosts, *_few_servers(incident), *_service(incident, ipv6)]
    if len(hosts) < 2:  # One busy host would match far too much.
        first = max(0, math.floor(incident.start.timestamp()))
        last = max(0, math.ceil(incident.end.timestamp())) + _SLACK_SECONDS
        terms += [f"frame.time_epoch >= {first}", f"frame.time_epoch <= {last}"]
    return " && ".join(terms)


def _few_servers(incident: Incident) -> Iterator[str]:
    addresses = sorted({*incident.addresses, *(flow.dst_ip for flow in incident.flows)})
    terms = [term for address in addresses for term in _host(address)]
    if not incident.dst_ip and 1 < len(terms) == incident.destination_count <= _MOST_SERVERS:
        yield f"({' || '.join(terms)})"


def _host(text: str | None) -> Iterator[str]:
    try:
        address = ip_address((text or "").partition("%")[0])
    except ValueError:
        return
    yield f"{'ipv6' if address.version == 6 else 'ip'}.addr == {address}"


def _service(incident: Incident, ipv6: bool) -> Iterator[str]:
    number = protocol_number(incident.protocol or "", ipv6=ipv6)
    if number is None:
        return
    name = _NAMES.get(number)
    if name in WITH_PORTS and incident.dst_port is not None:
        yield f"{name}.port == {incident.dst_port}"
    else:
        yield name or f"{'ipv6.nxt' if ipv6 else 'ip.proto'} == {number}"
