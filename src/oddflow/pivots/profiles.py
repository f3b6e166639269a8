"""All that the records know about an address, a domain or an incident."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl

from oddflow.detection.results import Incident
from oddflow.net.addresses import GROUP
from oddflow.net.domains import Popularity, is_shared_host, popularity, registered_domains
from oddflow.pivots import sections
from oddflow.pivots.owners import Owners
from oddflow.pivots.selection import (
    ENDS,
    carriers_of,
    destinations_of,
    incident_records,
    is_any,
    remote_name,
)
from oddflow.pivots.subjects import Subject
from oddflow.readers.records import (
    ALERT,
    CERTIFICATE,
    FILE,
    FLOW,
    HANDSHAKE,
    LEASE,
    LOGIN,
    LOOKUP,
    NAME_COLUMNS,
    REQUEST,
    RecordSource,
    RecordType,
)
from oddflow.triage.cases import Case
from oddflow.triage.indicators.confirmed import servers_of

N_ROWS, MOST_SERVERS = 10, 50

TITLES = {
    "destinations": "Where its incidents went",
    "leases": "Host names, from DHCP",
    "names": "Names and addresses",
    "clients": "Who connected to it",
    "askers": "Who looked it up",
    "servers": "What it connected to",
    "lookups": "What it looked up",
    "requests": "Web requests",
    "user_agents": "User agents",
    "fingerprints": "TLS client fingerprints",
    "certificates": "Certificates",
    "files": "Files",
    "logins": "Logins",
    "alerts": "The sensor's alerts",
}
_COUNTS = {"servers": "flows", "lookups": "lookups", "requests": "requests"}
_OWNED_COLUMNS = ("address", "addresses", "server")


@dataclass(frozen=True)
class Section:
    """A small table, in order of `first`.

    Times are datetimes, and `sent`, `received` and `size` are bytes. A list holds `sections.FEW`
    values, or one more if there are others.
    """

    key: str  # Of TITLES.
    rows: tuple[Mapping[str, Any], ...]
    total: int  # How many rows there are in all.
    chosen: str  # Which were kept, if not all, such as "earliest".
    first: datetime
    last: datetime

    @property
    def title(self) -> str:
        return TITLES[self.key]


@dataclass(frozen=True)
class Profile:
    """What is known of a subject. Sections that would be empty are left out."""

    subject: Subject
    owner: str | None
    first: datetime | None
    last: datetime | None
    sections: tuple[Section, ...]


def profile(
    source: RecordSource, subject: Subject, *, n_rows: int = N_ROWS, owners: Owners | None = None
) -> Profile:
    """Look an address, a network or a domain up in every type of record."""
    is_server = subject.is_in("dst_name") if subject.is_domain else _serves(subject)
    is_own = is_server if subject.is_domain else is_server | subject.is_in("src_ip")
    flows = sections.tally_flows(source(FLOW).filter(is_own))
    own = (
        _on_its_flows(source, subject, flows)
        if subject.is_domain
        else _with_an_end(source, subject)
    )
    tables = {"leases": sections.leases(source(LEASE).filter(subject.is_in("src_ip")))}
    tables |= _about_a_server(source, flows.filter(is_server), [subject])
    if not subject.is_domain:
        tables |= _about_a_client(source, flows, subject)
    tables |= _details(source, own)
    found = _collected(tables, n_rows, owners)
    return Profile(
        subject,
        owners.describe(subject.value) if owners else None,
        min((section.first for section in found), default=None),
        max((section.last for section in found), default=None),
        found,
    )


def incident_sections(
    source: RecordSource, incident: Incident, *, n_rows: int = N_ROWS, owners: Owners | None = None
) -> tuple[Section, ...]:
    """Tell who else has used an incident's servers, at any time, and what its own records hold."""

    def own(type_: RecordType) -> pl.LazyFrame:
        return incident_records(source, incident, type_)

    leases = source(LEASE).filter(pl.col("src_ip") == (incident.src_ip or ""))
    tables = {"leases": sections.leases(leases)}
    if servers := _servers_of(incident):
        reached = source(FLOW).filter(is_any(servers, "dst_name") | is_any(servers, "dst_ip"))
        tables |= _about_a_server(source, sections.tally_flows(reached), servers)
    if incident.destination_count > 1:
        tables["servers"] = sections.peers(sections.tally_flows(own(FLOW)), "dst_ip")
    if incident.kind == "dga":
        tables["lookups"] = sections.lookups(sections.tally_lookups(own(LOOKUP)), _DOMAIN)
    tables |= _details(source, own)
    if incident.alerts:
        del tables["alerts"]
    return _collected(tables, n_rows, owners)


