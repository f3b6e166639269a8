"""Narrowing records down by host, name, port and time, or to those of one incident."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

import polars as pl

from oddflow.detection.results import Incident
from oddflow.net.addresses import is_local
from oddflow.pivots.subjects import Subject
from oddflow.readers.records import FLOW, LOOKUP, NAME_COLUMNS, RecordSource, RecordType
from oddflow.readers.schema import END_US
from oddflow.readers.stitch.keys import hash_of
from oddflow.readers.stitch.names import with_carriers

LOOKUP_KINDS = ("dns-tunnel", "dga")  # Their evidence is look-ups.
MOST_DESTINATIONS = 20

ENDS = hash_of("src_ip", "src_port", "dst_ip", "dst_port")

_CONNECTION = "start", "flow_id", "src_ip", "src_port", "dst_ip", "dst_port"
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
            flows = flows.filter(is_any(self.hosts, "src_ip") | is_any(self.hosts, "dst_ip"))
        if self.ports:
            has_port = pl.any_horizontal(pl.col("src_port", "dst_port").is_in(self.ports))
            flows = flows.filter(has_port, pl.col("protocol").ne_missing("icmp"))
        if self.since:
            flows = flows.filter(pl.lit(self.since).dt.epoch("us") <= END_US)
        if self.until:
            flows = flows.filter(_START.dt.epoch("us") < pl.lit(self.until).dt.epoch("us"))
        if self.names:
            asked = [
                source(type_).filter(is_any(self.names, column)).select(_CONNECTION)
                for type_, column in NAME_COLUMNS.items()
                if type_ != FLOW
            ]
            carries = _carries(source(FLOW), pl.concat(asked))
            flows = flows.filter(is_any(self.names, "dst_name") | carries)
        return flows


def remote_name(incident: Incident) -> str | None:
    """Give the destination's name in DNS. That of a local host may come from DHCP instead."""
    return None if incident.direction in ("internal", "inbound") else incident.dst_name


def destinations_of(incident: Incident) -> list[str]:
    """Name each of an incident's destinations, unless it went all over, as a sweep does."""
    if incident.kind == "dga":  # Its address is the resolver's.
        return []
    if one := remote_name(incident) or incident.dst_ip:
        return [one]
    if incident.destination_count > MOST_DESTINATIONS:
        return []
    is_remote = incident.direction not in ("internal", "inbound")
    names = {flow.dst_name for flow in incident.flows if flow.dst_name and is_remote}
    named = {flow.dst_ip for flow in incident.flows if flow.dst_name in names}
    addresses = {*incident.addresses, *(flow.dst_ip for flow in incident.flows)} - named
    return sorted({*names, *addresses})


def incident_records(source: RecordSource, incident: Incident, type_: RecordType) -> pl.LazyFrame:
    """Give the flows, look-ups, requests or other records that are behind an incident.

    They are those between its ends, in its time. Where it has more ends than it lists, as a large
    sweep does, any end on the same side of the network counts.
    """
    lead = _LOOKUP_LEAD * (type_ == LOOKUP)
    sources = {flow.src_ip for flow in incident.flows}
    records = source(type_).filter(
        _START.is_between(incident.start - lead, incident.end + timedelta(seconds=1)),
        _among("src_ip", sources, is_whole=len(sources) >= incident.source_count),
    )
    one_name = remote_name(incident)
    names = {one_name} if one_name else {flow.dst_name for flow in incident.flows}
    named = [Subject(name, "domain") for name in filter(None, names)]
    if type_ == LOOKUP:
        if incident.kind == "dga":
            return records.filter(pl.col("rcode").ne_missing("NOERROR") | is_any(named, "query"))
        return records.filter(is_any(named, "query") if named else _to_its_ends(incident))
    if incident.kind in LOOKUP_KINDS:
        return records.filter(_carries(records, incident_records(source, incident, LOOKUP)))
    if not one_name:
        return records.filter(_to_its_ends(incident))
    # A proxy or a CDN also carries other names, and a name may be at more addresses than are known.
    name = pl.col(NAME_COLUMNS[type_]) if type_ in NAME_COLUMNS else pl.lit(None, pl.String)
    at_address = pl.col("dst_ip").is_in([flow.dst_ip for flow in incident.flows])
    return records.filter(named[0].is_in(name).fill_null(at_address), _on_its_port(incident))


def _to_its_ends(incident: Incident) -> pl.Expr:
    addresses = {*incident.addresses, *(flow.dst_ip for flow in incident.flows)}
    is_whole = len(addresses) >= incident.destination_count
    return _among("dst_ip", addresses, is_whole=is_whole) & _on_its_port(incident)


def _on_its_port(incident: Incident) -> pl.Expr:
    protocol = pl.col("protocol") == incident.protocol if incident.protocol else pl.lit(True)
    # Behind a proxy, the incident has the port that was asked for, and its flows the proxy's.
    ports = {incident.dst_port, *(flow.dst_port for flow in incident.flows)} - {None}
    port = pl.lit(True) if incident.dst_port is None else pl.col("dst_port").is_in(list(ports))
    return protocol.fill_null(True) & port.fill_null(True)


def _among(end: str, known: set[str], *, is_whole: bool) -> pl.Expr:
    if is_whole:
        return pl.col(end).is_in(list(known))
    sides = pl.select(is_local(pl.lit(pl.Series(list(known), dtype=pl.String)), ())).to_series()
    return is_local(pl.col(end), ()).is_in(sides.unique().implode())


def is_any(subjects: Iterable[Subject], column: str | pl.Expr) -> pl.Expr:
    return pl.any_horizontal(False, *(subject.is_in(column) for subject in subjects))


def carriers_of(records: pl.DataFrame, flows: pl.LazyFrame) -> pl.DataFrame:
    """Give the flow that carried each record, or a row of nulls.

    Its ID may be another, as when one sensor logged the record and a second saw the flow better.
    """
    ids, ends = records["flow_id"].drop_nulls(), records.select(ENDS).to_series()
    is_near = pl.col("flow_id").is_in(ids.implode()) | ENDS.is_in(ends.implode())
    near = flows.filter(is_near).select(*_CONNECTION, "dst_name").collect()
    return near.select(pl.all().gather(with_carriers(records, near)["row"]))


def _carries(flows: pl.LazyFrame, records: pl.LazyFrame) -> pl.Expr:
    key = hash_of(*_CONNECTION)
    carriers = carriers_of(records.select(_CONNECTION).collect(), flows)
    return key.is_in(carriers.select(key).to_series().implode())
