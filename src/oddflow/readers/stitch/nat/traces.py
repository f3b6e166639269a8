"""Find out whether a log has both sides of NAT. Most have one, and are spared the matching.

The side with fewer flows is gathered whole. Of the other, only the flows that share a trace with
it are needed. A trace is a number that two views of one connection have in common.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from oddflow.kernels.arrays import Array
from oddflow.readers.records import FLOW, Records
from oddflow.readers.schema import START_US
from oddflow.readers.stitch.keys import MAX_CLOCK_SKEW_US, PRIVATE_DST, PRIVATE_SRC
from oddflow.readers.stitch.nat import views

Step = Callable[[pl.DataFrame], pl.DataFrame]

MOST_GATHERED, MOST_ALIKE = 1_000_000, 20_000  # Of a side; of one part. Any more are just matched.

_TICK_US = 2 * MAX_CLOCK_SKEW_US


def count_sides(flows: pl.DataFrame) -> Array:
    """Give the numbers of flows that could be inner and outer views."""
    return np.array([side.sum() for side in _sides(views.finished(flows))])


def may_have_both_views(sides: Array, on_parts: Callable[[Step], list[pl.DataFrame]]) -> bool:
    """Take the sum of `count_sides` over a log's parts, and a way to run a step on each."""
    if not 0 < sides.min() <= MOST_GATHERED:
        return bool(sides.min())
    fewer, more = map(int, np.argsort(sides))
    gathered = pl.concat(on_parts(partial(_of_side, side=fewer)))
    # The other sensor's clock may be in either of two ticks.
    around = pl.concat(_traces(gathered, skew) for skew in (-MAX_CLOCK_SKEW_US, MAX_CLOCK_SKEW_US))
    alike = on_parts(partial(_alike, side=more, traces=around))
    is_cut = max(map(len, alike)) >= MOST_ALIKE
    return is_cut or views.has_router(pl.concat([gathered, *alike]), int(sides[1]))


def has_both_views(flows: pl.DataFrame) -> bool:
    """Do the same for flows that are all in memory."""
    return may_have_both_views(count_sides(flows), lambda step: [step(flows)])


def from_inside(records: Records) -> Records:
    """Leave out the outer views in records that are all in memory."""
    if has_both_views(records[FLOW]):
        for way in views.WAYS:
            records = views.without_outer_views(records, way)
    return records


def _sides(flows: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    private, to_private, is_ipv4 = flows.select(PRIVATE_SRC, PRIVATE_DST, ipv4=views.IS_IPV4)
    return private ^ to_private, ~(private | to_private) & is_ipv4


def _of_side(flows: pl.DataFrame, side: int) -> pl.DataFrame:
    flows = views.finished(flows).select(views.COMPARED)
    return flows.filter(_sides(flows)[side])


def _alike(flows: pl.DataFrame, side: int, traces: pl.DataFrame) -> pl.DataFrame:
    flows = flows.filter((START_US // _TICK_US).is_in(traces["tick"].unique().implode()))
    is_alike = _traces(flows).select(
        pl.any_horizontal(pl.col(each.name).is_in(each.implode()) for each in traces.drop("tick"))
    )
    return _of_side(flows.filter(is_alike.to_series()), side).head(MOST_ALIKE)


def _traces(flows: pl.DataFrame, skew: int = 0) -> pl.DataFrame:
    tick = (START_US + skew) // _TICK_US
    size, port = pl.sum_horizontal("src_bytes", "dst_bytes").hash(1), pl.col("src_port").hash(2)
    server = pl.col("dst_ip").hash(3) ^ pl.col("dst_port").hash(4) ^ tick.hash(5)
    inbound = pl.col("src_ip").hash(6) ^ port ^ tick.hash(5)
    return flows.select(tick=tick, counts=server ^ size, port=server ^ port, inbound=inbound)
