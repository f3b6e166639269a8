"""What must hold for any bytes at all. The fuzzer and the property tests both call these."""

import json
import tempfile
from contextlib import suppress
from pathlib import Path

import polars as pl

from oddflow.errors import OddflowError
from oddflow.readers.logs.options import ReadOptions
from oddflow.readers.logs.parser import LogParser
from oddflow.readers.records import FLOW, Records
from oddflow.readers.schema import RECORD_SCHEMA, REQUIRED, SENSED_SCHEMA
from oddflow.readers.stitch.dedupe import merge_records
from oddflow.tables.reading.label_columns import split_labels
from oddflow.tables.reading.table import read_table

_OPTIONS = ReadOptions(year=2024, day_first=True)


def check_log(data: bytes) -> None:
    """A log gives sound flows or an `OddflowError`, also when the parser is restarted midway."""
    middle = data.rfind(b"\n", 0, len(data) // 2) + 1
    with suppress(OddflowError):
        parser = LogParser("fuzz", _OPTIONS)
        first = parser.feed(data[:middle])
        parser = LogParser("fuzz", _OPTIONS, json.loads(json.dumps(parser.state())))
        records = Records.concat([first, parser.feed(data[middle:])])[FLOW]
        assert records.schema == RECORD_SCHEMA
        assert parser.report.records + parser.report.bad_rows <= parser.report.lines
        flows, _ = merge_records(records)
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
