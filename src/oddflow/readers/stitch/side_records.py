"""Count each look-up, handshake, request and so on once."""

import polars as pl

from oddflow.readers.records import (
    ALERT,
    FILE,
    FLOW,
    HANDSHAKE,
    LOGIN,
    LOOKUP,
    REQUEST,
    Records,
    RecordType,
)
from oddflow.readers.schema import START_US
from oddflow.readers.stitch.keys import (
    MAX_CLOCK_SKEW_US,
    chain_numbers,
    hash_of,
    is_shared,
    without_rows,
)

_LONGEST_WAIT = pl.duration(seconds=60)
# What a later report of a connection that was still open may fill in or change.
_OUTCOMES = {
    "established", "certificate", "subject", "issuer", "self_signed", "fingerprint", "status",
    "request_bytes", "response_bytes", "mime_type", "answers", "rcode", "protocol", "ja3",
}  # fmt: skip
_QUESTION = "flow_id", "src_ip", "src_port", "query_id", "query", "query_type"
# What any sensor would write alike of one event on a connection.
_CONTENT = {
    ALERT: ("signature",),
    LOOKUP: ("query", "query_type"),
    HANDSHAKE: ("server_name",),
    REQUEST: ("method", "host", "path"),
    FILE: ("size",),
    LOGIN: (),
}


def distinct(records: Records) -> Records:
    """Drop repeats and other sensors' copies, and join each DNS question with its answer.

    Flows are left alone. It may be done in parts that each hold all the records of a source.
    """
    tables = {
        record_type: table if record_type is FLOW else _without_repeats(table, record_type)
        for record_type, table in records.items()
    }
    if LOOKUP in tables:
        tables[LOOKUP] = _join_questions(tables[LOOKUP])
    for record_type in filter(tables.__contains__, _CONTENT):
        if (copies := _copies(tables[record_type], record_type)) is None:
            continue
        tables[record_type] = without_rows(tables[record_type], copies["index"])
        if record_type is LOOKUP and ALERT in tables:  # An alert finds its look-up by the ID.
            ids = copies.drop_nulls().sort("kept").unique("flow_id", keep="first")
            tables[ALERT] = tables[ALERT].with_columns(
                pl.col("flow_id").replace(ids["flow_id"], ids["kept"])
            )
    return Records(tables)


def _copies(table: pl.DataFrame, record_type: RecordType) -> pl.DataFrame | None:
    """Find the rows that are like one with another ID, on the same ports at the same time.

    A sensor gives a connection one ID, so a second ID is a second sensor's. The one that saw most
    stays, or else the earliest, as with flows.
    """
    key = hash_of("src_ip", "src_port", "dst_ip", "dst_port", *_CONTENT[record_type])
    keys = table.select(key).to_series()
    if not (shared := is_shared(keys) & (table["src_port"] > 0).fill_null(False)).any():
        return None
    rows = table.with_columns(key=keys).with_row_index().filter(shared)
    rows = rows.select(
        "index", "key", "flow_id", begin=START_US, end=START_US, known=_known(record_type)
    )
    rows = rows.filter(pl.n_unique("flow_id").over("key") > 1).sort("key", "begin")
    if rows.is_empty():
        return None
    rows = rows.with_columns(event=chain_numbers("key", MAX_CLOCK_SKEW_US + 1))
    sensors = rows.group_by("event", "flow_id").agg(
        -pl.len().cast(pl.Int64), -pl.sum("known"), pl.min("begin")
    )
    best = sensors.sort("len", "known", "begin", "flow_id").unique("event", keep="first")
    rows = rows.join(best.select("event", kept="flow_id"), "event")
    return rows.filter(pl.col("flow_id").ne_missing(pl.col("kept")))


def _outcomes(record_type: RecordType) -> list[str]:
    return [n for n in record_type.schema if n in _OUTCOMES and n not in record_type.required]


def _known(record_type: RecordType) -> pl.Expr:
    filled = (pl.col(name).is_not_null() for name in _outcomes(record_type))
    return pl.sum_horizontal(pl.lit(0), *filled)


def _without_repeats(table: pl.DataFrame, record_type: RecordType) -> pl.DataFrame:
    """Of records that differ only in their outcome, keep the one that knows most."""
    outcomes = _outcomes(record_type)
    identity = [name for name in record_type.schema if name not in outcomes]
    # Few records share their microsecond, so most need no more than a look at that.
    shared = table["start"].to_physical().is_duplicated()
    if not shared.any():
        return table
    plain = [name for name in outcomes if not table.schema[name].is_nested()]
    suspects = table.with_row_index("_row").filter(shared)
    suspects = suspects.filter(suspects.select(identity).hash_rows().is_duplicated())
    repeats = suspects.sort(_known(record_type), *plain, descending=True, nulls_last=True).filter(
        ~pl.struct(identity).is_first_distinct()
    )
    return without_rows(table, repeats["_row"])


def _join_questions(lookups: pl.DataFrame) -> pl.DataFrame:
    """Give an answer the time of the question just before it, and drop that question."""
    is_half = lookups["is_reply"].is_not_null()
    if not is_half.any():
        return lookups
    key, start, is_reply = pl.col("_key"), pl.col("start"), pl.col("is_reply")
    halves = lookups.filter(is_half)
    halves = halves.with_columns(_key=halves.select(_QUESTION).hash_rows())
    answers = is_reply & ~is_reply.shift() & (key == key.shift())
    answers = (answers & (start - start.shift() <= _LONGEST_WAIT)).fill_null(False)
    joined = (
        halves.sort("_key", "start", "is_reply")
        .with_columns(_answers=answers)
        .with_columns(
            start=pl.when("_answers").then(start.shift()).otherwise(start),
            is_reply=pl.when(~pl.col("_answers")).then(is_reply),
        )
        .filter(~pl.col("_answers").shift(-1, fill_value=False))
    )
    return pl.concat([lookups.filter(~is_half), joined.select(lookups.columns)])
