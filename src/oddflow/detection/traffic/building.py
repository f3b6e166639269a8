"""From a partition's records to its conversations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from oddflow.detection import tuning
from oddflow.detection.results import Coverage
from oddflow.detection.traffic.activities import with_activities
from oddflow.detection.traffic.contacts import Contacts, contacts_of
from oddflow.detection.traffic.conversations import summarize
from oddflow.detection.traffic.partitions import Shard, split_oversized
from oddflow.detection.traffic.period import Period
from oddflow.detection.traffic.prevalence import Prevalence
from oddflow.engine.spill import SpillStore, TableRef, load, take
from oddflow.kernels.arrays import Array
from oddflow.kernels.groups import key_of
from oddflow.net.addresses import Network
from oddflow.net.services import IS_TCP
from oddflow.readers.records import FLOW, NAMING_TYPES, Records
from oddflow.readers.schema import FLOW_SCHEMA
from oddflow.readers.stitch.pipeline import merge_records
from oddflow.readers.stitch.side_records import distinct
from oddflow.units import moment


@dataclass(frozen=True)
class Partition:
    """The contacts of some sources, and their conversations."""

    stored: list[TableRef]  # The flows as they were read, and the contacts that differ from those.
    # For each contact: its start, bytes and `dst_name`, and its `conversation`'s and `stored` row.
    links: list[TableRef]
    spill: SpillStore
    side_records: Shard = field(default_factory=dict)
    # Stored one by one, so that a step writes only what it changes and reads only what it needs.
    columns: Mapping[str, TableRef] = field(default_factory=dict)

    def adding(self, table: pl.DataFrame) -> "Partition":
        stored = self.spill.put_all([column.to_frame() for column in table])
        return replace(
            self, columns={**self.columns, **dict(zip(table.columns, stored, strict=True))}
        )

    def conversations(self, *names: str) -> pl.DataFrame:
        """Give the named columns, or all."""
        return pl.DataFrame([load(self.columns[name])[name] for name in names or self.columns])

    def flows(self, rows: Array | None = None) -> pl.DataFrame:
        """Give all or some contacts as named flows, each with the row of its `conversation`."""
        names = ["stored", "dst_name", "conversation"]
        links = load(*self.links, columns=names) if rows is None else take(self.links, rows, names)
        flows = take(self.stored, links["stored"].to_numpy(), FLOW_SCHEMA.names())
        return flows.with_columns(links.drop("stored"))

    def records(self) -> Records:
        """Give the records that are not flows."""
        return distinct(
            Records({type_: load(*parts) for type_, parts in self.side_records.items()})
        )


@dataclass(frozen=True)
class Setting:
    """What every partition needs to know of the whole log."""

    networks: tuple[Network, ...]
    period: Period
    flow_period: Period  # Without flows, the same.
    certificates: pl.DataFrame


@dataclass(frozen=True)
class Built:
    partition: Partition
    prevalence: Prevalence
    coverage: Coverage
    relays: list[pl.DataFrame]


def build_conversations(shard: Shard, spill: SpillStore, setting: Setting) -> Built | None:
    """Give None if the records make no contact."""
    side_records = {type_: parts for type_, parts in shard.items() if type_ != FLOW}
    part = Partition([], [], spill, side_records)
    logged = part.records()
    timely = {type_: setting.flow_period.near(logged[type_]) for type_ in NAMING_TYPES}
    records = Records(dict(logged.items()) | timely)
    has_side_records = any(len(records[type_]) for type_ in NAMING_TYPES)
    parts = shard.get(FLOW) or [FLOW.schema.to_frame()]
    tables, relays, flow_count, repeats = list[pl.DataFrame](), list[pl.DataFrame](), 0, 0
    # A name may be at several addresses, so named flows cannot be split by address.
    for portion in [parts] if has_side_records else split_oversized(parts, spill):
        first = sum(each.height for each in part.stored)
        merged, dropped = merge_records(load(*portion).with_row_index("stored", first), "stored")
        contacts = Contacts(merged)
        if has_side_records or merged["dst_name"].null_count() < len(merged):
            contacts = contacts_of(merged, records, setting.certificates, setting.networks)
            relays += contacts.relays
        if contacts.table.is_empty():
            return None
        table, links = summarize(contacts, setting.networks, setting.period)
        part.stored.extend(portion)
        links = links.with_columns(
            pl.col("conversation") + sum(map(len, tables)),
            contacts.table["dst_name"],
            _store_new(part, contacts.table, merged["stored"]),
            is_logged=pl.int_range(pl.len()) < len(merged),
        )
        part.links.append(spill.put(links))
        tables.append(table)
        flow_count, repeats = flow_count + len(merged), repeats + dropped
    conversations = with_activities(pl.concat(tables, rechunk=True))
    coverage = replace(
        _coverage(conversations, load(*part.links, columns=["start", "conversation", "is_logged"])),
        flow_count=flow_count,
        repeated_flows=repeats,
        record_counts={type_.name: len(table) for type_, table in records.items()},
    )
    return Built(part.adding(conversations), Prevalence.of(conversations), coverage, relays)


def _store_new(part: Partition, contacts: pl.DataFrame, rows: pl.Series) -> pl.Series:
    """Store the contacts that were not read as they are, and give the stored row of each."""
    rows = rows.extend_constant(None, len(contacts) - len(rows))
    new, first = rows.is_null().arg_true(), sum(each.height for each in part.stored)
    unnamed = contacts.select(FLOW_SCHEMA.names()).with_columns(dst_name=pl.lit(None, pl.String))
    part.stored.append(part.spill.put(unnamed.filter(rows.is_null())))
    return rows.scatter(new, np.arange(first, first + len(new)))


def with_relayed(built: Built, relayed: pl.Series) -> Built:
    """Note what resolvers and proxies did for their clients, given keys from `relay_keys`."""
    pairs = built.partition.conversations("source", "site", "is_lookup")
    is_relayed = pairs.select(
        relayed=key_of("source", "site", "is_lookup").is_in(relayed.implode())
    )
    if not is_relayed.to_series().any():
        return built
    part = built.partition.adding(is_relayed)
    return replace(built, partition=part, prevalence=Prevalence.of(part.conversations()))


def relay_keys(parts: Sequence[Built]) -> pl.Series | None:
    tables = [table for part in parts for table in part.relays if len(table)]
    if not tables:
        return None
    # A resolver only looks names up for its clients. A proxy also connects to them.
    asked = pl.concat(tables)
    deeds = pl.concat(
        [asked.with_columns(is_lookup=True), asked.filter("proxied").with_columns(is_lookup=False)]
    )
    return deeds.select(key_of("address", "site", "is_lookup").unique()).to_series()


def _coverage(conversations: pl.DataFrame, links: pl.DataFrame) -> Coverage:
    logged = links.filter("is_logged")
    lasts = conversations["last"].gather(logged["conversation"])
    one_sided = conversations.filter("one_sided", IS_TCP, pl.col("failed_flows") == 0)
    is_sparse = one_sided["src_packets"] < tuning.MAX_SAMPLED_PACKETS * one_sided["flow_count"]
    return Coverage(
        conversation_count=len(conversations),
        start=moment(logged.select(pl.min("start")).item()) if len(logged) else None,
        end=moment(lasts.to_frame().select(pl.max("last")).item()) if len(logged) else None,
        seems_sampled=bool(2 * is_sparse.sum() > len(is_sparse)),
        one_sided_hosts=one_sided["source"].n_unique(),
        sample_rate=conversations.select(pl.max("sample_rate")).item(),
    )
