"""Zeek's connection states, worked out from what other sensors record."""

import polars as pl

STATES = (
    "S0", "S1", "SF", "REJ", "S2", "S3", "RSTO", "RSTR", "RSTOS0", "RSTRH", "SH", "SHR", "OTH",
)  # fmt: skip

FIN, SYN, RST, ACK = 1, 2, 4, 16

# A SYN with every usual option, and a bare reset with Ethernet's padding, over IPv4.
_LARGEST_SYN, _LARGEST_RESET = 64, 46
_IPV6_EXTRA = 20


def has(flags: pl.Expr, bit: int) -> pl.Expr:
    """Tell whether a TCP flag is set."""
    return (flags & bit) != 0


def connection_state(client_flags: pl.Expr, server_flags: pl.Expr) -> pl.Expr:
    """Derive the state of flows whose source is the client. Flags are null where unknown."""
    protocol, answered = pl.col("protocol"), pl.col("dst_packets") > 0
    answered = pl.coalesce(answered, pl.col("dst_bytes") > 0)
    server_flags = pl.when(~answered).then(0).otherwise(server_flags)
    return (
        pl.when((protocol == "tcp") & ((client_flags | server_flags) != 0))
        .then(_from_flags(client_flags, server_flags, answered))
        .when(protocol == "tcp")
        .then(_from_sizes(answered))
        .when(protocol != "udp")
        .then(pl.lit("OTH"))
        .when(protocol == "udp")
        .then(_first(SHR=pl.col("src_packets") == 0, SF=answered, S0=~answered))
    )


def _first(**cases: pl.Expr) -> pl.Expr:
    """Name the first case that holds."""
    # Small integers are several times cheaper to choose between than strings.
    codes = (
        pl.when(holds).then(pl.lit(code, pl.UInt8)) for code, holds in enumerate(cases.values())
    )
    return pl.lit(pl.Series(list(cases))).gather(pl.coalesce(codes))


def _from_flags(client: pl.Expr, server: pl.Expr, answered: pl.Expr) -> pl.Expr:
    asked, accepted = has(client, SYN), has(server, SYN)
    unheard = pl.col("src_packets") == 0
    return _first(
        REJ=asked & ~accepted & has(server, RST),
        RSTOS0=asked & ~accepted & has(client, RST),
        SH=asked & ~answered & has(client, FIN),
        S0=asked & ~answered,
        SF=has(client, FIN) & has(server, FIN),
        RSTRH=unheard & has(server, RST),
        SHR=unheard & has(server, FIN),
        RSTO=has(client, RST),
        RSTR=has(server, RST),
        S2=asked & has(client, FIN),
        S3=asked & has(server, FIN),
        S1=asked & accepted,
        OTH=client.is_not_null(),
    )


def _from_sizes(answered: pl.Expr) -> pl.Expr:
    """Without flags, only a failed attempt can be told: nothing but SYNs, and at most resets."""
    extra = pl.col("src_ip").str.contains(":", literal=True) * _IPV6_EXTRA
    sent, received = pl.col("src_packets"), pl.col("dst_packets")
    only_syns = (sent > 0) & (pl.col("src_bytes") <= sent * (_LARGEST_SYN + extra))
    only_resets = (received == sent) & (pl.col("dst_bytes") <= received * (_LARGEST_RESET + extra))
    return _first(S0=only_syns & ~answered, REJ=only_syns & only_resets, OTH=~answered)
