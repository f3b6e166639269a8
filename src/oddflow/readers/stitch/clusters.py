"""Find, in one quick pass, the few flows that could be reports of one connection."""

import numpy as np
import polars as pl

from oddflow.readers.schema import END_US, START_US
from oddflow.readers.stitch.keys import (
    DST_PORT,
    MAX_CLOCK_SKEW_US,
    NO_PORT,
    SRC_PORT,
    chain_numbers,
    hash_of,
)

_MIXER, _SLOTS = np.uint32(0x9E3779B1), 1 << 20
_TICK_BITS = 20  # A tick is a little over a second.
_SKEW_TICKS = (MAX_CLOCK_SKEW_US >> _TICK_BITS) + 1  # It also covers rounding a duration down.


def near_one_another(flows: pl.DataFrame) -> pl.DataFrame:
    """Give the flows that have another's ends, and overlap it or begin with it, in `cluster`s.

    Each has its `row`, `begin` and `end`. Those of a cluster stand together, in order of `begin`.
    """
    if (near := suspects(flows)).is_empty():
        return near
    # Rows with no ID or port can only be repeats of another file's.
    place = START_US if flows["origin"].min() != flows["origin"].max() else pl.col("row")
    name = pl.when(pl.col("flow_id").is_null()).then(place.hash()).otherwise(hash_of("flow_id"))
    key = hash_of("src_ip", SRC_PORT, "dst_ip", DST_PORT, "protocol")
    key ^= pl.when(NO_PORT).then(name).otherwise(0)
    reach = pl.max_horizontal(END_US, START_US + MAX_CLOCK_SKEW_US)
    spans = near.select(key=key, begin=START_US, end=reach)
    order = np.lexsort((spans["begin"], spans["key"]))
    cluster = spans[order].select(chain_numbers("key", 1)).to_series().to_numpy()
    is_shared = np.bincount(cluster)[cluster] > 1
    rows: pl.DataFrame = near[order[is_shared]]
    return rows.with_columns(begin=START_US, end=END_US, cluster=cluster[is_shared])


def suspects(records: pl.DataFrame) -> pl.DataFrame:
    """Give those and a few more, each with its `row`. Side records will do too."""
    if len(records) < 2:
        return records.clear().with_row_index("row")
    # A partition is in many chunks. Taking one column at a time spares lining those up.
    host, start = records["src_ip"].hash().to_numpy(), records["start"].to_physical().to_numpy()
    ports = (records["src_port"].fill_null(0) * 65536 + records["dst_port"].fill_null(0)).to_numpy()
    seconds = records["duration"].fill_null(0).to_numpy() if "duration" in records else 0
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
    chosen = pl.Series("row", is_suspect.take(begin & _SLOTS - 1))
    return pl.DataFrame(
        [*(column.filter(chosen).rechunk() for column in records), chosen.arg_true()]
    )
