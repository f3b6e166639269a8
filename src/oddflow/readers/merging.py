"""From records to flows: count each record once, and pair those that go one way."""

import numpy as np
import polars as pl

from oddflow.readers.schema import SENSED_SCHEMA

# What makes two records the same. Exports of one log may differ in the other columns.
_IDENTITY = (
    "start", "src_ip", "src_port", "dst_ip", "dst_port", "protocol", "duration", "src_packets",
    "dst_packets", "src_bytes", "dst_bytes", "flow_id", "tcp_flags",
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
    flows = distinct.select(SENSED_SCHEMA.names())
    if (one_way := distinct["one_way"]).any():
        from oddflow.readers.pairing import pair_records  # Spares the other formats numba's import.

        paired = pair_records(distinct if one_way.all() else distinct.filter(one_way))
        flows = pl.concat([flows.filter(~one_way), paired])
    return flows, len(records) - len(distinct)


def drop_repeats(records: pl.DataFrame) -> pl.DataFrame:
    """Keep one of each set of equal records. Any further columns are carried along."""
    # Few records share a start, a source and ports, and sorting numbers finds those few cheaply.
    ports = pl.col("src_port").fill_null(0).cast(pl.Int64) * 65536 + pl.col("dst_port").fill_null(0)
    key = pl.col("start").to_physical().hash() ^ ports.hash(1) ^ pl.col("src_ip").hash(2)
    keys = records.select(key).to_series()
    ordered = np.sort(keys.to_numpy())
    shared = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(shared):
        return records
    suspects = records.with_row_index().filter(keys.is_in(pl.Series(shared).implode()))
    # Sorting makes the choice among near copies independent of the order of the files.
    details = [name for name in records.columns if name not in _IDENTITY]
    repeats = suspects.sort(*details, "index", nulls_last=True).filter(
        ~pl.struct(_IDENTITY).is_first_distinct()
    )
    keep = np.ones(len(records), bool)
    keep[repeats["index"].to_numpy()] = False
    return records.filter(keep)