def destination_sections(
    source: RecordSource, host: str, incidents: Iterable[Incident], owners: Owners | None = None
) -> tuple[Section, ...]:
    """Tell when a host first reached each destination of its incidents, and who else did."""
    texts = (text for each in incidents if each.src_ip == host for text in destinations_of(each))
    servers = list(filter(None, map(Subject.parse, dict.fromkeys(texts))))[:MOST_SERVERS]
    if not servers:
        return ()
    server = pl.coalesce(
        pl.when(each.is_in("dst_name") if each.is_domain else _serves(each)).then(
            pl.lit(each.value)
        )
        for each in sorted(servers, key=lambda each: (not each.is_domain, -len(each.value)))
    )
    flows = sections.tally_flows(source(FLOW).filter(server.is_not_null())).with_columns(
        server=server
    )
    return _collected({"destinations": sections.destinations(flows, host)}, MOST_SERVERS, owners)


def _servers_of(incident: Incident) -> list[Subject]:
    """Give the ends whose other users matter: its own servers, or else its one target."""
    name = remote_name(incident)
    if name and is_shared_host(pl.Series([name])).item():  # Its addresses serve other sites too.
        return [Subject(name, "domain")]
    servers = [] if incident.direction == "inbound" else list(servers_of(Case.of(incident)))
    return list(
        filter(None, map(Subject.parse, servers or filter(None, [name or incident.dst_ip])))
    )


def _serves(subject: Subject) -> pl.Expr:
    """Behind a proxy, the address that was asked for is the flow's name."""
    return subject.is_in("dst_ip") | (pl.col("dst_name") == subject.value)


def _with_an_end(source: RecordSource, subject: Subject) -> RecordSource:
    """Give a source of only the records that are from, to or about some addresses."""

    def own(type_: RecordType) -> pl.LazyFrame:
        columns = ["src_ip", "dst_ip", *([NAME_COLUMNS[type_]] if type_ in NAME_COLUMNS else [])]
        return source(type_).filter(pl.any_horizontal(map(subject.is_in, columns)))

    return own


def _on_its_flows(source: RecordSource, domain: Subject, tally: pl.LazyFrame) -> RecordSource:
    """Give a source of only the records that name a domain, or that its flows carried."""
    addresses = tally.select(pl.col("dst_ip").unique()).collect().to_series()
    is_there = pl.col("dst_ip").is_in(addresses.implode())
    flows = source(FLOW).filter(is_there)

    def own(type_: RecordType) -> pl.LazyFrame:
        is_named = domain.is_in(NAME_COLUMNS[type_]) if type_ in NAME_COLUMNS else pl.lit(False)
        named, others = source(type_).filter(is_named), source(type_).remove(is_named)
        others = others.filter(is_there | pl.col("src_port").is_null())
        if type_ == REQUEST or others.select(pl.len()).collect().item() == 0:
            return named
        ends = flows.filter(domain.is_in("dst_name")).select(ENDS).collect().to_series()
        near = others.filter(ENDS.is_in(ends.implode()) | pl.col("src_port").is_null()).collect()
        is_carried = carriers_of(near, flows).select(domain.is_in("dst_name")).to_series()
        return pl.concat([named, near.filter(is_carried).lazy()])

    return own


