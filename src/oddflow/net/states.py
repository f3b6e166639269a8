"""Zeek's connection states, worked out from what other sensors record."""

from functools import cache
from itertools import product

import polars as pl

STATES = (
    "S0", "S1", "SF", "REJ", "S2", "S3", "RSTO", "RSTR", "RSTOS0", "RSTRH", "SH", "SHR", "OTH",
)  # fmt: skip

COMPLETE = ("S1", "S2", "S3", "SF")  # The handshake was made, and nobody reset it.

FIN, SYN, RST, ACK = 1, 2, 4, 16

# A SYN with every usual option, and a bare reset with Ethernet's padding, over IPv4.
LARGEST_SYN, _LARGEST_RESET = 64, 46
_IPV6_EXTRA = 20


def has_no_data(side: str) -> pl.Expr:
    """Tell whether the packets of one side of a TCP flow were no larger than a SYN can be."""
    return pl.col(f"{side}_bytes") <= (LARGEST_SYN + _IPV6_EXTRA) * pl.col(f"{side}_packets")


@cache
def connection_state(client: str | None = None, server: str | None = None) -> pl.Expr:
    """Derive the state of flows whose source is the client, given any columns of TCP flags."""
    client_flags, server_flags = (
        pl.col(name) if name else pl.lit(None, pl.UInt8) for name in (client, server)
    )
    protocol, sent, received = pl.col("protocol"), pl.col("src_packets"), pl.col("dst_packets")
    answered = pl.coalesce(received > 0, pl.col("dst_bytes") > 0)
    server_flags = pl.when(~answered).then(0).otherwise(server_flags)
    flagged = ((client_flags | server_flags) != 0).fill_null(False)
    extra = pl.col("src_ip").str.contains(":", literal=True).cast(pl.UInt8) * _IPV6_EXTRA
    only_syns = pl.col("src_bytes") <= sent * (LARGEST_SYN + extra)
    only_resets = (received == sent) & (pl.col("dst_bytes") <= received * (_LARGEST_RESET + extra))
    # Each fact and how many values it has. Together they number a row of a table of all cases.
    facts = (
        ((protocol == "tcp").cast(pl.UInt8) * 2 + (protocol == "udp"), 3),
        (pl.when(flagged).then((client_flags & 7) * 8 + (server_flags & 7)).otherwise(64), 65),
        (answered.cast(pl.UInt8).fill_null(2), 3),
        ((sent == 0).fill_null(False), 2),
        (only_syns.fill_null(False), 2),
        (only_resets.fill_null(False), 2),
    )
    case = pl.lit(0, pl.UInt16)
    for fact, size in facts:
        case = case * size + fact.cast(pl.UInt16)
    return pl.lit(_all_cases()).gather(case)


@cache
def _all_cases() -> pl.Series:
    either = (False, True)
    cases = product(("other", "udp", "tcp"), [*range(64), None], (*either, None), *[either] * 3)
    return pl.Series([_state(*case) for case in cases])


def _state(
    protocol: str,
    flags: int | None,
    answered: bool | None,
    unheard: bool,
    only_syns: bool,
    only_resets: bool,
) -> str | None:
    if protocol == "other":
        return "OTH"
    if protocol == "tcp" and flags is not None:
        return _from_flags(flags >> 3, flags & 7, bool(answered), unheard)
    if answered is None:
        return None
    if protocol == "udp":
        return "SHR" if unheard else "SF" if answered else "S0"
    # Without flags, only a failed attempt can be told: nothing but SYNs, and at most resets.
    if not answered:
        return "S0" if only_syns else "OTH"
    return "REJ" if only_syns and only_resets else None


def _from_flags(client: int, server: int, answered: bool, unheard: bool) -> str:
    asked, accepted = client & SYN, server & SYN
    rules = {
        "REJ": asked and not accepted and server & RST,
        "RSTOS0": asked and not accepted and client & RST,
        "SH": asked and not answered and client & FIN,
        "S0": asked and not answered,
        "SF": client & server & FIN,
        "RSTRH": unheard and server & RST,
        "SHR": unheard and server & FIN,
        "RSTO": client & RST,
        "RSTR": server & RST,
        "S2": asked and client & FIN,
        "S3": asked and server & FIN,
        "S1": asked and accepted,
    }
    return next((state for state, holds in rules.items() if holds), "OTH")
