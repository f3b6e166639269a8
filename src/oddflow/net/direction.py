"""Which end of a flow is the client, and turning round the flows that have it wrong."""

import polars as pl

from oddflow.net.protocols import ICMP_REPLIES

# Where nothing else shows it, the client is the only end with a port this high.
FIRST_REGISTERED_PORT, FIRST_EPHEMERAL_PORT = 1024, 32768

_SRC, _DST = pl.col("src_port"), pl.col("dst_port")
PORTS_ARE_BACKWARD = pl.any_horizontal(
    (low > _SRC) & (low <= _DST) for low in (FIRST_REGISTERED_PORT, FIRST_EPHEMERAL_PORT)
)
IS_ICMP_REQUEST = (pl.col("protocol") == "icmp") & _SRC.is_in(list(ICMP_REPLIES))
# The sensor missed the first request, and took the sender of the first reply for the client.
IS_ICMP_REPLY = (
    (pl.col("protocol") == "icmp")
    & (_DST * 65536 + _SRC).is_in([ask * 65536 + reply for ask, reply in ICMP_REPLIES.items()])
    & (pl.col("dst_packets") > 0)
)


def turned(flows: pl.LazyFrame, backward: pl.Expr) -> pl.LazyFrame:
    """Swap each ``src_*`` column with its ``dst_*`` column, in the rows that are `backward`."""
    names = flows.collect_schema().names()
    pairs = [(name, f"dst_{name[4:]}") for name in names if name.startswith("src_")]
    swapped = (
        pl.when("backward").then(other).otherwise(this).alias(this)
        for pair in pairs
        if pair[1] in names
        for this, other in (pair, pair[::-1])
    )
    return flows.with_columns(backward=backward).with_columns(swapped).drop("backward")
