"""Drop the records that only repeat another, as in a rotated file and its compressed copy."""

import polars as pl

from oddflow.readers.schema import COUNTS, START_US
from oddflow.readers.stitch.keys import (
    DST_PORT,
    NO_PORT,
    SRC_PORT,
    hash_of,
    is_shared,
    without_rows,
)

# What makes two records the same. Exports of one log may differ in the other columns.
_IDENTITY = (
    "start", "src_ip", "src_port", "dst_ip", "dst_port", "protocol", "duration", *COUNTS,
    "flow_id", "tcp_flags", "observer",
)  # fmt: skip
# Nothing in such a row tells it from the next packet or connection.
_UNNAMED = pl.col("flow_id").is_null() & (
    NO_PORT & ~pl.col("one_way")
    | pl.col("src_port").is_null()
    | pl.col("sample_rate").is_not_null()
)


def drop_repeats(records: pl.DataFrame) -> pl.DataFrame:
    """Keep one of each set of equal records. Any further columns are carried along.

    Of equal rows that have no ID or source port, or are samples, as many stay as one file has.
    """
    ports = SRC_PORT.cast(pl.Int64) * 65536 + DST_PORT
    key = START_US.hash() ^ ports.hash(1) ^ pl.col("src_ip").hash(2)
    if not (shared := is_shared(records.select(key).to_series())).any():
        return records
    suspects = records.with_row_index().filter(shared)
    # Busy hosts and coarse clocks make many suspects, most of which differ in another column.
    suspects = suspects.with_columns(identity=hash_of(*_IDENTITY))
    suspects = suspects.filter(is_shared(suspects["identity"]))
    # Sorting makes the choice among near copies independent of the order of the files.
    details = [name for name in records.columns if name not in _IDENTITY]
    nth = pl.when(_UNNAMED).then(pl.int_range(pl.len()).over("identity", "origin"))
    repeats = suspects.sort(*details, "index", nulls_last=True).filter(
        ~hash_of("identity", nth).is_first_distinct()
    )
    return without_rows(records, repeats["index"])
