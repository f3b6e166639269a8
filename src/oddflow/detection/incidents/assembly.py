"""Putting an incident together from its lead, its reasons and its flows."""

from collections import Counter
from collections.abc import Iterator

import polars as pl

from oddflow.detection import tuning
from oddflow.detection.incidents.evidence import Evidence
from oddflow.detection.incidents.reasons import explain
from oddflow.detection.incidents.wording import sentence
from oddflow.detection.results import SEVERITIES, Direction, Incident, Severity
from oddflow.detection.scores.scorer import Comparison
from oddflow.detection.space.axes import axis_names
from oddflow.detection.space.kinds import KINDS
from oddflow.units import moment

DIRECTIONS: dict[tuple[bool, bool], Direction] = {
    (True, True): "internal",
    (True, False): "outbound",
    (False, True): "inbound",
    (False, False): "external",
}


def assemble(
    leads: pl.DataFrame,
    comparisons: list[tuple[Comparison, float]],
    flagged: pl.DataFrame,
    evidence: Evidence,
    threshold: float,
) -> Iterator[Incident]:
    """Make an incident of each lead."""
    explanations = explain(leads, comparisons, flagged)
    for rank, lead in enumerate(leads.iter_rows(named=True)):
        totals, flows = evidence.totals[rank], evidence.samples[rank]
        reasons, neighbors = next(explanations)
        services = Counter(flow.service for flow in flows if flow.service)
        has_one_port = totals["port_count"] == 1
        yield Incident(
            id=lead["id"],
            score=lead["score"],
            severity=_severity(lead["score"], threshold),
            kind=lead["kind"],
            technique=KINDS[lead["kind"]].technique,
            reason=sentence(lead, totals, reasons),
            reasons=reasons,
            neighbors=neighbors,
            start=moment(totals["first"]),
            end=moment(totals["last"]),
            direction=DIRECTIONS[lead["inside"], lead["inward"]],
            src_ip=lead["src_ip"] if totals["source_count"] == 1 else None,
            dst_ip=lead["dst_ip"] if totals["destination_count"] == 1 else None,
            dst_port=lead["dst_port"] if has_one_port else None,
            protocol=lead["protocol"] if totals["protocol_count"] == 1 else None,
            service=services.most_common(1)[0][0] if services and has_one_port else None,
            source_count=totals["source_count"],
            destination_count=totals["destination_count"],
            port_count=totals["port_count"],
            conversation_count=totals["conversation_count"],
            flow_count=totals["flow_count"],
            src_bytes=totals["src_bytes"] if any(f.src_bytes is not None for f in flows) else None,
            dst_bytes=totals["dst_bytes"] if any(f.dst_bytes is not None for f in flows) else None,
            flows=flows,
            timeline=evidence.timelines[rank],
            behavior={name: float(lead[name]) for name in axis_names("behavior")},
            peaks=lead["peaks"],
        )


def _severity(score: float, threshold: float) -> Severity:
    if score <= threshold:
        return "info"
    return next(
        (name for name in SEVERITIES[:1:-1] if score >= tuning.SEVERITY_SCORES[name]), "low"
    )
