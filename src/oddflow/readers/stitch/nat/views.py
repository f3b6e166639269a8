"""Count once a connection that was seen on both sides of a router's address translation.

The inner view has a private address where the outer view has the router's public one. The remote
end is the same in both. The inner view is kept.
"""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from oddflow.net.direction import FIRST_REGISTERED_PORT
from oddflow.readers.records import FLOW, Records
from oddflow.readers.schema import COUNTS, END_US, START_US
from oddflow.readers.stitch.keys import (
    HAS_DATA,
    MAX_CLOCK_SKEW_US,
    PRIVATE_DST,
    PRIVATE_SRC,
    hash_of,
    split,
    without_rows,
)
from oddflow.readers.stitch.matching import one_to_one
from oddflow.readers.stitch.skews import JITTER_US, MIN_PAIRED_SHARE, MIN_PAIRS
from oddflow.units import SECOND_US

MIN_MATCHES, MIN_MATCHED_SHARE = 3, 0.1  # Of a public address's flows, for it to be a router's.
MAX_DURATION_ERROR = 0.01  # Seconds.

_CONNECTION = "flow_id", "src_ip", "dst_ip", "src_port", "dst_port"
COMPARED = "start", *_CONNECTION, "protocol", "duration", "sample_rate", *COUNTS
IS_IPV4 = ~pl.col("src_ip").str.contains(":", literal=True)
_IS_OUTER = ~PRIVATE_SRC & ~PRIVATE_DST & IS_IPV4


class Way(NamedTuple):
    """Which end of a connection is translated, and which is remote."""

    local: str
    remote: str
    is_inner: pl.Expr


INBOUND = Way("dst", "src", PRIVATE_DST & ~PRIVATE_SRC)  # To a forwarded port.
OUTBOUND = Way("src", "dst", PRIVATE_SRC & ~PRIVATE_DST)
WAYS = INBOUND, OUTBOUND


def finished(flows: pl.DataFrame) -> pl.DataFrame:
    """Leave out the records that still wait for their other direction."""
    return split(flows, flows["one_way"])[0] if "one_way" in flows.columns else flows


def has_router(flows: pl.DataFrame, outer_count: int) -> bool:
    """Tell whether any would be matched, of some flows from a log with so many outer ones."""
    return any(_pairs(flows, way, outer_count) is not None for way in WAYS)


def without_outer_views(records: Records, way: Way) -> Records:
    """Do so for one way. It may be done in parts that each hold all records of a remote host."""
    flows = records[FLOW]
    if (pairs := _pairs(flows, way)) is None:
        return records
    is_as_exact = pl.col("sample_rate").eq_missing(pl.col("other_sample_rate"))
    counts = pairs.filter(is_as_exact).select(
        "row", *(pl.max_horizontal(name, f"other_{name}") for name in COUNTS)
    )
    flows = flows.with_columns(flows[c].clone().scatter(counts["row"], counts[c]) for c in COUNTS)
    tables = {
        type_: _translated(table, pairs) if "flow_id" in table.columns else table
        for type_, table in records.items()
        if type_ != FLOW
    }
    return Records(tables | {FLOW: without_rows(flows, pairs["other_row"])})


def _pairs(flows: pl.DataFrame, way: Way, outer_count: int = 0) -> pl.DataFrame | None:
    """Put beside each inner view its outer one, as ``other_*``."""
    rows = finished(flows.with_row_index("row")).select(
        "row", *COMPARED, begin=START_US, end=END_US
    )
    if (outer := rows.filter(_IS_OUTER)).is_empty():
        return None
    address, port, remote_ip = f"{way.local}_ip", f"{way.local}_port", f"{way.remote}_ip"
    inner = rows.filter(pl.col(remote_ip).is_in(outer[remote_ip].implode())).filter(way.is_inner)
    if inner.is_empty():
        return None
    remote = "protocol", remote_ip, f"{way.remote}_port"
    # A router that changes ports may give one that a client also chose, so counts come first.
    likenesses: list[Sequence[str]] = [[port, *COUNTS], COUNTS, [port], COUNTS[:2], []]
    keys = [(hash_of(*remote, *same), port in same) for same in likenesses]
    routers = _routers(_matched(inner, outer, keys[:3]), way, outer, outer_count or len(outer))
    if routers.is_empty():
        return None
    return _matched(inner, outer.filter(pl.col(address).is_in(routers.implode())), keys)


