"""Short names for the parts of a scan, shared by the terminal and the page."""

from collections import Counter
from datetime import datetime

from oddflow.detection.results import SEVERITIES, Coverage, Incident, Neighbor, ScanResult
from oddflow.net.addresses import canonical_address
from oddflow.report.text import printable
from oddflow.units import count_text


def clipped(text: str, limit: int = 80) -> str:
    """Make text from a log printable, and no longer than `limit`."""
    text = printable(text[: limit + 1])
    return text if len(text) <= limit else text[: limit - 3] + "..."


def is_address(text: str) -> bool:
    return canonical_address(text) is not None


def endpoint(address: str, port: int | None, protocol: str | None = None) -> str:
    """Name one end of a connection.

    >>> endpoint("2001:db8::1", 53, "udp"), endpoint("10.0.0.1", 0, "icmp")
    ('[2001:db8::1]:53/udp', '10.0.0.1 icmp')
    """
    address, protocol = tail(address, 45), protocol and clipped(protocol, 12)
    if port is None or protocol == "icmp":
        return f"{address} {protocol}" if protocol else address
    host = f"[{address}]" if ":" in address else address
    return f"{host}:{port}/{protocol}" if protocol else f"{host}:{port}"


def tail(name: str, limit: int) -> str:
    """Shorten a name from its start, since its end says who owns it."""
    name = printable(name[-4 * limit :])
    return name if len(name) <= limit else "..." + name[3 - limit :]


def source(incident: Incident) -> str:
    name = f" ({clipped(incident.src_name, 30)})" if incident.src_name else ""
    return clipped(incident.src_ip or count_text(incident.source_count, "host"), 45) + name


def known_as(direction: str, address: str | None, name: str | None) -> str | None:
    """Choose how to call a destination: a local one by its address, a remote one by its name."""
    return (address or name) if direction in ("internal", "inbound") else (name or address)


def destination(incident: Incident) -> str:
    if incident.kind == "dga":
        return count_text(incident.peaks["failed_domains"], "domain")
    known = known_as(incident.direction, incident.dst_ip, incident.dst_name)
    host = known or count_text(incident.destination_count, "host")
    if incident.dst_port is None and incident.port_count > 1:
        return f"{clipped(host, 45)}, {count_text(incident.port_count, 'port')}"
    if known is None and incident.dst_port is not None and incident.protocol != "icmp":
        return host + ", " + endpoint("", incident.dst_port, incident.protocol).removeprefix(":")
    return endpoint(host, incident.dst_port, incident.protocol)


def conversation(neighbor: Neighbor) -> str:
    server = endpoint(neighbor.dst_name or neighbor.dst_ip, neighbor.dst_port, neighbor.protocol)
    return f"{clipped(neighbor.src_ip, 45)} -> {server}"


def moment(time: datetime) -> str:
    return time.replace(tzinfo=None).isoformat(" ", "seconds")


def headline(incident: Incident) -> str:
    """Name an incident in one line."""
    what = incident.kind if incident.severity == "info" else f"{incident.severity} {incident.kind}"
    return f"{what}, {source(incident)} -> {destination(incident)} ({incident.id})"


def history(incident: Incident) -> str:
    """Say in a sentence whether an incident is new, if that is known."""
    if not (past := incident.history):
        return ""
    if past.last_seen:
        return f"Returned, last seen {past.last_seen:%Y-%m-%d}."
    return f"Ongoing since {past.since:%Y-%m-%d}." if past.state == "ongoing" else "New."


def changes(result: ScanResult) -> list[str]:
    """Say what has changed since earlier scans with the model, and name the worst that ended."""
    states = Counter[str](each.history.state for each in result if each.history)
    states["ended"] = len(result.ended)
    counts = [f"{states[n]:,} {n}" for n in ("new", "returned", "ongoing", "ended") if states[n]]
    ended = [f"Ended: {headline(each)}, last seen {moment(each.end)}." for each in result.ended[:5]]
    return [f"What changed: {', '.join(counts)}.", *ended] if counts else []


def severity_counts(result: ScanResult) -> dict[str, int]:
    """Count the listed incidents of each severity that occurs, worst first."""
    counts = Counter(incident.severity for incident in result)
    return {name: counts[name] for name in reversed(SEVERITIES) if counts[name]}


def contents(log: Coverage) -> str:
    """Count a log's flows, and the other records that name their destinations."""
    nouns = {"lookup": "look-up", "handshake": "handshake", "request": "request"}
    counts = [(log.record_counts.get(name, 0), noun) for name, noun in nouns.items()]
    texts = [count_text(*each) for each in [(log.flow_count, "flow"), *counts] if each[0]]
    *others, last = texts or ["0 flows"]
    return f"{', '.join(others)} and {last}" if others else last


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
    line = f"{found} in {contents(result.logs)}; {against}"
    hidden = [f"{count:,} hidden by {cause}" for cause, count in result.hidden.items() if count]
    return "; ".join([line, *hidden]) + "."
