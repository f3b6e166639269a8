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
_MIXER, _SLOTS = np.uint32(0x9E3779B1), 1 << 20
_TICK_BITS = 20  # A tick is a little over a second.
_SKEW_TICKS = (MAX_CLOCK_SKEW_US >> _TICK_BITS) + 1  # It also covers rounding a duration down.


def near_one_another(flows: pl.DataFrame) -> pl.DataFrame:
    """Give each `row` that has another's ends, and overlaps it or begins with it, in `cluster`s.

    The rows of a cluster stand together, in order of `begin`.
    """
    if not len(rows := suspects(flows)):
        return flows.clear()
    # Rows with no ID or port can only be repeats of another file's.
    place = START_US if flows["origin"].min() != flows["origin"].max() else pl.col("row")
    name = pl.when(pl.col("flow_id").is_null()).then(place.hash()).otherwise(hash_of("flow_id"))
    ends = hash_of("src_ip", SRC_PORT, "dst_ip", DST_PORT, "protocol")
    near = flows.select(_COLUMNS)[rows].with_columns(row=rows)
    near = near.select(
        "row", key=ends ^ pl.when(NO_PORT).then(name).otherwise(0), begin=START_US, last=END_US
    )
    near = near[np.lexsort((near["begin"], near["key"]))]
    near = near.with_columns(end=pl.max_horizontal("last", pl.col("begin") + MAX_CLOCK_SKEW_US))
    near = near.select("row", "begin", end="last", cluster=chain_numbers("key", 1))
    cluster = pl.col("cluster")
    return near.filter((cluster == cluster.shift()) | (cluster == cluster.shift(-1)))


def suspects(flows: pl.DataFrame) -> Ints:
    """List those rows and a few more, by sorting numbers of 32 bits. Side records will do too."""
    if len(flows) < 2:
        return np.arange(0)
    columns = flows.select(
        pl.col("src_ip").hash(),
        SRC_PORT * 65536 + DST_PORT,
        START_US,
        pl.col("duration").fill_null(0) if "duration" in flows else pl.zeros(pl.len(), pl.Float32),
    )
    host, ports, start, seconds = (column.to_numpy() for column in columns)
    # Each source and pair of ports gets its own stretch of one line, on which its times are marked.
    begin = (host.astype(np.uint32) ^ ports.view(np.uint32)) * _MIXER >> 1
    begin += (start - start.min() >> _TICK_BITS).astype(np.uint32) & 2**30 - 1
    end = begin + np.fmin(seconds, 2**27).astype(np.uint32)
    # Where intervals are apart, their begins and their ends sort into the same order.
    begins = np.sort(begin)
    end.sort()
    touching = np.flatnonzero(begins[1:] <= end[:-1] + _SKEW_TICKS)
    # One look-up in a table of the lower bits is faster than a search.
    is_suspect = np.zeros(_SLOTS, bool)
    is_suspect[begins[np.append(touching, touching + 1)] % _SLOTS] = True
    return np.flatnonzero(is_suspect.take(begin & _SLOTS - 1))
