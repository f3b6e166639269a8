"""Drop the records that only repeat another, as in a rotated file and its compressed copy."""

import polars as pl

from oddflow.readers.schema import COUNTS, START_US
from oddflow.readers.stitch.keys import (
    DST_PORT,
    IS_ROUNDED,
    NO_PORT,
    SRC_PORT,
    hash_of,
    is_shared,
    without_rows,
)
from oddflow.units import SECOND_US

_ENDS = "src_ip", "src_port", "dst_ip", "dst_port", "protocol"
# What makes two records the same. Exports of one log may differ in the other columns.
_IDENTITY = "start", *_ENDS, "duration", *COUNTS, "flow_id", "tcp_flags", "observer"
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
    records = _without_subtotals(_without_rounded_copies(records))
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


def _without_subtotals(records: pl.DataFrame) -> pl.DataFrame:
    """Drop a firewall's updates where its total is among them, in a layout that marks neither.

    All have the connection's start and no end. A row that is as large as all others is the total.
    """
    if not records["duration"].has_nulls() or not records["idle_timeout"].count():
        return records
    is_event = (
        pl.col("windowed") & pl.col("duration").is_null() & pl.col("idle_timeout").is_not_null()
    )
    size = pl.sum_horizontal("src_bytes", "dst_bytes")
    events = records.with_row_index().filter(is_event)
    events = events.select("index", key=hash_of("start", *_ENDS, "observer"), size=size)
    size = pl.col("size")
    # Equal rows are repeats, and count once.
    is_subtotal = (size < size.max()) & (2 * size.max() >= size.unique().sum())
    return without_rows(records, events.filter(is_subtotal.over("key"))["index"])


def _without_rounded_copies(records: pl.DataFrame) -> pl.DataFrame:
    """Drop what an export in whole seconds repeats of a finer file, as nfdump's CSV of nfcapd's."""
    if records["origin"].min() == records["origin"].max():
        return records
    is_coarse = records.select(IS_ROUNDED.all().over("origin")).to_series()
    if is_coarse.all() or not is_coarse.any():
        return records
    key = hash_of(START_US // SECOND_US, *_ENDS, *COUNTS)
    keys = records.select(key).to_series()
    return records.filter(~(is_coarse & keys.is_in(keys.filter(~is_coarse).implode())))
