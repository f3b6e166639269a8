"""Which records a full window keeps, so that slow beacons outlast busy hosts and one-off visits.

A flow stays or goes with the look-ups, handshakes and requests that explain it. Without them it
would lose its name and look suspicious, and without it they would stand in for a flow.
"""

import numpy as np
import polars as pl

from oddflow.kernels.arrays import Array
from oddflow.kernels.groups import Groups, key_of
from oddflow.net.domains import ADDRESS_PATTERN, Popularity, popularity, registered_domains
from oddflow.readers.records import CERTIFICATE, FLOW, LEASE, LOOKUP, NAME_COLUMNS, Records
from oddflow.readers.schema import END_US, START_US
from oddflow.readers.stitch.keys import host_pair_hash
from oddflow.readers.stitch.names import with_carriers, with_names
from oddflow.units import HOUR_US

KEPT_PER_PAIR = 64  # Thinning always leaves a pair this many records: enough for a rhythm.
BUSY_SHARE = 0.1  # Of the window, which the busy pairs may always fill beyond that.
MOST_VISITS = 16
VISIT_US = HOUR_US // 12

# In a one-way reply the service is the source port.
_SERVICE = pl.when("one_way").then(pl.min_horizontal("src_port", "dst_port")).otherwise("dst_port")
_OWNERS = {CERTIFICATE: "certificate", LEASE: "src_ip"}  # These are on no connection.


def guess_conversations(flows: pl.DataFrame) -> int:
    """Count them roughly, by addresses, as can be done without judging."""
    return int(flows.select(key_of(host_pair_hash(), _SERVICE).approx_n_unique()).item())


def worth_keeping(records: Records, most_records: int, conversation_share: float) -> pl.Series:
    """Give the serials of about `most_records`, in at most that share of the conversations."""
    keys = _keys(records)
    pairs = Groups(keys["pair"])
    order, offsets = pairs.sort(np.argsort(keys["time"].to_numpy(), kind="stable"))
    depth = np.empty(len(keys), np.int64)  # How many later records the pair has.
    depth[order] = np.repeat(offsets[1:], np.diff(offsets)) - np.arange(len(keys)) - 1
    kept = depth < _deepest(depth, most_records)

    def distinct(column: str | pl.Expr) -> Array:
        firsts = Groups(keys.select(key_of("pair", column)).to_series()).first_row
        return np.bincount(pairs.of_row[firsts], minlength=len(pairs))

    # A pair may stay quiet for longer the more often it has come back.
    latest = np.maximum.reduceat(keys["serial"].to_numpy()[order], offsets[:-1])
    visits = distinct(pl.col("time") // VISIT_US).clip(1, MOST_VISITS)
    ranked = np.argsort((latest.max() - latest) / visits, kind="stable")
    conversations = np.cumsum(distinct("service")[ranked])
    fits = np.empty(len(pairs), bool)
    fits[ranked] = (np.cumsum(pairs.total(kept)[ranked]) <= most_records) & (
        conversations <= np.ceil(conversation_share * conversations[-1])
    )
    serials = keys["serial"].filter(kept & fits[pairs.of_row])
    return pl.concat([serials, _answers_in_use(records, serials)])


def _keys(records: Records) -> pl.DataFrame:
    """Give each record's `pair`: its client and the site that it is about, or else its two ends."""
    flows = records[FLOW] if len(records[FLOW]) else FLOW.empty().with_columns(serial=0)
    flows = with_names(flows, records).with_columns(
        dst_name=pl.when(~pl.col("one_way")).then("dst_name")  # A reply has no name.
    )
    flows = flows.with_columns(pair=_named_pairs(flows, "dst_name").fill_null(host_pair_hash()))
    keys = [flows.select("serial", "pair", service=_SERVICE, time=END_US)]
    for type_, table in records.items():
        if type_ in _OWNERS:
            pair = pl.col(_OWNERS[type_]).hash()
        elif type_ != FLOW:
            carrier = pl.lit(flows["pair"].gather(with_carriers(table, flows)["row"]))
            own = [_named_pairs(table, NAME_COLUMNS[type_])] if type_ in NAME_COLUMNS else []
            pair = pl.coalesce(*own, carrier, host_pair_hash())
        else:
            continue
        keys.append(table.select("serial", pair=pair, service=0, time=START_US))
    return pl.concat(keys, how="vertical_relaxed")


def _named_pairs(table: pl.DataFrame, column: str) -> pl.Expr:
    """A site is a little-known domain with all its names, or one name of a popular domain."""
    names = table[column].unique().drop_nulls()
    names = names.filter(~names.str.contains(ADDRESS_PATTERN))
    domains = registered_domains(names).fill_null(names)
    sites = names.zip_with(popularity(domains) == Popularity.TOP, domains).hash()
    site = pl.col(column).replace_strict(names, sites, default=None, return_dtype=pl.UInt64)
    return pl.col("src_ip").hash(1) ^ site


def _answers_in_use(records: Records, kept: pl.Series) -> pl.Series:
    """Find the latest look-up that led each kept flow to its address. Clients cache for long."""
    if not (len(records[FLOW]) and len(records[LOOKUP])):
        return kept.clear()
    used = records[FLOW].lazy().filter(pl.col("serial").is_in(kept.implode()))
    answers = records[LOOKUP].lazy().select("serial", "src_ip", dst_ip="answers")
    return (
        answers.explode("dst_ip")
        .select("serial", ends=host_pair_hash())
        .join(used.select(ends=host_pair_hash()), "ends", "semi")
        .group_by("ends")
        .agg(pl.max("serial"))
        .collect()["serial"]
    )


def _deepest(depth: Array, most_records: int) -> int:
    """Find how many records each pair may keep.

    Busy pairs are thinned before any pair goes, since each that goes makes the rest look rarer.
    """
    floor = max(min(KEPT_PER_PAIR, most_records // 2), 1)  # So that any one pair fits.
    within = np.cumsum(np.bincount(depth, minlength=floor))
    room = max(most_records, within[floor - 1] + BUSY_SHARE * most_records)
    return int(np.searchsorted(within, room, "right"))
