"""What must hold for any bytes at all. The fuzzer and the property tests both call these."""

import json
import tempfile
from contextlib import suppress
from pathlib import Path

import polars as pl

from oddflow.errors import OddflowError
from oddflow.readers.formats.texts import MAX_TEXT
from oddflow.readers.logs.inputs import SplitReader, plan_inputs
from oddflow.readers.logs.options import ReadOptions
from oddflow.readers.logs.parser import LogParser
from oddflow.readers.records import FLOW, REQUEST, Records
from oddflow.readers.schema import REQUIRED, SENSED_SCHEMA
from oddflow.readers.stitch.nat.traces import from_inside
from oddflow.readers.stitch.pipeline import merge_records
from oddflow.readers.stitch.side_records import distinct
from oddflow.tables.reading.label_columns import split_labels
from oddflow.tables.reading.table import read_table

_OPTIONS = ReadOptions(year=2024, day_first=True)


def check_log(data: bytes) -> None:
    """A log gives sound records or an `OddflowError`, from a file or from a restarted parser."""
    middle = data.rfind(b"\n", 0, len(data) // 2) + 1
    with suppress(OddflowError):
        parser = LogParser("fuzz", _OPTIONS)
        first = parser.feed(data[:middle])
        parser = LogParser("fuzz", _OPTIONS, json.loads(json.dumps(parser.state())))
        _check_records(Records.concat([first, parser.feed(data[middle:])]))
        assert parser.report.counts[FLOW.name] + parser.report.bad_rows <= parser.report.lines
    # Only from a file are JSON documents and envelopes opened.
    with tempfile.TemporaryDirectory() as folder, suppress(OddflowError):
        (path := Path(folder, "log")).write_bytes(data)
        if data.lstrip()[:1] in b"[{t\xff\xfe":
            _check_records(Records.concat(SplitReader(plan_inputs(path, _OPTIONS)[0])))


def _check_records(records: Records) -> None:
    for record_type, table in distinct(records).items():
        assert table.schema == record_type.schema
        assert not any(table[name].has_nulls() for name in record_type.required)
        for name in {"query", "host", "server_name", "path", "user_agent"} & {*table.columns}:
            assert (table[name].str.len_chars() <= MAX_TEXT).all()
    assert not records[REQUEST]["path"].str.contains("[?#]").any()
    flows, _ = merge_records(from_inside(records)[FLOW])
    assert flows.schema == SENSED_SCHEMA
    assert not any(flows[name].has_nulls() for name in REQUIRED)
    for name in ("src_port", "dst_port"):
        assert flows[name].is_between(0, 65535).all()
    for name in ("duration", "src_packets", "dst_packets", "src_bytes", "dst_bytes"):
        assert flows[name].is_between(0, 2**62).all()


def check_table(data: bytes) -> None:
    """A table gives numbers and text or an `OddflowError`, and can be read again like itself."""
    with tempfile.TemporaryDirectory() as folder, suppress(OddflowError):
        (path := Path(folder, "table")).write_bytes(data)
        table = read_table(path)
        assert set(table.dtypes) <= {pl.Float64(), pl.String()}
        read_table(path, like=table.schema)
        split_labels(table)
