"""Join one-way records into two-way flows, and work out which end is the client."""

import polars as pl

from oddflow.readers.schema import SENSED_SCHEMA, TIME
from oddflow.readers.states import ACK, SYN, connection_state, has

# Silence that ends a flow, in microseconds. These are Zeek's timeouts.
_TCP_IDLE, _OTHER_IDLE = 300 * 10**6, 60 * 10**6
# A SYN this long after the last packet starts a connection of its own, as in Zeek.
_RETRY = 5 * 10**6

_FIRST_REGISTERED_PORT, _FIRST_EPHEMERAL_PORT = 1024, 32768
_KEY = ("a_ip", "a_port", "b_ip", "b_port", "protocol")


def pair_records(records: pl.DataFrame) -> pl.DataFrame:
    """Give one flow for each spell of traffic between two ports."""
    spells = _number_spells(_name_ends(records.lazy()))
    return _orient(_total_spells(spells)).select(SENSED_SCHEMA.names()).collect()


def _name_ends(records: pl.LazyFrame) -> pl.LazyFrame:
    """Call the two ends a and b, in an order that is the same for both directions."""
    src_port, dst_port = pl.col("src_port").fill_null(-1), pl.col("dst_port").fill_null(-1)
    from_a = (src_port > dst_port) | (src_port == dst_port) & (pl.col("src_ip") <= pl.col("dst_ip"))
    start = pl.col("start").to_physical()
    flags, forward = pl.col("tcp_flags"), pl.col("from_a")
    return records.with_columns(from_a=from_a).select(
        "protocol",
        "from_a",
        "service",
        *_by_side(forward, ("src", "dst"), ("a", "b"), "ip", "port", "packets", "bytes"),
        start=start,
        end=start + (pl.col("duration").fill_null(0) * 1e6).round().cast(pl.Int64),
        timed=pl.col("duration").is_not_null(),
        flags=pl.when(pl.col("protocol") == "tcp").then(flags),
    )


def _by_side(
    straight: pl.Expr, old: tuple[str, str], new: tuple[str, str], *names: str
) -> list[pl.Expr]:
    """Rename the two sides' columns, crossing them over in the rows that are not `straight`."""
    return [
        pl.when(straight)
        .then(f"{this}_{name}")
        .otherwise(f"{other}_{name}")
        .alias(f"{side}_{name}")
        for name in names
        for side, this, other in zip(new, old, old[::-1], strict=True)
    ]


def _number_spells(records: pl.LazyFrame) -> pl.LazyFrame:
    """Sort records by ports and time, and number the runs that are one connection each."""
    # Sorting by a hash is far cheaper than by addresses. The key is still compared in full below.
    ordered = records.with_columns(key=pl.struct(_KEY).hash()).sort(
        "key", "start", "end", "from_a", "flags"
    )
    same_key = pl.all_horizontal(pl.col(name).eq_missing(pl.col(name).shift()) for name in _KEY)
    ordered = ordered.with_columns(run=(~same_key).cum_sum())
    silence = pl.col("start") - pl.col("end").cum_max().over("run").shift()
    flags = pl.col("flags")
    idle = pl.when(pl.col("protocol") == "tcp").then(_TCP_IDLE).otherwise(_OTHER_IDLE)
    reopened = (has(flags, SYN) & (silence > _RETRY)).fill_null(False)
    fresh = pl.col("run").diff().fill_null(1) != 0
    return ordered.with_columns(spell=(fresh | (silence > idle) | reopened).cum_sum().set_sorted())


def _total_spells(records: pl.LazyFrame) -> pl.LazyFrame:
    totals = []
    for side, sent in (("a", pl.col("from_a")), ("b", ~pl.col("from_a"))):
        records = records.with_columns(
            pl.when(sent).then(name).alias(f"{side}_{name}") for name in ("start", "flags")
        )
        totals += [
            pl.col(f"{side}_packets", f"{side}_bytes").sum(),
            pl.col(f"{side}_start").min(),
            pl.col(f"{side}_flags").bitwise_or(),
        ]
    known = {
        f"has_{name}": pl.coalesce(f"a_{name}", f"b_{name}").is_not_null()
        for name in ("packets", "bytes")
    }
    return (
        records.with_columns(**known)
        .group_by("spell", maintain_order=True)
        .agg(
            pl.col(*_KEY).first(),
            pl.col("start").min(),
            pl.col("end", "service").max(),
            pl.col("timed", *known).any(),
            *totals,
        )
    )


def _a_is_client() -> pl.Expr:
    """Go by the best evidence there is. End a has the higher port."""
    a_flags, b_flags = pl.col("a_flags").fill_null(0), pl.col("b_flags").fill_null(0)
    a_opens, b_opens = ((flags & (SYN | ACK)) == SYN for flags in (a_flags, b_flags))
    a_start, b_start = pl.col("a_start"), pl.col("b_start")
    a_first = pl.coalesce(a_start <= b_start, b_start.is_null())
    # Whole seconds, as AWS writes them, mark a reporting window and not the first packet.
    precise = (a_start % 10**6 != 0) | (b_start % 10**6 != 0)
    handshake = has(a_flags, SYN) & has(b_flags, SYN) & precise & (a_start != b_start)
    a_port, b_port = pl.col("a_port"), pl.col("b_port")
    well_known = (b_port < _FIRST_REGISTERED_PORT) & (a_port >= _FIRST_REGISTERED_PORT)
    answered = a_start.is_not_null() & b_start.is_not_null()
    ephemeral = (b_port < _FIRST_EPHEMERAL_PORT) & (a_port >= _FIRST_EPHEMERAL_PORT)
    return (
        pl.when(a_opens != b_opens)
        .then(a_opens)
        .when(handshake)
        .then(a_first)
        .when(well_known | (ephemeral & answered))
        .then(True)
        .otherwise(a_first)
    )


def _orient(spells: pl.LazyFrame) -> pl.LazyFrame:
    counts = (
        pl.when(f"has_{name}").then(pl.col(f"a_{name}", f"b_{name}"))
        for name in ("packets", "bytes")
    )
    names = "ip", "port", "packets", "bytes", "flags"
    blank = pl.lit(None, pl.String)
    flows = spells.with_columns(*counts, client=_a_is_client()).select(
        "protocol",
        *_by_side(pl.col("client"), ("a", "b"), ("src", "dst"), *names),
        start=pl.col("start").cast(TIME),
        duration=pl.when("timed").then(((pl.col("end") - pl.col("start")) / 1e6).round(6)),
        flow_id=blank,
        service="service",
        src_local=pl.lit(None, pl.Boolean),
        dst_local=pl.lit(None, pl.Boolean),
    )
    client_flags = pl.when(pl.col("src_packets") == 0).then(0).otherwise("src_flags")
    return flows.with_columns(state=connection_state(client_flags, pl.col("dst_flags")))
