"""An incident's facts in plain words."""

from collections.abc import Iterator
from typing import Any

from oddflow.detection.results import Reason
from oddflow.detection.space.axes import BEHAVIOR_NAMES, FEATURES, Feature
from oddflow.detection.traffic.activities import ScanShape
from oddflow.detection.traffic.timing import DAY, HOUR, SECOND
from oddflow.units import count_text, duration_text, size_text

Row = dict[str, Any]

MOST_CLAUSES = 3

# What each kind is named for. A reader needs it first, even where the neighbours do much the same.
HALLMARKS = {
    "port-scan": "ports",
    "sweep": "hosts",
    "beacon": "regularity",
    "dead-channel": "failures",
    "long-connection": "connected",
    "password-guessing": "hourly_flows",
    "password-spraying": "hosts",
    "upload": "upload",
}
PHRASES = {
    "failures": "{} unanswered or refused",
    "visits": "made {}",
    "repeats": "{} of much the same size",
    "connected": "stayed connected for {}",
    "hosts": "tried {}",
    "ports": "tried {}",
    "crowd": "{} from a sudden crowd of hosts",
    "port_users": "on a port used by just {}",
    "login": "to a login service, {}",
    "session": "on {}",
}
STATES: dict[str, dict[float, str]] = {
    "new": {0: "seen before", 0.5: "new behaviour for this host", 1: "not in the baseline"},
    "internal": {0: "across the network's edge", 1: "between local hosts"},
    "outbound": {0: "to local hosts", 1: "to a remote host"},
    "from_inside": {0: "from remote hosts", 1: "from a local host"},
}
# The least value of a measure, and what it stands for.
LEAST = {
    "failures": (0, "hardly any"),
    "repeats": (1, "none alike"),
    "upload": (0, "next to nothing"),
    "crowd": (1, "no crowd"),
}
UNITS = {feature.name: feature.unit for feature in FEATURES}


def sentence(lead: Row, totals: Row, reasons: tuple[Reason, ...]) -> str:
    """Say in two or three facts what sets an incident apart, and then what a reader should add."""
    texts = {reason.feature: reason.text for reason in reasons}
    if hallmark := "crowd" if lead["fan"] == ScanShape.CROWD else HALLMARKS.get(lead["kind"]):
        texts = {hallmark: _phrase(hallmark, _undiscounted(lead)), **texts}
    names = [name for name in texts if not _is_needless(name, lead, texts)] or list(texts)
    # What it did reads best before where it did it.
    told = sorted(names[:MOST_CLAUSES], key=lambda name: name not in BEHAVIOR_NAMES)
    clauses = [texts[name] for name in told] or ["nothing sets it apart"]
    facts = "; ".join(clauses)
    if lead["kind"] == "probing":
        facts = (
            f"{count_text(totals['source_count'], 'remote host')} probed "
            f"{count_text(totals['port_count'], 'port')} and got nowhere, as the Internet does all "
            f"day. The most unusual was {lead['src_ip']}: {clauses[0]}"
        )
    return " ".join([f"{facts[0].upper()}{facts[1:]}.", *_remarks(lead, totals)])


def _is_needless(name: str, lead: Row, facts: dict[str, str]) -> bool:
    """Tell whether another fact, or the incident's kind, already says as much."""
    if name in ("login", "session", "port_users"):
        return lead["fan"] in (ScanShape.PORTS, ScanShape.SCATTER)
    if name == "regularity":
        return lead["kind"] in ("flood", "password-guessing")
    if name == "visits":
        return "regularity" in facts
    return name == "new" and lead["new"] == 1 and "clients" in facts


def _remarks(lead: Row, totals: Row) -> Iterator[str]:
    parts = [(lead["dst_ip"], totals["destination_count"], "hosts")]
    if lead["fan"] == ScanShape.NONE:
        parts.append((lead["src_ip"], totals["source_count"], "sources"))
        parts.append((_amount("session", lead), totals["port_count"], "ports"))
    if lead["fan"] in (ScanShape.NONE, ScanShape.PORTS) and lead["kind"] != "probing":
        for name, count, noun in [part for part in parts if part[1] > 1][:1]:
            yield f"The figures are for {name}, one of {count:,} {noun}."
    if lead["familiar"]:
        yield "The baseline has it too, which lowers its score."
    if lead["remark"]:
        yield lead["remark"]


