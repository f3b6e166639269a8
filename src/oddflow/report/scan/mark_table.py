"""Marks, for people and for scripts."""

from collections.abc import Sequence

import polars as pl

from oddflow.report.scan import captions
from oddflow.triage.cases import Case, Mark
from oddflow.units import count_text


def describe_case(case: Case) -> str:
    """Say who did what to whom, as in "beacon from 10.0.0.1 to 203.0.113.9:443/tcp"."""
    if case.is_a_value:
        return f"any contact with {case.destinations[0]}"
    source = case.sources[0] if case.source_count == 1 else count_text(case.source_count, "host")
    many = count_text(case.destination_count, "host")
    target = case.destinations[0] if case.destination_count == 1 else many
    if case.port_count > 1:
        target += f", {count_text(case.port_count, 'port')}"
    elif case.destination_count == 1:
        target = captions.endpoint(target, next(iter(case.ports), None), case.protocol)
    elif case.ports and case.protocol != "icmp":
        target += f", port {case.ports[0]}"
    return f"{case.kind} from {source} to {target}"


def mark_frame(marks: Sequence[Mark], *, in_words: bool) -> pl.DataFrame:
    """Give one row a mark."""
    return pl.DataFrame(
        {
            "id": mark.case.id,
            "verdict": mark.verdict,
            "marked": f"{mark.time:%Y-%m-%d}" if in_words else f"{mark.time:%Y-%m-%dT%H:%M:%SZ}",
            "incident": describe_case(mark.case),
            "note": mark.note,
        }
        for mark in marks
    )
