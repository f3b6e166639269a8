"""An incident's facts in plain words."""

from collections.abc import Iterator

from oddflow.detection.results import Reason
from oddflow.detection.space import clauses
from oddflow.detection.space.axes import AXES
from oddflow.detection.space.axis import Axis, Row
from oddflow.detection.space.kinds import KINDS
from oddflow.detection.traffic.activities import ScanShape
from oddflow.units import count_text

MOST_CLAUSES = 3


def sentence(lead: Row, totals: Row, reasons: tuple[Reason, ...]) -> str:
    """Say in two or three facts what sets an incident apart, and then what a reader should add."""
    texts = {reason.feature: reason.text for reason in reasons}
    if first := "crowd" if lead["fan"] == ScanShape.CROWD else KINDS[lead["kind"]].defining_axis:
        texts = {first: AXES[first].clause(lead), **texts}
    names = [name for name in texts if not _is_needless(name, lead, texts)] or list(texts)
    # What it did reads best before where it did it.
    told = sorted(names[:MOST_CLAUSES], key=lambda name: AXES[name].role != "behavior")
    said = [texts[name] for name in told] or ["nothing sets it apart"]
    facts = "; ".join(said)
    if lead["kind"] == "probing":
        facts = (
            f"{count_text(totals['source_count'], 'remote host')} probed "
            f"{count_text(totals['port_count'], 'port')} and got nowhere, as the Internet does all "
            f"day. The most unusual was {lead['src_ip']}: {said[0]}"
        )
    return " ".join([f"{facts[0].upper()}{facts[1:]}.", *_remarks(lead, totals)])


def reason(axis: Axis, lead: Row, neighbor: Row, share: float) -> Reason:
    """Set a conversation's value on one axis beside a neighbour's."""
    logged = axis.as_logged(lead)
    return Reason(
        feature=axis.name,
        label=axis.label,
        value=float(logged[axis.name]),
        neighbor_value=float(neighbor[axis.name]),
        unit=axis.unit,
        value_text=axis.clause(lead) if axis.name == "regularity" else axis.amount(logged),
        neighbor_text=axis.amount(neighbor),
        text=f"{axis.clause(lead)} (neighbours: {axis.neighbor_clause(neighbor)})",
        share=round(share, 3),
    )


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
        parts.append((clauses.port(lead), totals["port_count"], "ports"))
    if lead["fan"] in (ScanShape.NONE, ScanShape.PORTS) and lead["kind"] != "probing":
        for name, count, noun in [part for part in parts if part[1] > 1][:1]:
            yield f"The figures are for {name}, one of {count:,} {noun}."
    if lead["familiar"]:
        yield "The baseline has it too, which lowers its score."
    if lead["remark"]:
        yield lead["remark"]
