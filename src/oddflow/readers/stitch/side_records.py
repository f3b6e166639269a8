"""Count each look-up, handshake, request and so on once."""

from collections.abc import Mapping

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
from oddflow.readers.stitch.clusters import suspects
from oddflow.readers.stitch.keys import (
    SRC_PORT,
    hash_of,
    is_shared,
    split,
    without_rows,
)
from oddflow.readers.stitch.matching import with_best_sensor
from oddflow.readers.stitch.skews import Skews, doubled

_ID = pl.col("flow_id")
_LIKENESS = "flow_id", "src_ip", "src_port", "dst_ip", "dst_port"
_IS_NAMED = _ID.is_not_null() & (SRC_PORT > 0)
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
    if (copies := _copies(tables)) is None:
        return Records(tables)
    for record_type in filter(tables.__contains__, _CONTENT):
        rows = copies.filter(type=record_type.name)["index"]
        tables[record_type] = without_rows(tables[record_type], rows)
    if ALERT in tables:  # An alert finds its look-up by the ID.
        ids = copies.filter(type=LOOKUP.name).drop_nulls().sort("kept")
        ids = ids.unique("flow_id", keep="first")
        tables[ALERT] = tables[ALERT].with_columns(_ID.replace(ids["flow_id"], ids["kept"]))
    return Records(tables)


def _copies(tables: Mapping[RecordType, pl.DataFrame]) -> pl.DataFrame | None:
    """Give the `type` and `index` of each row that another sensor wrote too, and the ID `kept`."""
    tables = {type_: tables[type_] for type_ in _CONTENT if type_ in tables}
    if not (alike := [rows for type_ in tables if len(rows := _like_rows(tables[type_], type_))]):
        return None
    unnamed, named = split(pl.concat(alike), pl.col("is_named"))
    # A sensor gives a connection one ID, so a second ID on the same ports is another sensor's.
    named = with_best_sensor(named, "flow_id")
    copies = [named.filter(pl.col("kept") != _ID)]
    if len(unnamed):
        events = named.filter((pl.len() == _ID.n_unique()).over("run")).with_columns(key="run")
        # Like rows of one connection are not copies, so only the first meets another's first.
        nth = pl.when(_ID.is_not_null()).then(pl.col("begin").rank("ordinal").over("key", _ID))
        unnamed = unnamed.with_columns(key=hash_of("key", nth)).sort(_ID)
        total = sum(table.select((~_IS_NAMED).sum()).item() for table in tables.values())
        found = doubled(unnamed, Skews.of(events), pl.zeros(total, pl.Int32, eager=True))
        found = found.sort(-pl.col("known"), "begin", _ID).with_columns(
            kept=_ID.first().over("group")
        )
        copies.append(found.filter(~pl.col("group").is_first_distinct()))
    return pl.concat(rows["type", "index", "flow_id", "kept"] for rows in copies)


def _like_rows(table: pl.DataFrame, record_type: RecordType) -> pl.DataFrame:
    """Find the rows that say the same as another, and are not all of one sensor's connection."""
    name = pl.lit(record_type.name)
    key = hash_of("src_ip", "src_port", "dst_ip", "dst_port", *_CONTENT[record_type]) ^ name.hash()
    if (
        rows := suspects(table.select(pl.col("start", *_LIKENESS, *_CONTENT[record_type])))
    ).is_empty():
        return rows
    rows = rows.with_columns(key=key, index="row")
    keys = rows.filter(_ID.is_null() | (pl.col("key") ^ _ID.hash()).is_first_distinct())["key"]
    rows = rows.filter(pl.col("key").is_in(keys.filter(is_shared(keys)).implode()))
    return (
        table[rows["index"]]
        .with_columns(rows["index", "key"])
        .select(
            *("index", "key", "flow_id"),
            type=name,
            begin=START_US,
            duration=0,
            host=0,  # A host may do all things in pairs, so only the whole log can show a skew.
            known=_known(record_type),
            is_named=_IS_NAMED,
        )
    )


def _outcomes(record_type: RecordType) -> list[str]:
    return [n for n in record_type.schema if n in _OUTCOMES and n not in record_type.required]


def _known(record_type: RecordType) -> pl.Expr:
    filled = (pl.col(name).is_not_null() for name in _outcomes(record_type))
    return pl.sum_horizontal(pl.lit(0), *filled).cast(pl.Int32)


def _without_repeats(table: pl.DataFrame, record_type: RecordType) -> pl.DataFrame:
    """Of records that differ only in their outcome, keep the one that knows most."""
    outcomes = _outcomes(record_type)
    identity = [name for name in record_type.schema if name not in outcomes]
    # Few records share their microsecond, so most need no more than a look at that.
    shared = is_shared(table["start"].to_physical())
    if not shared.any():
        return table
    plain = [name for name in outcomes if not table.schema[name].is_nested()]
    rows = table.with_row_index("_row").filter(shared)
    rows = rows.filter(rows.select(identity).hash_rows().is_duplicated())
    repeats = rows.sort(_known(record_type), *plain, descending=True, nulls_last=True).filter(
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
