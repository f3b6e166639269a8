"""An incident's facts in plain words."""

from collections.abc import Iterator

from oddflow.detection import tuning
from oddflow.detection.results import Incident, Reason
from oddflow.detection.space import clauses
from oddflow.detection.space.axes import AXES
from oddflow.detection.space.axis import Axis, Row
from oddflow.detection.space.kinds import KINDS
from oddflow.detection.traffic.activities import ScanShape
from oddflow.units import count_text

MOST_CLAUSES = 3


def sentence(lead: Row, totals: Row, reasons: tuple[Reason, ...], users: tuple[str, ...]) -> str:
    """Say in two or three facts what sets an incident apart, and then what a reader should add."""
    if lead["kind"] == "indicator":  # The match is the reason, whatever the neighbours do.
        plain = lead | {"remark": None, "familiar": False}
        return " ".join([lead["remark"], *_remarks(plain, totals, users)])
    texts = {reason.feature: reason.text for reason in reasons}
    if first := _defining_axis(lead):
        texts = {first: AXES[first].clause(lead), **texts}
    names = [name for name in texts if not _is_needless(name, lead, texts)] or list(texts)
    # What it did reads best before where it did it.
    told = sorted(names[:MOST_CLAUSES], key=lambda name: AXES[name].role != "behavior")
    said = [texts[name] for name in told] or ["nothing sets it apart"]
    facts = "; ".join(said)
    if lead["kind"] == "probing":
        facts = (
            f"{count_text(totals['source_count'], 'remote host')} probed "
            f"{count_text(totals['dst_ports'], 'port')} and got nowhere, as the Internet does all "
            f"day. The most unusual was {lead['src_ip']}: {said[0]}"
        )
    return " ".join(
        [
            f"{facts[0].upper()}{facts[1:]}.",
            *_remarks(lead, totals, users if "clients" in told else ()),
        ]
    )


def deed(lead: Row, incident: Incident | None, *, as_target: bool) -> str:
    """Say what a host did, or had done to it, for its story."""
    kind, shape = KINDS[lead["kind"]], lead["fan"]
    if shape in (ScanShape.HOSTS, ScanShape.SCATTER):
        where = count_text(lead["hosts"], "host")
    elif lead["is_lookup"]:
        where = lead["domain"] or lead["dst_ip"]
    else:
        where = (lead["dst_name"] if lead["domain"] else None) or lead["dst_ip"]
        if incident and incident.destination_count > len(lead["addresses"] or "1"):
            where = f"{incident.destination_count:,} hosts, among them {where}"
    if (
        lead["dst_port"] not in (None, 53, 80, 443)
        and shape in (ScanShape.NONE, ScanShape.HOSTS)
        and not lead["proxied"]
    ):
        where += f" on {clauses.port(lead)}"
    detail = kind.detail(lead) if kind.detail else None
    if as_target:
        source = "a crowd of hosts" if shape == ScanShape.CROWD else lead["src_ip"]
        port = f" on {clauses.port(lead)}" * (shape == ScanShape.NONE)
        return f"was the target of {source}, which {kind.deed.format('it')}{port}"
    return kind.deed.format(where) + (f" ({detail})" if detail else "")


def reason(axis: Axis, lead: Row, neighbor: Row, share: float) -> Reason:
    """Set a conversation's value on one axis beside a neighbour's."""
    logged, usual = axis.as_logged(lead), neighbor.get(axis.name)
    beside = "none to compare with" if usual is None else axis.neighbor_clause(neighbor)
    return Reason(
        feature=axis.name,
        label=axis.label,
        value=float(logged[axis.name]),
        neighbor_value=float(usual or 0),
        unit=axis.unit,
        value_text=axis.clause(lead) if axis.name == "regularity" else axis.amount(logged),
        neighbor_text="none" if usual is None else axis.amount(neighbor),
        text=f"{axis.clause(lead)} (neighbours: {beside})",
        share=round(share, 3),
    )


def _defining_axis(lead: Row) -> str | None:
    if lead["kind"] != "flood":
        return KINDS[lead["kind"]].defining_axis
    is_few = lead["flow_count"] < tuning.MIN_FLOOD_HOURLY_FLOWS and lead["fan"] == ScanShape.NONE
    return "crowd" if lead["fan"] == ScanShape.CROWD else "upload" if is_few else None


def _is_needless(name: str, lead: Row, facts: dict[str, str]) -> bool:
    """Tell whether another fact, or the incident's kind, already says as much."""
    if name in ("port_users", "odd_port") and lead["fan"] in (ScanShape.PORTS, ScanShape.SCATTER):
        return True
    if name == "clients" and lead["fan"] == ScanShape.DOMAINS:
        return True
    if name == "port_users":
        return "odd_port" in facts
    if name == "obscurity":
        return bool(
            facts.keys() & {"bare_address", "never_looked_up", "failed_domains", "throwaway_domain"}
        )
    if name in ("download", "hourly_flows") and facts.keys() & {"local_download", "name_bytes"}:
        return True
    if name == "regularity":
        return lead["kind"] in ("flood", "password-guessing")
    if name == "visits":
        return "regularity" in facts
    return name == "new" and lead["new"] == 1 and "clients" in facts


def _remarks(lead: Row, totals: Row, users: tuple[str, ...]) -> Iterator[str]:
    if lead["sequel"]:
        yield f"One that resolved was {lead['sequel']}."
    if lead["proxied"]:
        yield f"It went through the proxy {lead['dst_ip']}."
    if others := [user for user in users if user != lead["src_ip"]]:
        yield f"It is also used by {', '.join(others)}."
    parts = [(lead["dst_name"] or lead["dst_ip"], totals["destinations"], "hosts")]
    if lead["fan"] == ScanShape.NONE:
        parts.append((lead["src_ip"], totals["source_count"], "sources"))
        parts.append((clauses.port(lead), totals["dst_ports"], "ports"))
    if lead["fan"] in (ScanShape.NONE, ScanShape.PORTS) and lead["kind"] != "probing":
        for name, count, noun in [part for part in parts if part[1] > 1][:1]:
            yield f"The figures are for {name}, one of {count:,} {noun}."
    if lead["familiar"]:
        yield "The baseline has it too, which lowers its score."
    if lead["remark"]:
        yield lead["remark"]
