"""Small batches of records, written by hand."""

from datetime import UTC, datetime, timedelta

import polars as pl

from oddflow.readers.records import FLOW, Records

NOON = datetime(2024, 3, 1, 12, tzinfo=UTC)

_USUAL = {
    "src_ip": "10.0.0.1", "src_port": 50_000, "dst_ip": "203.0.113.9", "dst_port": 443,
    "protocol": "tcp", "duration": 1.0, "src_packets": 8, "dst_packets": 8, "src_bytes": 900,
    "dst_bytes": 2_000, "state": "SF", "one_way": False,
}  # fmt: skip


def row(type_=FLOW, second=0, **fields):
    assert set(fields) <= set(type_.schema)
    return type_, _USUAL | {"start": NOON + timedelta(seconds=second)} | fields


def records(*rows):
    tables = {}
    for type_, fields in rows:
        tables.setdefault(type_, []).append({name: fields.get(name) for name in type_.schema})
    return Records({type_: pl.DataFrame(rows, type_.schema) for type_, rows in tables.items()})
