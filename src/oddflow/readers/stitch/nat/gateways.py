"""See through a cloud's NAT gateway, whose interface logs a leg to it and a leg from it.

Most legs have equal counts. Those that do not are matched afterwards, when they are few.
"""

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

_FEW_FLOWS = 100_000  # These may all be matched again. Of more, only those near a gateway are.
_SERVICE = "protocol", "dst_port"
# From fine to coarse. Sizes within a sixth of each other share one of the last two classes.
_SIZE_CLASSES = [
    pl.col("bytes"),
    *((n * pl.col("bytes").log(2) + shift).floor() for n in (16, 2) for shift in (0, 0.5)),
]


def without_gateway_legs(flows: pl.DataFrame) -> pl.DataFrame:
    """Leave one flow, from the client to the server, of each connection whose legs are equal.

    Flows that may yet be legs stay `one_way`.
    """
    is_few = len(flows) <= _FEW_FLOWS
    if not _may_have_gateway(flows):
        return flows.with_columns(one_way=PRIVATE_SRC if is_few else False)
    legs = _legs(flows, hash_of(*_SERVICE, *COUNTS))
    inward, onward, relayed = _follow(legs.filter(is_shared(legs["size"])))
    # Where the server is not known, it takes equal data both ways, on one interface, to tie legs.
    tied = _match(inward.filter("has_data"), onward, "gateway", "observer")
    gateways = pl.concat([relayed["gateway"], tied["gateway"]])
    # A client whose own interface is logged has a third leg, which has to be found first.
    tied = tied.filter(~pl.col("src_ip").is_in(legs.filter(~PRIVATE_DST)["src_ip"].implode()))
    to_gateway = address_number("dst_ip")
    goes_on = PRIVATE_SRC & bool(is_few or len(gateways) or flows["gateway"].count())
    flows = flows.with_columns(
        gateway=pl.when(to_gateway.is_in(gateways.implode())).then(to_gateway).otherwise("gateway"),
        one_way=goes_on
        & ~pl.int_range(pl.len()).is_in(pl.concat([tied["row"], relayed["kept"]]).implode()),
    )
    return _joined(flows, relayed, tied)


def without_unequal_legs(flows: pl.DataFrame) -> pl.DataFrame:
    """Do the same where a packet was lost, or fell into a window that the log lacks."""
    sent, received = flows.select(pl.col("src_ip", "dst_ip").hash() ^ pl.col("dst_port").hash(1))
    if not (flows["gateway"].count() or sent.is_in(received.implode()).any()):
        return flows
    inward, onward, relayed = _follow(_legs(flows, hash_of(*_SERVICE)))
    # A proxy's two connections are of like size too, so the gateway must be known by other legs.
    gateways = pl.concat([relayed["gateway"], flows["gateway"].drop_nulls()])
    inward, ties = inward.filter(pl.col("gateway").is_in(gateways.implode())), []
    for size in _SIZE_CLASSES:
        ties.append(tied := _match(inward, onward, "gateway", "observer", size))
        inward = inward.filter(~_is_among(tied["row"]))
        onward = onward.filter(~_is_among(tied["other_row"]))
    return _joined(flows, relayed, pl.concat(ties))


def _legs(flows: pl.DataFrame, size: pl.Expr) -> pl.DataFrame:
    """Give the flows from private addresses. Legs of one connection have the same `size`."""
    legs = flows.select(
        *("src_ip", "src_port", "dst_ip", "observer", "gateway"),
        size=size,
        begin=START_US,
        end=END_US,
        has_data=HAS_DATA,
        bytes=pl.sum_horizontal("src_bytes", "dst_bytes"),
    )
    return legs.with_row_index("row").filter(PRIVATE_SRC)


def _follow(legs: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """Match the legs whose server is known. Give those left over, to and from a gateway, first.

    The client's own interface shows where a leg to the gateway was going. So do some formats.
    """
    outward, inward = split(legs, PRIVATE_DST)
    inward = inward.with_columns(gateway=address_number("dst_ip"))
    onward = outward.with_columns(gateway=address_number("src_ip"))
    shown = _match(inward, outward, "src_ip", "src_port")
    shown = shown.with_columns(dst_ip="other_dst_ip", kept="other_row")
    named = outward.filter(pl.col("gateway").is_not_null()).with_columns(kept="row")
    relayed = _match(pl.concat([shown.select(named.columns), named]), onward, "gateway", "dst_ip")
    inward = inward.filter(~_is_among(shown["row"]))
    return inward, onward.filter(~_is_among(relayed["other_row"])), relayed


def _joined(flows: pl.DataFrame, relayed: pl.DataFrame, tied: pl.DataFrame) -> pl.DataFrame:
    flows = flows.with_columns(flows["dst_ip"].clone().scatter(tied["row"], tied["other_dst_ip"]))
    to_gateway = relayed.filter(pl.col("row") != pl.col("kept"))["row"]
    return without_rows(flows, pl.concat([to_gateway, relayed["other_row"], tied["other_row"]]))


def _may_have_gateway(flows: pl.DataFrame) -> bool:
    """Tell whether a log names a gateway, or any address sends on as many bytes as it was sent."""
    sent, received = flows.select(pl.col("src_ip", "dst_ip").hash() ^ pl.col("src_bytes").hash(1))
    return bool(flows["gateway"].count() or sent.is_in(received.implode()).any())


def _match(legs: pl.DataFrame, others: pl.DataFrame, *columns: str | pl.Expr) -> pl.DataFrame:
    return one_to_one(legs, others, hash_of("size", *columns), MAX_WINDOW_SKEW_US)


def _is_among(rows: pl.Series) -> pl.Expr:
    return pl.col("row").is_in(rows.implode())
