"""Contacts: a source's flows and look-ups in one table, each with the name that it was for.

A handshake or a request whose connection was not logged stands in for its flow. A look-up is a
contact with its domain, unless a flow to that name follows from it.
"""

from dataclasses import dataclass

import polars as pl

from oddflow.detection import tuning
from oddflow.detection.traffic import lookups, signs
from oddflow.net.addresses import Network, is_local
from oddflow.net.domains import (
    Popularity,
    is_dynamic_dns,
    popularity,
    registered_domains,
    surprisal,
)
from oddflow.readers.records import HANDSHAKE, LOOKUP, REQUEST, Records
from oddflow.readers.schema import SENSED_SCHEMA, START_US
from oddflow.readers.stitch.names import name_flows, with_carriers, with_certificates

_CONNECTION = ["start", "flow_id", "src_ip", "src_port", "dst_ip", "dst_port", "protocol"]
_ROW, _NAME, _DOMAIN = pl.col("row"), pl.col("dst_name"), pl.col("domain")


@dataclass(frozen=True)
class Contacts:
    """Flows with the columns that names add, and what else those records showed."""

    table: pl.DataFrame
    requests: pl.DataFrame | None = None  # row, start: each request, by the contact that it was in
    relays: pl.DataFrame | None = None  # domain, proxied, relay: what each relay was asked for


def contacts_of(
    flows: pl.DataFrame, records: Records, certificates: pl.DataFrame, networks: tuple[Network, ...]
) -> Contacts:
    """Join some sources' flows and other records."""
    flows = flows.select(*SENSED_SCHEMA, is_logged=pl.lit(True))
    local_sources = flows.filter("src_local")["src_ip"].unique().implode()
    handshakes = with_carriers(with_certificates(records[HANDSHAKE], certificates), flows)
    flows, handshakes = _with_unlogged(flows, handshakes, "ssl")
    requests = _one_host_each(with_carriers(records[REQUEST], flows))
    flows, requests = _with_unlogged(flows, requests, "http")
    flows = flows.with_columns(name_flows(flows, records[LOOKUP], handshakes, requests))

    asked = lookups.as_contacts(records[LOOKUP])
    flows = flows.with_columns(explained=lookups.carries_lookups(flows, records[LOOKUP]))
    table = pl.concat([flows, asked], how="diagonal_relaxed").with_columns(
        pl.col("is_lookup", "proxied").fill_null(False),
        pl.col("src_local") | pl.col("src_ip").is_in(local_sources),
    )
    table = _with_domains(table, networks)
    relays = table.filter(_DOMAIN.is_not_null(), pl.col("proxied") | pl.col("is_lookup")).select(
        "domain", "proxied", relay="dst_ip"
    )
    table = signs.with_signs(table, records, handshakes, requests)
    table = lookups.with_name_bytes(lookups.without_needless(table))
    return Contacts(_with_targets(table), requests.select("row", START_US), relays.unique())


def _one_host_each(requests: pl.DataFrame) -> pl.DataFrame:
    """A connection to a proxy may carry requests for many hosts. Its flow stands for the first."""
    if not requests["proxied"].any():
        return requests
    first = pl.col("host").sort_by("start", "host").first().over("row")
    is_other = (pl.col("proxied") & (pl.col("host") != first)).fill_null(False)
    return requests.with_columns(pl.when(~is_other).then(_ROW))


def _with_unlogged(
    flows: pl.DataFrame, records: pl.DataFrame, service: str
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Add a flow for each connection that only these records show, and give them its row."""
    lost = records.with_row_index().filter(_ROW.is_null(), pl.col("dst_ip").is_not_null())
    if len(lost):
        same = [*_CONNECTION[1:-1], *(["host"] if "host" in lost else [])]
        lost = lost.sort("start").with_columns(key=pl.struct(same).hash())
        firsts = lost.unique("key", keep="first").with_row_index("new", len(flows))
        found = lost.select("index", "key").join(firsts.select("key", "new"), "key")
        records = records.with_columns(records["row"].clone().scatter(found["index"], found["new"]))
        added = firsts.select(_CONNECTION).with_columns(
            pl.col("protocol").fill_null("tcp"), service=pl.lit(service)
        )
        flows = pl.concat([flows, added], how="diagonal_relaxed")
    return flows, records.drop_nulls("row")


def _with_domains(table: pl.DataFrame, networks: tuple[Network, ...]) -> pl.DataFrame:
    """Add `domain`, `popularity` and `throwaway`. A local server goes by its address."""
    names = table.select(_NAME.unique().drop_nulls())
    names = names.with_columns(domain=registered_domains(names["dst_name"]))
    domains = names.select(_DOMAIN.unique().drop_nulls())
    domains = domains.with_columns(popularity(domains["domain"]))
    unlisted = domains.filter(popularity=Popularity.UNLISTED)["domain"]
    is_generated = surprisal(unlisted) >= tuning.MIN_GENERATED_BITS
    is_throwaway = _DOMAIN.is_in(unlisted.filter(is_generated | is_dynamic_dns(unlisted)).implode())
    names = names.join(domains.with_columns(throwaway=is_throwaway), "domain", "left")
    ends = pl.concat([table["src_ip"].unique(), table["dst_ip"].unique()]).to_frame("ip")
    local = ends.filter(is_local(pl.col("ip"), networks))["ip"].implode()
    src_local, dst_local = (
        pl.col(f"{end}_ip").is_in(local) | pl.col(f"{end}_local").fill_null(False)
        for end in ("src", "dst")
    )
    is_relayed = (pl.col("proxied") | pl.col("is_lookup")) & (src_local | ~dst_local)
    is_remote = is_relayed | ~dst_local
    return table.join(names, "dst_name", "left", maintain_order="left").with_columns(
        pl.when(is_remote).then(_DOMAIN),
        pl.when(is_remote).then("popularity").fill_null(Popularity.UNLISTED),
    )


def _with_targets(table: pl.DataFrame) -> pl.DataFrame:
    """Add `target`: the text that tells one named destination from another.

    All names of a little-known domain are one target, so that changing names hides no beacon. A
    popular domain has many unrelated services, so there each name is a target. A popular name at
    an address that DNS never gave may be forged, and is kept apart from the real one.
    """
    is_top = pl.col("popularity") == Popularity.TOP
    may_be_forged = is_top & pl.col("unresolved")
    target = (
        pl.when("is_lookup")
        .then("look-ups of " + pl.coalesce(_DOMAIN, "dst_ip"))
        .when(may_be_forged)
        .then("unresolved " + _NAME)
        .when(is_top)
        .then(_NAME)
        .otherwise(_DOMAIN)
    )
    return table.with_columns(pl.col("popularity") - may_be_forged.cast(pl.UInt8), target=target)
