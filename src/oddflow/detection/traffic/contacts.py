"""Contacts: a source's flows and look-ups in one table, each with the name that it was for.

A handshake or a request whose connection was not logged stands in for its flow. A look-up is a
contact with its domain, unless a flow to that name follows from it.
"""

from dataclasses import dataclass

import polars as pl

from oddflow.detection import tuning
from oddflow.detection.traffic import lookups, signs
from oddflow.detection.traffic.columns import KEYS
from oddflow.kernels.groups import Groups, Lookup, is_among, key_of, per_key
from oddflow.net.addresses import Network, is_local
from oddflow.net.domains import (
    Popularity,
    is_dynamic_dns,
    popularity,
    registered_domains,
    surprisal,
)
from oddflow.readers.records import FILE, HANDSHAKE, LOOKUP, REQUEST, Records
from oddflow.readers.schema import SENSED_SCHEMA, START_US
from oddflow.readers.stitch.names import name_flows, with_carriers, with_certificates

_CONNECTION = ["start", "flow_id", "src_ip", "src_port", "dst_ip", "dst_port", "protocol"]
_ROW, _NAME, _DOMAIN = pl.col("row"), pl.col("dst_name"), pl.col("domain")
_KEYS = {"source": KEYS["source"], "address": KEYS["address"], "name": key_of("dst_name")}
_RELAY = ["domain", "proxied", "address"]


@dataclass(frozen=True)
class Contacts:
    """Flows with the columns that names add, and what else those records showed.

    The logged flows come first, in their order. `source`, `address` and `name` are keys.
    """

    table: pl.DataFrame
    requests: pl.DataFrame | None = None  # row, start: each request, by the contact that it was in
    relays: tuple[pl.DataFrame, ...] = ()  # address, site, proxied: what each relay was asked for


def contacts_of(
    flows: pl.DataFrame, records: Records, certificates: pl.DataFrame, networks: tuple[Network, ...]
) -> Contacts:
    """Join some sources' flows and other records."""
    flows = flows.select(SENSED_SCHEMA.names())
    handshakes = with_carriers(with_certificates(records[HANDSHAKE], certificates), flows)
    flows, handshakes = _with_unlogged(flows, handshakes, "ssl")
    requests = _one_host_each(with_carriers(records[REQUEST], flows))
    flows, requests = _with_unlogged(flows, requests, "http")
    flows = flows.with_columns(name_flows(flows, records[LOOKUP], handshakes, requests))

    answered = lookups.with_keys(records[LOOKUP])
    flows = flows.with_columns(**_KEYS, is_lookup=False)
    flows = flows.with_columns(explained=lookups.carries_lookups(flows, answered))
    asked = lookups.as_contacts(answered)
    flows, asked = _with_domains(flows, asked, networks)
    relays = _relays(asked[_RELAY]), _relays(flows[_RELAY].filter("proxied"))
    flows = signs.with_signs(flows, records[FILE], answered, handshakes, requests)
    asked = lookups.with_name_bytes(lookups.without_needless(asked, flows))
    table = pl.concat([flows, asked], how="diagonal_relaxed")
    return Contacts(_with_targets(table), requests.select("row", START_US), relays)


def _relays(asked: pl.DataFrame) -> pl.DataFrame:
    relays = asked.drop_nulls("domain").select("proxied", "address", site=key_of("domain"))
    return relays[Groups(relays.hash_rows()).first_row]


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


def _with_domains(
    flows: pl.DataFrame, asked: pl.DataFrame, networks: tuple[Network, ...]
) -> list[pl.DataFrame]:
    """Add `domain`, `popularity` and `throwaway`. A local server goes by its address."""
    both = pl.concat([flows["name", "dst_name"], asked["name", "dst_name"]])
    names = both[Groups(both["name"]).first_row].drop_nulls()
    names = names.with_columns(domain=registered_domains(names["dst_name"]))
    domains = names.select(_DOMAIN.unique().drop_nulls())
    domains = domains.with_columns(popularity(domains["domain"]))
    unlisted = domains.filter(popularity=Popularity.UNLISTED)["domain"]
    is_generated = surprisal(unlisted) >= tuning.MIN_GENERATED_BITS
    is_throwaway = _DOMAIN.is_in(unlisted.filter(is_generated | is_dynamic_dns(unlisted)).implode())
    names = names.join(domains.with_columns(throwaway=is_throwaway), "domain", "left")
    facts = Lookup(names, "name", domain=None, popularity=None, throwaway=None)
    marked = flows["source"].filter(flows["src_local"])
    local = is_local(pl.first(), networks)

    def with_facts(table: pl.DataFrame) -> pl.DataFrame:
        table = table.with_columns(
            *facts[table["name"]], pl.col("src_local") | is_among(table["source"], marked)
        )
        src_local, dst_local = (
            per_key(table[f"{end}_ip"], table[key], local).to_series()
            | table[f"{end}_local"].fill_null(False)
            for end, key in (("src", "source"), ("dst", "address"))
        )
        is_remote = (table["proxied"] | table["is_lookup"]) & src_local | ~dst_local
        return table.with_columns(
            pl.when(is_remote).then(_DOMAIN),
            pl.when(is_remote).then("popularity").fill_null(Popularity.UNLISTED),
        )

    return [with_facts(flows), with_facts(asked)]


def _with_targets(table: pl.DataFrame) -> pl.DataFrame:
    """Add `target`: the text that tells one named destination from another.

    All names of a little-known domain are one target, so that changing names hides no beacon. A
    popular domain has many unrelated services, so there each name is a target. A popular name at
    an address that DNS never gave may be forged, and is kept apart from the real one.
    """
    is_top = pl.col("popularity") == Popularity.TOP
    may_be_forged = is_top & pl.col("unresolved").fill_null(False)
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
