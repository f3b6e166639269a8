"""Count each look-up, handshake, request and so on once."""

import polars as pl

from oddflow.readers.records import FLOW, LOOKUP, Records, RecordType

_LONGEST_WAIT = pl.duration(seconds=60)
# What a later report of a connection that was still open may fill in or change.
_OUTCOMES = {
    "established", "certificate", "subject", "issuer", "self_signed", "fingerprint", "status",
    "request_bytes", "response_bytes", "mime_type", "answers", "rcode", "protocol",
}  # fmt: skip
_QUESTION = "flow_id", "src_ip", "src_port", "query_id", "query", "query_type"


def distinct(records: Records) -> Records:
    """Drop repeated records, and join each DNS question with its answer. Flows are left alone.

    It may be done in parts, as long as all records of one source are in the same part.
    """
    tables = {
        record_type: table if record_type is FLOW else _without_repeats(table, record_type)
        for record_type, table in records.items()
    }
    if LOOKUP in tables:
        tables[LOOKUP] = _join_questions(tables[LOOKUP])
    return Records(tables)


def _without_repeats(table: pl.DataFrame, record_type: RecordType) -> pl.DataFrame:
    """Of records that differ only in their outcome, keep the one that knows most."""
    outcomes = [n for n in record_type.schema if n in _OUTCOMES and n not in record_type.required]
    identity = [name for name in record_type.schema if name not in outcomes]
    # Few records share their microsecond, so most need no more than a look at that.
    shared = table["start"].to_physical().is_duplicated()
    if not shared.any():
        return table
    known = pl.sum_horizontal(pl.lit(0), *(pl.col(name).is_not_null() for name in outcomes))
    plain = [name for name in outcomes if not table.schema[name].is_nested()]
    suspects = table.with_row_index("_row").filter(shared)
    suspects = suspects.filter(suspects.select(identity).hash_rows().is_duplicated())
    repeats = suspects.sort(known, *plain, descending=True, nulls_last=True).filter(
        ~pl.struct(identity).is_first_distinct()
    )
    keep = pl.repeat(True, len(table), eager=True).scatter(repeats["_row"], False)
    return table.filter(keep) if len(repeats) else table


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
