"""See through a cloud's NAT gateway, whose interface logs a leg to it and an equal leg from it."""

import polars as pl

from oddflow.readers.schema import COUNTS, END_US, START_US, address_number
from oddflow.readers.stitch.keys import (
    HAS_DATA,
    PRIVATE_DST,
    PRIVATE_SRC,
    hash_of,
    is_shared,
    split,
    without_rows,
)
from oddflow.readers.stitch.matching import one_to_one
from oddflow.units import SECOND_US

MAX_WINDOW_SKEW_US = 120 * SECOND_US  # Between two interfaces' reports of the same packet.


def without_gateway_legs(flows: pl.DataFrame) -> pl.DataFrame:
    """Leave one flow, from the client to the server, of each connection through a gateway."""
    if not _may_have_gateway(flows):
        return flows
    legs = flows.select(
        *("src_ip", "src_port", "dst_ip", "observer", "gateway"),
        size=hash_of("protocol", "dst_port", *COUNTS),
        begin=START_US,
        end=END_US,
        has_data=HAS_DATA,
    ).with_row_index("row")
    outward, inward = split(legs.filter(is_shared(legs["size"]), PRIVATE_SRC), PRIVATE_DST)
    inward = inward.with_columns(gateway=address_number("dst_ip"))
    onward = outward.with_columns(gateway=address_number("src_ip"))
    # The client's own interface shows where a leg to the gateway was going. So do some formats.
    shown = _match(inward, outward, "src_ip", "src_port").with_columns(dst_ip="other_dst_ip")
    named = outward.filter(pl.col("gateway").is_not_null())
    known = pl.concat([shown.select(named.columns), named])
    relayed = _match(known, onward, "gateway", "dst_ip")
    # Without either, it takes equal data in both directions, on one interface, to tie two legs.
    inward = inward.filter("has_data", ~_is_among(shown["row"]))
    tied = _match(inward, onward.filter(~_is_among(relayed["other_row"])), "gateway", "observer")
    flows = flows.with_columns(flows["dst_ip"].clone().scatter(tied["row"], tied["other_dst_ip"]))
    to_gateway = relayed.filter(_is_among(shown["row"]))["row"]
    return without_rows(flows, pl.concat([to_gateway, relayed["other_row"], tied["other_row"]]))


def _may_have_gateway(flows: pl.DataFrame) -> bool:
    """Tell whether a log names a gateway, or any address sends on as many bytes as it was sent."""
    sent, received = flows.select(pl.col("src_ip", "dst_ip").hash() ^ pl.col("src_bytes").hash(1))
    return bool(flows["gateway"].count() or sent.is_in(received.implode()).any())


def _match(legs: pl.DataFrame, others: pl.DataFrame, *columns: str) -> pl.DataFrame:
    return one_to_one(legs, others, hash_of("size", *columns), MAX_WINDOW_SKEW_US)


def _is_among(rows: pl.Series) -> pl.Expr:
    return pl.col("row").is_in(rows.implode())