def _matched(
    inner: pl.DataFrame, outer: pl.DataFrame, keys: Sequence[tuple[pl.Expr, bool]]
) -> pl.DataFrame:
    """Pair by each key in turn. Those that do not hold the port also take a like duration."""
    found = list[pl.DataFrame]()
    for key, has_port in keys:
        pairs = one_to_one(inner, outer, key, MAX_CLOCK_SKEW_US)
        if not has_port:
            pairs = pairs.filter(_duration_error().fill_null(0) <= MAX_CLOCK_SKEW_US / SECOND_US)
        inner = inner.filter(~pl.col("row").is_in(pairs["row"].implode()))
        outer = outer.filter(~pl.col("row").is_in(pairs["other_row"].implode()))
        found.append(pairs)
    return pl.concat(found)


def _routers(pairs: pl.DataFrame, way: Way, outer: pl.DataFrame, outer_count: int) -> pl.Series:
    """Find the public addresses that match too well and too often for chance."""
    address, port = f"{way.local}_ip", pl.col("src_port")
    # Where several public addresses do the same at once, they are only hosts that do alike.
    deed = hash_of(f"{way.remote}_ip", "begin", *COUNTS)
    crowds = outer.filter(pl.n_unique(address).over(deed) > 1)
    pairs = pairs.filter(~pl.col("other_row").is_in(crowds["row"].implode()))
    is_equal = hash_of(*COUNTS) == hash_of(*(f"other_{name}" for name in COUNTS))
    is_equal &= _duration_error().fill_null(0) <= MAX_DURATION_ERROR
    same_port = (port == pl.col("other_src_port")) & (port >= FIRST_REGISTERED_PORT)
    # Scanners keep their port from one address to the next, and most are not forwarded.
    counts = pl.lit(True) if way.local == "src" else HAS_DATA
    gap = pl.col("other_begin") - pl.col("begin")
    matches = pairs.group_by(pl.col(f"other_{address}").alias(address)).agg(
        telling=(same_port & counts | is_equal & HAS_DATA).sum(),
        in_step=(is_equal & ((gap - gap.median()).abs() <= JITTER_US)).sum(),
    )
    totals = outer.with_columns(counts=counts).group_by(address).agg(pl.len(), pl.sum("counts"))
    telling, in_step = pl.col("telling"), pl.col("in_step")
    is_often = (telling >= MIN_MATCHES) | (2 * telling >= outer_count)
    return matches.join(totals, on=address).filter(
        is_often & (telling >= MIN_MATCHED_SHARE * pl.col("counts"))
        | (in_step >= MIN_PAIRS) & (in_step >= MIN_PAIRED_SHARE * pl.col("len"))
    )[address]


def _duration_error() -> pl.Expr:
    return (pl.col("duration") - pl.col("other_duration")).abs()


def _translated(table: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """Give an outer view's look-ups and so on to the inner view, unless that has its own."""
    outer_id = pl.col("other_flow_id")
    ends = pairs.select(outer_id, *_CONNECTION).filter(outer_id.is_not_null())
    ends = ends.sort(_CONNECTION).unique("other_flow_id", keep="first")
    is_outer = table.select(_IS_OUTER & pl.col("flow_id").is_in(ends["other_flow_id"].implode()))
    others, outer = split(table, is_outer.to_series())
    ends = ends.filter(~pl.col("flow_id").is_in(others["flow_id"].implode()).fill_null(False))
    moved = outer.select(pl.exclude(_CONNECTION), other_flow_id="flow_id").join(
        ends, "other_flow_id"
    )
    return pl.concat([others, moved.select(table.columns)])