def _about_a_server(
    source: RecordSource, reached: pl.LazyFrame, servers: list[Subject]
) -> dict[str, pl.LazyFrame]:
    lookups = source(LOOKUP).select("start", "src_ip", "query", "query_type", "rcode", "answers")
    is_asked_for, is_answer = is_any(servers, "query"), is_any(servers, pl.element())
    if any(server.type == "range" for server in servers):
        # `is_within` calls Polars again, which inside `list.eval` can wait for ever for a thread.
        given = lookups.select(pl.col("answers").explode().unique()).collect()
        is_answer = pl.element().is_in(
            given.filter(is_any(servers, "answers"))["answers"].implode()
        )
    leads_there = pl.col("answers").list.eval(is_answer).list.any()
    is_announcement = pl.col("answers").list.contains(pl.col("src_ip"))  # Of a host by itself.
    asked = lookups.filter(is_asked_for | leads_there).collect().lazy()
    asked = asked.remove(is_any(servers, "src_ip"), is_announcement)
    answers = asked.explode("answers").rename({"answers": "answer"})
    askers = sections.tally_lookups(asked, "src_ip")
    return {
        "names": sections.names(reached, answers.filter(is_any(servers, "answer") | is_asked_for)),
        "clients": sections.peers(reached, "src_ip"),
        "askers": sections.lookups(askers, pl.col("src_ip").alias("address")),
    }


_DOMAIN = (
    pl.col("query")
    .map_batches(lambda names: registered_domains(names).fill_null(names), pl.String)
    .alias("domain")
)


def _about_a_client(
    source: RecordSource, flows: pl.LazyFrame, subject: Subject
) -> dict[str, pl.LazyFrame]:
    is_client = subject.is_in("src_ip")
    lookups = sections.tally_lookups(source(LOOKUP).filter(is_client)).drop_nulls("query")
    return {
        "servers": sections.peers(flows.filter(is_client), "dst_ip"),
        "lookups": sections.lookups(lookups, _DOMAIN),
    }


def _details(source: RecordSource, own: RecordSource) -> dict[str, pl.LazyFrame]:
    requests = sections.tally_requests(own(REQUEST))
    handshakes = sections.tally_handshakes(own(HANDSHAKE))
    return {
        "requests": sections.requests(requests),
        "user_agents": sections.user_agents(requests),
        "fingerprints": sections.fingerprints(handshakes),
        "certificates": sections.certificates(handshakes, source(CERTIFICATE)),
        "files": sections.files(own(FILE)),
        "logins": sections.logins(own(LOGIN)),
        "alerts": sections.alerts(own(ALERT)),
    }


def _collected(
    tables: dict[str, pl.LazyFrame], n_rows: int, owners: Owners | None
) -> tuple[Section, ...]:
    found = []
    for key, table in zip(tables, pl.collect_all(tables.values()), strict=True):
        if table.is_empty():
            continue
        plain = [name for name, dtype in table.schema.items() if dtype != pl.List]
        table = table.sort("first", *plain)
        order, chosen = _precedence(key, table)
        rows = table.with_row_index().sort(*order, "index").head(n_rows).sort("index").drop("index")
        shown = tuple(_with_owner(row, owners) for row in rows.iter_rows(named=True))
        span = table.select(pl.min("first"), pl.max("last")).row(0)
        found.append(Section(key, shown, len(table), chosen, *span))
    return tuple(found)


def _precedence(key: str, table: pl.DataFrame) -> tuple[list[pl.Expr], str]:
    """Say which rows to keep when there are too many."""
    if key in _COUNTS:
        names = table[:, 0]
        is_famous = popularity(registered_domains(names).fill_null(names)) == Popularity.TOP
        is_own = names.str.contains(rf"^[^.:]*$|\.(?:arpa|local|255)$|^(?:{GROUP})")
        busiest = -pl.col(_COUNTS[key]).cast(pl.Int64)
        return [pl.lit(is_famous | is_own), busiest], "busiest, with popular sites last"
    if key == "certificates":
        return [~pl.col("self_signed")], "self-signed, then the earliest"
    if key == "logins":
        return [pl.col("succeeded") == 0], "successful, then the earliest"
    if key == "alerts":
        return [pl.col("priority").fill_null(3)], "worst"
    return [], "earliest"


def _with_owner(row: dict[str, Any], owners: Owners | None) -> dict[str, Any]:
    cells = [row[name] for name in _OWNED_COLUMNS if row.get(name)]
    if not owners or not cells:
        return row
    return row | {"owner": owners.describe(cells[0][0] if isinstance(cells[0], list) else cells[0])}
