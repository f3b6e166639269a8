"""Join one-way records into two-way flows, with the client as the source."""

import numpy as np
import polars as pl

from oddflow.kernels.arrays import frozen
from oddflow.kernels.groups import Groups
from oddflow.net.states import SYN, connection_state
from oddflow.readers.schema import ATTEMPT_IDLE, END_US, OTHER_IDLE, SENSED_SCHEMA, TCP_IDLE, TIME
from oddflow.readers.stitch.sessionize import UNKNOWN_FLAGS, Integers, Records, Sessions, gather

# A log of interfaces stamps its windows up to a minute late, so one handshake can seem that long.
_LATE_STAMP = 60


def pair_records(records: pl.DataFrame) -> pl.DataFrame:
    """Give one flow for each session of traffic between two ports. `key` names those."""
    arrays = _as_arrays(records)
    sessions, session_of = _find_sessions(arrays)
    first, count = sessions.record, len(sessions.record)
    from_client = arrays.side == sessions.client[session_of]
    start, both = arrays.start[first], np.arange(count) * 2
    undated = session_of[records["duration"].is_null().to_numpy()]
    flows = {
        "start": pl.Series(start).cast(TIME),
        "protocol": records["protocol"].gather(first),
        "service": _last_by_name(records["service"], session_of, count),
        "duration": pl.Series((sessions.end - start) / 1e6).scatter(undated, None),
        "src_flags": pl.Series(sessions.flags.ravel()[both + sessions.client]),
        "dst_flags": pl.Series(sessions.flags.ravel()[both + 1 - sessions.client]),
    }
    straight = pl.Series(from_client[first])
    for name in ("ip", "port"):
        sender, receiver = records.select(f"src_{name}", f"dst_{name}")[first]
        flows[f"src_{name}"] = sender.zip_with(straight, receiver)
        flows[f"dst_{name}"] = receiver.zip_with(straight, sender)
    places = session_of * 2 + ~from_client
    records = _count_at_one_interface(records, places)
    for name in ("packets", "bytes"):
        sent, returned = records[f"src_{name}"], records[f"dst_{name}"]
        totals = _add_up(sent, returned, places, count)
        flows[f"src_{name}"], flows[f"dst_{name}"] = totals.gather(both), totals.gather(both + 1)
    return _with_state(pl.DataFrame(flows))


def _as_arrays(records: pl.DataFrame) -> Records:
    src_port, dst_port = pl.col("src_port").fill_null(0), pl.col("dst_port").fill_null(0)
    from_b = (src_port < dst_port) | (src_port == dst_port) & (pl.col("src_ip") > pl.col("dst_ip"))
    start, is_tcp = pl.col("start").to_physical(), pl.col("protocol").eq_missing("tcp")
    # Where an exporter has merged the two directions, the flags could be from either.
    flags = pl.when(is_tcp & (pl.col("dst_packets").fill_null(0) == 0)).then("tcp_flags")
    retry = pl.col("windowed").fill_null(False).cast(pl.Int32) * _LATE_STAMP + ATTEMPT_IDLE
    idle = pl.when(flags & SYN > 0).then(retry).when(is_tcp).then(TCP_IDLE).otherwise(OTHER_IDLE)
    columns = records.select(
        key=Groups(records["key"]).of_row,
        side=from_b.cast(pl.UInt8),
        idle=idle.cast(pl.Int32),
        start=start,
        end=END_US,
        flags=flags.cast(pl.UInt16).fill_null(UNKNOWN_FLAGS),
        src_port=src_port,
        dst_port=dst_port,
    )
    return Records(*(frozen(column.to_numpy()) for column in columns))


def _find_sessions(records: Records) -> tuple[Sessions, Integers]:
    size = len(records.key)
    # Among records with one start, a SYN goes first, so that the order of rows cannot matter.
    order = np.argsort(records.start * 2 + (records.flags & SYN == 0), kind="stable")
    latest = np.full(size, -1, np.int32)
    sessions = Sessions(
        record=np.empty(size, np.int64),
        end=np.empty(size, np.int64),
        starts=np.empty((size, 2), np.int64),
        flags=np.zeros((size, 2), np.uint16),
        client=np.empty(size, np.uint8),
    )
    session_of = np.empty(size, np.int64)
    count = gather(records, order, latest, sessions, session_of)
    return Sessions(*(array[:count] for array in sessions)), session_of  # type: ignore[arg-type]


def _count_at_one_interface(records: pl.DataFrame, places: Integers) -> pl.DataFrame:
    """Count each direction of a session only at the interface that saw the most of it."""
    if records["observer"].null_count() == len(records):
        return records
    interfaces = records["observer"].fill_null(0).to_numpy()
    any_one = np.empty(2 * len(records), np.uint32)
    any_one[places] = interfaces
    if not len(contested := places[any_one[places] != interfaces]):
        return records
    counts = pl.col("src_bytes", "src_packets")
    seen = records.select(counts, place=places, observer=interfaces).with_row_index()
    seen = seen.filter(np.isin(places, contested, kind="table"))
    totals = seen.group_by("place", "observer").agg(counts.sum())
    best = totals.sort("src_bytes", "src_packets").unique("place", keep="last")
    counted = np.ones(len(records), np.int64)
    counted[seen.join(best, on=("place", "observer"), how="anti")["index"].to_numpy()] = 0
    return records.with_columns(counts * pl.Series(counted))


def _add_up(sent: pl.Series, returned: pl.Series, places: Integers, count: int) -> pl.Series:
    """Give each session's total from the client, and then from the server."""
    totals = np.zeros(count * 2, np.int64)
    np.add.at(totals, places, sent.fill_null(0).to_numpy())
    if returned.max():
        np.add.at(totals, places ^ 1, returned.fill_null(0).to_numpy())
    unknown = places[sent.is_null().to_numpy()]
    # A side that has no record sent nothing, unless the other's records leave that open.
    open_sides = places[returned.is_null().to_numpy()] ^ 1
    open_sides = open_sides[~np.isin(open_sides, places)] if len(open_sides) else open_sides
    return pl.Series(totals).scatter(np.concatenate((unknown, unknown ^ 1, open_sides)), None)


def _last_by_name(names: pl.Series, session_of: Integers, count: int) -> pl.Series:
    chosen = pl.repeat(None, count, dtype=pl.String, eager=True)
    if names.null_count() == len(names):
        return chosen
    named = pl.DataFrame({"session": session_of, "name": names}).group_by("session").max()
    return chosen.scatter(named["session"], named["name"])


def _with_state(flows: pl.DataFrame) -> pl.DataFrame:
    flags = pl.col("src_flags", "dst_flags")
    blank = ("flow_id", "dst_name", "src_local", "dst_local", "sample_rate")
    return (
        flows.with_columns(pl.when(flags < UNKNOWN_FLAGS).then(flags))
        .with_columns(pl.lit(None, SENSED_SCHEMA[name]).alias(name) for name in blank)
        .with_columns(state=connection_state("src_flags", "dst_flags"))
        .select(SENSED_SCHEMA.names())
    )
