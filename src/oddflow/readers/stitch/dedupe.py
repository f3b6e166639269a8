"""From records to flows: count each record once, and put the parts of each flow together."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from oddflow.readers.schema import SENSED_SCHEMA
from oddflow.readers.stitch.continuations import join_parts

# What makes two records the same. Exports of one log may differ in the other columns.
_IDENTITY = (
    "start", "src_ip", "src_port", "dst_ip", "dst_port", "protocol", "duration", "src_packets",
    "dst_packets", "src_bytes", "dst_bytes", "flow_id", "tcp_flags", "observer",
)  # fmt: skip


def host_pair_hash() -> pl.Expr:
    """Give a number that is the same for all records between two hosts, in either direction."""
    return pl.col("src_ip").hash() ^ pl.col("dst_ip").hash()


def merge_records(records: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """Give the flows in some records, and the number of repeated records that were dropped.

    The result does not depend on the order of the records, apart from its own order. It may be
    computed in parts, as long as all records between any two hosts are in the same part.
    """
    distinct = drop_repeats(records)
    whole, parts = _split(distinct, distinct["one_way"])
    flows = [whole, *_put_together(parts)] if len(parts) else [whole]
    merged = pl.concat(found.select(SENSED_SCHEMA.names()) for found in flows)
    return merged, len(records) - len(distinct)


def drop_repeats(records: pl.DataFrame) -> pl.DataFrame:
    """Keep one of each set of equal records. Any further columns are carried along."""
    ports = pl.col("src_port").fill_null(0).cast(pl.Int64) * 65536 + pl.col("dst_port").fill_null(0)
    key = pl.col("start").to_physical().hash() ^ ports.hash(1) ^ pl.col("src_ip").hash(2)
    keys = records.select(key).to_series()
    if not (shared := _is_shared(keys)).any():
        return records
    suspects = records.with_row_index().filter(shared)
    # Busy hosts and coarse clocks make many suspects, most of which differ in another column.
    suspects = suspects.filter(_is_shared(suspects.select(_IDENTITY).hash_rows()))
    # Sorting makes the choice among near copies independent of the order of the files.
    details = [name for name in records.columns if name not in _IDENTITY]
    repeats = suspects.sort(*details, "index", nulls_last=True).filter(
        ~pl.struct(_IDENTITY).is_first_distinct()
    )
    keep = np.ones(len(records), bool)
    keep[repeats["index"].to_numpy()] = False
    return records.filter(keep) if len(repeats) else records


def _put_together(parts: pl.DataFrame) -> Iterator[pl.DataFrame]:
    parts = parts.with_columns(key=_connection_hash())
    one_way, two_way = _split(parts, parts["idle_timeout"].is_not_null())
    alone, related = _split(two_way, _is_shared(two_way["key"]))
    yield alone
    if len(related):
        yield join_parts(related)
    if len(one_way):
        from oddflow.readers.stitch.biflows import pair_records  # Spares other logs numba's import.

        yield pair_records(one_way)


def _connection_hash() -> pl.Expr:
    """Give a number for the protocol and both ends, in either order."""
    src, dst = (
        (pl.col(f"{side}_ip").hash() ^ pl.col(f"{side}_port").fill_null(0).cast(pl.UInt64)).hash()
        for side in ("src", "dst")
    )
    return (src + dst) ^ pl.col("protocol").hash()


def _is_shared(keys: pl.Series) -> pl.Series:
    """Tell which keys occur twice. Few do, and sorting finds those faster than a hash table."""
    ordered = np.sort(keys.to_numpy())
    shared = ordered[1:][ordered[1:] == ordered[:-1]]
    return keys.is_in(pl.Series(shared).implode()) if len(shared) else keys.is_null()


def _split(records: pl.DataFrame, chosen: pl.Series) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Give the records that are not chosen, and those that are."""
    if chosen.all():
        return records.clear(), records
    if not chosen.any():
        return records, records.clear()
    return records.filter(~chosen), records.filter(chosen)
