"""Find, in one quick pass, the few flows that could be reports of one connection."""

import numpy as np
import polars as pl

from oddflow.kernels.arrays import Ints
from oddflow.readers.schema import END_US, START_US
from oddflow.readers.stitch.keys import (
    DST_PORT,
    MAX_CLOCK_SKEW_US,
    NO_PORT,
    SRC_PORT,
    chain_numbers,
    hash_of,
)

_COLUMNS = "start", "duration", "flow_id", "src_ip", "src_port", "dst_ip", "dst_port", "protocol"
_TICK_BITS = 20  # A tick is a little over a second.
_SKEW_TICKS = (MAX_CLOCK_SKEW_US >> _TICK_BITS) + 1  # It also covers rounding a duration down.


def near_one_another(flows: pl.DataFrame) -> pl.DataFrame:
    """Give each `row` that has another's ends, and overlaps it or begins with it, in `cluster`s.

    The rows of a cluster stand together, in order of `begin`.
    """
    if not len(rows := _suspects(flows)):
        return flows.clear()
    # Rows with no ID or port can only be repeats of another file's.
    place = START_US if flows["origin"].min() != flows["origin"].max() else pl.col("row")
    name = pl.when(pl.col("flow_id").is_null()).then(place.hash()).otherwise(hash_of("flow_id"))
    ends = hash_of("src_ip", SRC_PORT, "dst_ip", DST_PORT, "protocol")
    near = (
        flows.select(_COLUMNS)[rows]
        .lazy()
        .with_columns(row=rows)
        .select(
            "row", key=ends ^ pl.when(NO_PORT).then(name).otherwise(0), begin=START_US, last=END_US
        )
        .sort("key", "begin")
        .with_columns(end=pl.max_horizontal("last", pl.col("begin") + MAX_CLOCK_SKEW_US))
        .with_columns(cluster=chain_numbers("key", 1))
        .select("row", "begin", "cluster", end="last")
        .collect()
    )
    cluster = pl.col("cluster")
    return near.filter((cluster == cluster.shift()) | (cluster == cluster.shift(-1)))


def _suspects(flows: pl.DataFrame) -> Ints:
    """List those rows and a few more, by sorting plain numbers."""
    if len(flows) < 2:
        return np.arange(0)
    numbers = flows.select(
        pl.col("src_ip").hash().reinterpret(signed=True),
        SRC_PORT * -1_640_531_535 + DST_PORT,  # It wraps round.
        START_US,
        pl.col("duration").clip(0, 2**27).cast(pl.Int32, strict=False).fill_null(0),
    )
    host, ports, start, seconds = (column.to_numpy() for column in numbers)
    # A hash of the source and the ports in the high half, and ticks in the low half.
    begin = host ^ ports
    begin <<= 32
    begin += start >> _TICK_BITS
    end = begin + seconds
    # Where intervals are apart, their begins and their ends sort into the same order.
    begins = np.sort(begin)
    end.sort()
    touching = np.flatnonzero(begins[1:] - _SKEW_TICKS <= end[:-1])
    busy = begins[np.concatenate((touching, touching + 1))]
    # One look-up in a table of some of the hash's bits is faster than a search.
    is_busy = np.zeros(1 << 20, bool)
    is_busy[_slot(busy)] = True
    return np.flatnonzero(is_busy[_slot(begin)])


def _slot(numbers: Ints) -> Ints:
    return (numbers * 0x2545F4914F6CDD1D >> 44) & 0xFFFFF
