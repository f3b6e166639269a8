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
    legs = flows.with_columns(size=hash_of("protocol", "dst_port", *COUNTS)).with_row_index("row")
    legs = legs.select(
        *("row", "size", "src_ip", "src_port", "dst_ip", "observer", "gateway"),
        *(START_US.alias("begin"), END_US.alias("end"), HAS_DATA.alias("has_data")),
    ).filter(is_shared(legs["size"]))
    outward, inward = split(legs.filter(PRIVATE_SRC), PRIVATE_DST)
    if outward.is_empty():
        return flows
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


def _match(legs: pl.DataFrame, others: pl.DataFrame, *columns: str) -> pl.DataFrame:
    return one_to_one(legs, others, hash_of("size", *columns), MAX_WINDOW_SKEW_US)


def _is_among(rows: pl.Series) -> pl.Expr:
    return pl.col("row").is_in(rows.implode())