def reason(feature: Feature, lead: Row, neighbor: Row, share: float) -> Reason:
    """Set one feature of a conversation beside a neighbour's."""
    name, usual, lead = feature.name, _amount(feature.name, neighbor), _undiscounted(lead)
    return Reason(
        feature=name,
        label=feature.label,
        value=float(lead[name]),
        neighbor_value=float(neighbor[name]),
        unit=feature.unit,
        value_text=_rhythm(lead) if name == "regularity" else _amount(name, lead),
        neighbor_text=usual,
        text=f"{_phrase(name, lead)} (neighbours: {_beside(name, neighbor) or usual})",
        share=round(share, 3),
    )


def _undiscounted(lead: Row) -> Row:
    """Put back what scoring takes off two measures, so that they agree with the log."""
    return lead | {
        "upload": lead["daily_sent" if lead["from_inside"] else "daily_received"],
        "failures": lead["failed_flows" if lead["fan"] == ScanShape.NONE else "failures"],
    }


def _phrase(name: str, lead: Row) -> str:
    """State one feature of a conversation, with its source as the subject."""
    amount, span = _amount(name, lead), lead["last"] - lead["first"]
    match name:
        case "regularity":
            return _rhythm(lead)
        case "hourly_flows" if SECOND <= span < HOUR:
            return f"{amount} in {duration_text(span / SECOND)}"
        case "hourly_flows":
            return f"{amount} within an hour"
        case "upload" | "download":
            # These two are measured at the network's edge, so they swap for a remote source.
            verb = "sent" if (name == "upload") == lead["from_inside"] else "fetched"
            return f"{verb} {amount}{' in a day' * (span > DAY)}"
        case "clients":
            users = "no other host uses" if lead["clients"] == 1 else f"only {amount} use"
            return f"{_address(lead, is_new=lead['new'] == 1 and lead['trust'] > 0)} that {users}"
        case "new" if lead["new"] == 1:
            return f"{_address(lead, is_new=False)} that the baseline never saw"
    return PHRASES.get(name, "{}").format(amount)


def _address(lead: Row, *, is_new: bool) -> str:
    link = "including" if lead["fan"] in (ScanShape.HOSTS, ScanShape.SCATTER) else "to"
    return f"{link} {'a new' if is_new else 'an'} address"


def _rhythm(lead: Row) -> str:
    """Give the pace, and own up where the flows are too few or too many to have kept it."""
    span = (lead["last"] - lead["first"]) / SECOND
    per_beat = lead["flow_count"] * lead["interval"] / span
    pace = f"every {duration_text(lead['interval'])}"
    if lead["jitter"] >= lead["interval"] / 100:
        pace += f", give or take {duration_text(lead['jitter'])},"
    lasting = "on and off for" if per_beat < 0.6 else "for"
    return f"{'in bursts ' * (per_beat >= 1.8)}{pace} {lasting} {duration_text(span)}"


def _beside(name: str, neighbor: Row) -> str | None:
    """Word a neighbour's value, where the bare amount would not answer the phrase."""
    if name == "hourly_flows":
        return f"{neighbor[name]:,} an hour"
    if name == "clients":
        return f"used by {count_text(neighbor[name], 'host')}"
    return "known addresses" if name == "new" and neighbor[name] else None


def _amount(name: str, row: Row) -> str:
    value, unit = row[name], UNITS[name]
    if name in STATES:
        return STATES[name][value]
    if name in ("login", "session"):
        port = "" if row["dst_port"] is None else f"{row['dst_port']}/"
        return f"{port}{row['protocol'] or 'unknown'}"
    if name == "regularity":
        return "no rhythm" if value < 0.2 else f"a {'faint' if value < 0.4 else 'weaker'} rhythm"
    if name in LEAST and value == LEAST[name][0]:
        return LEAST[name][1]
    if unit == "bytes":
        return size_text(value)
    return duration_text(value) if unit == "seconds" else count_text(value, unit.removesuffix("s"))
