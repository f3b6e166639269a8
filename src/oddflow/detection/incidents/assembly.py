"""Putting an incident together from its lead, its reasons and its flows."""

from collections import Counter
from collections.abc import Iterator, Set

import polars as pl

from oddflow.detection.incidents.evidence import Evidence
from oddflow.detection.incidents.host_names import HostNames
from oddflow.detection.incidents.reasons import Pair, explain
from oddflow.detection.incidents.wording import sentence
from oddflow.detection.results import Direction, Incident
from oddflow.detection.scores.reference import Comparison
from oddflow.detection.scores.threshold import severity_of
from oddflow.detection.space.axes import axis_names
from oddflow.detection.space.axis import Row
from oddflow.detection.space.kinds import KINDS, stage_of
from oddflow.detection.traffic.activities import ScanShape
from oddflow.kernels.arrays import Array
from oddflow.units import moment

DIRECTIONS: dict[tuple[bool, bool], Direction] = {
    (True, True): "internal",
    (True, False): "outbound",
    (False, True): "inbound",
    (False, False): "external",
}


def assemble(
    leads: pl.DataFrame,
    comparisons: list[tuple[Comparison, Array]],
    flagged: Set[Pair],
    evidence: Evidence,
    threshold: float,
    host_names: HostNames,
) -> Iterator[Incident]:
    """Make an incident of each lead."""
    rows = [_with_own_counts(*pair) for pair in zip(leads.to_dicts(), evidence.totals, strict=True)]
    for rank, (reasons, neighbors) in enumerate(explain(rows, comparisons, flagged)):
        lead, totals, flows = rows[rank], evidence.totals[rank], evidence.samples[rank]
        services = Counter(flow.service for flow in flows if flow.service)
        has_one_port, has_one_source = totals["dst_ports"] == 1, totals["source_count"] == 1
        has_one_address = totals["addresses"] == 1 and not totals["roaming"]
        users = tuple(evidence.users.get(lead["site"], ()))
        yield Incident(
            id=lead["id"],
            score=lead["score"],
            severity=severity_of(lead["score"], threshold),
            kind=lead["kind"],
            technique=KINDS[lead["kind"]].technique,
            stage=stage_of(lead),
            reason=sentence(lead, totals, reasons, users),
            reasons=reasons,
            neighbors=neighbors,
            start=moment(totals["first"]),
            end=moment(totals["last"]),
            direction=DIRECTIONS[lead["inside"], lead["inward"]],
            src_ip=lead["src_ip"] if has_one_source else None,
            src_name=host_names.at(lead["src_ip"], totals["first"]) if has_one_source else None,
            dst_ip=lead["dst_ip"] if has_one_address else None,
            dst_name=_one_name(lead, totals)
            or (
                host_names.at(lead["dst_ip"], totals["first"])
                if has_one_address and lead["inward"]
                else None
            ),
            dst_port=lead["dst_port"] if has_one_port else None,
            protocol=lead["protocol"] if totals["protocols"] == 1 else None,
            service=services.most_common(1)[0][0] if services and has_one_port else None,
            source_count=totals["source_count"],
            destination_count=max(
                totals["destinations"] * (not has_one_address or not lead["is_lookup"]),
                len(lead["addresses"] or "1"),
            ),
            port_count=totals["dst_ports"],
            conversation_count=totals["conversation_count"],
            flow_count=totals["flow_count"],
            src_bytes=totals["src_bytes"] if any(f.src_bytes is not None for f in flows) else None,
            dst_bytes=totals["dst_bytes"] if any(f.dst_bytes is not None for f in flows) else None,
            flows=flows,
            timeline=evidence.timelines[rank],
            behavior={name: float(lead[name]) for name in axis_names("behavior")},
            peaks=lead["peaks"],
            users=users,
            addresses=tuple(totals["dst_ips"]),
            hidden_by=lead["hidden_by"],
        )


def _with_own_counts(lead: Row, totals: Row) -> Row:
    """State what the lead's activity has, after a crowd or a rule has taken any part of it."""
    own = {"first": max(lead["first"], min(totals["first"], lead["last"]))}
    if (
        lead["fan"] in (ScanShape.PORTS, ScanShape.HOSTS, ScanShape.SCATTER)
        and lead["kind"] != "probing"
    ):
        width = "ports" if lead["fan"] == ScanShape.PORTS else "hosts"
        own |= {width: totals[f"own_{width}"], "failures": totals["own_failures"]}
    if lead["fan"] == ScanShape.CROWD:
        own["crowd"] = totals["flow_count"]
    return lead | own


def _one_name(lead: Row, totals: Row) -> str | None:
    name: str | None = lead["dst_name"] if totals["names"] == 1 else None
    return name or (lead["domain"] if totals["domains"] == 1 else None)
