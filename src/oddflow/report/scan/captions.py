"""Short names for the parts of a scan, shared by the terminal and the page."""

from collections import Counter
from datetime import datetime

from oddflow.detection.results import SEVERITIES, Incident, Neighbor, ScanResult
from oddflow.report.text import printable
from oddflow.units import count_text


def clipped(text: str, limit: int = 80) -> str:
    """Make text from a log printable, and no longer than `limit`."""
    text = printable(text[: limit + 1])
    return text if len(text) <= limit else text[: limit - 3] + "..."


def endpoint(address: str, port: int | None, protocol: str | None = None) -> str:
    """Name one end of a connection.

    >>> endpoint("2001:db8::1", 53, "udp"), endpoint("10.0.0.1", 0, "icmp")
    ('[2001:db8::1]:53/udp', '10.0.0.1 icmp')
    """
    address, protocol = clipped(address, 45), protocol and clipped(protocol, 12)
    if port is None or protocol == "icmp":
        return f"{address} {protocol}" if protocol else address
    host = f"[{address}]" if ":" in address else address
    return f"{host}:{port}/{protocol}" if protocol else f"{host}:{port}"


def source(incident: Incident) -> str:
    return clipped(incident.src_ip or count_text(incident.source_count, "host"), 45)


def destination(incident: Incident) -> str:
    host = incident.dst_ip or count_text(incident.destination_count, "host")
    if incident.dst_port is None and incident.port_count > 1:
        return f"{clipped(host, 45)}, {count_text(incident.port_count, 'port')}"
    if incident.dst_ip is None and incident.dst_port is not None and incident.protocol != "icmp":
        return host + ", " + endpoint("", incident.dst_port, incident.protocol).removeprefix(":")
    return endpoint(host, incident.dst_port, incident.protocol)


def conversation(neighbor: Neighbor) -> str:
    server = endpoint(neighbor.dst_ip, neighbor.dst_port, neighbor.protocol)
    return f"{clipped(neighbor.src_ip, 45)} -> {server}"


def moment(time: datetime) -> str:
    return time.replace(tzinfo=None).isoformat(" ", "seconds")


def severity_counts(result: ScanResult) -> dict[str, int]:
    """Count the listed incidents of each severity that occurs, worst first."""
    counts = Counter(incident.severity for incident in result)
    return {name: counts[name] for name in reversed(SEVERITIES) if counts[name]}


def summary(result: ScanResult) -> str:
    """Say in one line what was found, and in what."""
    found = (
        count_text(result.above_threshold, "incident") if result.above_threshold else "No incidents"
    )
    if len(result) != result.above_threshold:
        found += f" above the threshold ({len(result):,} listed)"
    elif result:
        counts = severity_counts(result).items()
        found += f" ({', '.join(f'{count:,} {name}' for name, count in counts)})"
    baseline = result.baseline
    against = f"baseline of {baseline.flow_count:,}" if baseline else "no baseline"
    line = f"{found} in {count_text(result.logs.flow_count, 'flow')}; {against}"
    hidden = [f"{count:,} hidden by {cause}" for cause, count in result.hidden.items() if count]
    return "; ".join([line, *hidden]) + "."
