"""Join one-way records into two-way flows, with the client as the source."""

import numpy as np
import polars as pl

from oddflow.kernels.arrays import Array, Ints, frozen
from oddflow.kernels.groups import Groups
from oddflow.net import backscatter
from oddflow.net.addresses import is_local
from oddflow.net.direction import IS_ICMP_REQUEST
from oddflow.net.services import IS_TCP
from oddflow.net.states import ACK, RST, SYN, connection_state, has_no_data
from oddflow.readers.schema import ATTEMPT_IDLE, END_US, OTHER_IDLE, START_US, TCP_IDLE, TIME
from oddflow.readers.stitch.keys import DST_PORT, SRC_PORT, connection_hash
from oddflow.readers.stitch.nat.routers import private_addresses
from oddflow.readers.stitch.parts.sessionize import (
    NEVER,
    UNKNOWN_FLAGS,
    Parts,
    Sessions,
    sessionize,
)
from oddflow.readers.stitch.parts.totals import side_totals
from oddflow.units import SECOND_US

# Windows are stamped up to this many seconds late, so one handshake can seem that long.
_LATE_STAMP = 60
_IS_LARGER_THAN_A_RESET = pl.col("src_bytes") > 40 * pl.col("src_packets")
_ENDS = ["src_ip", "src_port", "dst_ip", "dst_port", "protocol"]
# What any of a session's records may know.
_DETAILS = "flow_id", "service", "dst_name", "sample_rate", "observer", "gateway", "windowed"


def pair_records(records: pl.DataFrame) -> pl.DataFrame:
    """Give one flow for each session of traffic between two ports, with some record columns."""
    parts, sessions, session_of = _find_sessions(records)
    if (translated := _with_private_addresses(records, parts, sessions, session_of)) is not None:
        records = translated
        parts, sessions, session_of = _find_sessions(records)
    first, count = sessions.record, len(sessions.record)
    unasked = _unasked_replies(records, sessions)
    sessions.client[unasked] ^= 1
    from_server = parts.side != sessions.client[session_of]
    start, client = parts.start[first], np.arange(count) * 2 + sessions.client
    undated = session_of[records["duration"].is_null().to_numpy()]
    flows = (
        _ends(records, first, from_server[first])
        .lazy()
        .with_columns(
            start=pl.Series(start).cast(TIME),
            duration=pl.Series((sessions.end - start) / SECOND_US).scatter(undated, None),
            src_flags=sessions.flags.ravel()[client],
            dst_flags=sessions.flags.ravel()[client ^ 1],
            unasked=unasked,
            **side_totals(records, session_of * 2 + from_server, count),
            **{name: _greatest(records[name], session_of, count) for name in _DETAILS},
        )
    )
    return _with_state(flows).collect()


def _unasked_replies(records: pl.DataFrame, sessions: Sessions) -> Array:
    """Tell which sessions are backscatter, or a blocked reply to no request.

    A private address gets no backscatter, so there the exporter has only missed the request.
    """
    client = np.arange(len(sessions.record)) * 2 + sessions.client
    sent, received = (sessions.flags.ravel()[side] for side in (client, client ^ 1))
    unasked: Array = (sent == RST) & (received == SYN | ACK)
    if len(lone := np.flatnonzero(sessions.starts.ravel()[client] == NEVER)):
        is_bare = IS_TCP & has_no_data("src") & pl.col("sample_rate").is_null()
        answers_syn = pl.coalesce(pl.col("tcp_flags") & SYN > 0, _IS_LARGER_THAN_A_RESET)
        is_stray = pl.col("blocked") | is_bare & answers_syn & ~is_local(pl.col("dst_ip"), ())
        is_unasked = is_stray & (pl.col("dst_packets").fill_null(0) == 0)
        replies = records.select(*set(is_unasked.meta.root_names()))[sessions.record[lone]]
        unasked[lone] = replies.select(is_unasked.fill_null(False)).to_series()
    return unasked


def _ends(records: pl.DataFrame, rows: Ints, backward: Array) -> pl.DataFrame:
    """Give the ends of some records, turned round where they are `backward`."""
    ends = [records["protocol"].rechunk().gather(rows)]
    for part in ("ip", "port"):
        both = pl.concat([records[f"src_{part}"], records[f"dst_{part}"]], rechunk=True)
        for side, is_second in (("src", backward), ("dst", ~backward)):
            ends.append(both.gather(rows + len(records) * is_second).alias(f"{side}_{part}"))
    return pl.DataFrame(ends)


