"""Narrowing records down by host, name, port and time, or to those of one incident."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

import polars as pl

from oddflow.detection.results import Incident
from oddflow.net.addresses import is_local
from oddflow.pivots.subjects import Subject
from oddflow.readers.records import FLOW, HANDSHAKE, LOOKUP, REQUEST, RecordSource, RecordType
from oddflow.readers.schema import END_US

# The column that says which name a record is about.
NAME_COLUMNS = {FLOW: "dst_name", LOOKUP: "query", HANDSHAKE: "server_name", REQUEST: "host"}

_START = pl.col("start")
_LOOKUP_LEAD = timedelta(minutes=5)  # A look-up comes before the connection that it is for.


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Conditions on flows that must all hold, each met by any one of its values."""

    hosts: tuple[Subject, ...] = ()  # At either end.
    names: tuple[Subject, ...] = ()
    ports: tuple[int, ...] = ()  # At either end.
    since: datetime | None = None  # A flow that was still open then is included.
    until: datetime | None = None  # A flow that starts then is not.

    def flows(self, source: RecordSource) -> pl.LazyFrame:
        """Give the flows that are selected. Those of a name include the ones that looked it up."""
        flows = source(FLOW)
        if self.hosts:
            flows = flows.filter(_any(self.hosts, "src_ip") | _any(self.hosts, "dst_ip"))
        if self.ports:
            has_port = pl.any_horizontal(pl.col("src_port", "dst_port").is_in(self.ports))
            flows = flows.filter(has_port, pl.col("protocol").ne_missing("icmp"))
        if self.since:
            flows = flows.filter(pl.lit(self.since).dt.epoch("us") <= END_US)
        if self.until:
            flows = flows.filter(_START.dt.epoch("us") < pl.lit(self.until).dt.epoch("us"))
        if self.names:
            asked = [
                source(type_).filter(_any(self.names, column)).select("flow_id")
                for type_, column in NAME_COLUMNS.items()
                if type_ != FLOW
            ]
            flows = flows.filter(_any(self.names, "dst_name") | _carries(pl.concat(asked)))
        return flows


def incident_records(source: RecordSource, incident: Incident, type_: RecordType) -> pl.LazyFrame:
    """Give the flows, look-ups, requests or other records that are behind an incident.

    They are those between its ends, in its time. Where it has more ends than its samples show, as
    a sweep does, any end on the same side of the network counts.
    """
    lead = _LOOKUP_LEAD * (type_ == LOOKUP)
    records = source(type_).filter(
        _START.is_between(incident.start - lead, incident.end + timedelta(seconds=1)),
        _among(incident, "src_ip", incident.source_count),
    )
    names = {flow.dst_name for flow in incident.flows} - {None}
    named = [
        Subject(name, "domain") for name in filter(None, {incident.dst_name} - {None} or names)
    ]
    about_lookups = incident.kind in ("dns-tunnel", "dga")
    if type_ == LOOKUP:
        if incident.kind == "dga":
            return records.filter(pl.col("rcode").ne_missing("NOERROR") | _any(named, "query"))
        return records.filter(_any(named, "query") if named else _to_its_ends(incident))
    if about_lookups:
        return records.filter(_carries(incident_records(source, incident, LOOKUP)))
    records = records.filter(_to_its_ends(incident))
    if incident.dst_name and type_ in NAME_COLUMNS:  # A proxy or a CDN also carries other names.
        name = NAME_COLUMNS[type_]
        return records.filter(_any(named, name) | pl.col(name).is_null())
    return records


def _to_its_ends(incident: Incident) -> pl.Expr:
    conditions = [_among(incident, "dst_ip", incident.destination_count)]
    if incident.protocol:
        conditions.append(pl.col("protocol").fill_null(incident.protocol) == incident.protocol)
    if incident.dst_port is not None:
        # Behind a proxy, the incident has the port that was asked for, and its flows the proxy's.
        ports = {incident.dst_port, *(flow.dst_port for flow in incident.flows)} - {None}
        conditions.append(pl.col("dst_port").is_in(list(ports)).fill_null(True))
    return pl.all_horizontal(conditions)


def _among(incident: Incident, end: str, count: int) -> pl.Expr:
    known = list({getattr(flow, end) for flow in incident.flows})
    is_known = pl.col(end).is_in(known)
    if len(known) >= count:
        return is_known
    sides = pl.select(is_local(pl.lit(pl.Series(known, dtype=pl.String)), ())).to_series()
    return is_local(pl.col(end), ()).is_in(sides.unique().implode())


def _any(subjects: Iterable[Subject], column: str) -> pl.Expr:
    return pl.any_horizontal(False, *(subject.is_in(column) for subject in subjects))


def _carries(records: pl.LazyFrame) -> pl.Expr:
    ids = records.select(pl.col("flow_id").drop_nulls().unique()).collect()["flow_id"]
    return pl.col("flow_id").is_in(ids.implode())