def _find_sessions(records: pl.DataFrame) -> tuple[Parts, Sessions, Ints]:
    from_b = (SRC_PORT < DST_PORT) | (SRC_PORT == DST_PORT) & (pl.col("src_ip") > pl.col("dst_ip"))
    is_tcp = pl.col("protocol").eq_missing("tcp")
    # Where an exporter has merged the two directions, the flags could be from either.
    flags = pl.when(is_tcp & (pl.col("dst_packets").fill_null(0) == 0)).then("tcp_flags")
    retry = pl.col("windowed").fill_null(False).cast(pl.Int32) * _LATE_STAMP + ATTEMPT_IDLE
    idle = pl.when(flags & SYN > 0).then(retry).when(is_tcp).then(TCP_IDLE).otherwise(OTHER_IDLE)
    # An ICMP request shows the client as a SYN does.
    evidence = pl.when(IS_ICMP_REQUEST).then(SYN).otherwise(flags)
    key, *columns = records.select(
        key=connection_hash(),
        side=from_b.cast(pl.UInt8),
        idle=idle.cast(pl.Int32),
        start=START_US,
        end=END_US,
        flags=evidence.cast(pl.UInt16).fill_null(UNKNOWN_FLAGS),
        src_port=SRC_PORT,
        dst_port=DST_PORT,
    )
    parts = Parts(frozen(Groups(key).of_row), *(frozen(column.to_numpy()) for column in columns))
    return parts, *sessionize(parts)


def _with_private_addresses(
    records: pl.DataFrame, parts: Parts, sessions: Sessions, session_of: Ints
) -> pl.DataFrame | None:
    """Put the private address back in the records that a router translated, if there are any."""
    is_lone = (sessions.starts[:, 0] == NEVER) | (sessions.starts[:, 1] == NEVER)
    is_lone[session_of[(records["dst_bytes"] > 0).arg_true().to_numpy()]] = False
    lone = np.flatnonzero(is_lone)
    first = sessions.record[lone]
    src, dst = parts.src_port[first].astype(np.int64), parts.dst_port[first].astype(np.int64)
    lone = lone[pl.Series(src << 16 | dst).is_in(pl.Series(dst << 16 | src).implode()).to_numpy()]
    if not len(first := sessions.record[lone]):
        return None
    halves = records.select(_ENDS)[first].with_columns(
        row=lone, begin=parts.start[first], end=sessions.end[lone]
    )
    found = private_addresses(halves)
    if found.is_empty():
        return None
    rows = pl.DataFrame({"row": session_of}).with_row_index().join(found, on="row")
    return records.with_columns(
        records[name].clone().scatter(rows["index"], rows[name]) for name in ("src_ip", "dst_ip")
    )


def _greatest(values: pl.Series, session_of: Ints, count: int) -> pl.Series:
    chosen = pl.repeat(None, count, dtype=values.dtype, eager=True)
    if values.null_count() == len(values):
        return chosen
    if values.dtype == pl.String:
        named = pl.DataFrame({"session": session_of, "name": values}).group_by("session").max()
        return chosen.scatter(named["session"], named["name"])
    greatest = np.full(count, -1)
    np.maximum.at(greatest, session_of, values.cast(pl.Int64).fill_null(-1).to_numpy())
    return pl.Series(greatest).cast(pl.UInt32, strict=False).cast(values.dtype)


def _with_state(flows: pl.LazyFrame) -> pl.LazyFrame:
    flags = pl.col("src_flags", "dst_flags")
    refused = pl.col("blocked") & (pl.col("protocol") == "tcp")
    # A sample of packets says nothing of how a connection began or ended.
    state = pl.coalesce(
        pl.when("unasked", IS_TCP).then(pl.lit(backscatter.STATE)),
        pl.when(refused).then(pl.lit("S0")),
        pl.when(pl.col("sample_rate").is_null()).then(connection_state("src_flags", "dst_flags")),
    )
    return (
        flows.with_columns(pl.when(flags < UNKNOWN_FLAGS).then(flags))
        .with_columns(state=state)
        .drop("src_flags", "dst_flags", "blocked", "unasked")
    )
