"""Quoted cells may hold line breaks, as spreadsheets write them."""

import csv
import io
import random

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from oddflow import read_flows
from oddflow.errors import OddflowError
from oddflow.readers.text import streams
from oddflow.tables.reading.table import read_table


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("chunk_bytes", [500, 1 << 20])
def test_a_table_equals_what_the_csv_module_wrote(saved, monkeypatch, separator, chunk_bytes):
    monkeypatch.setattr(streams, "CHUNK_BYTES", chunk_bytes)
    rng = random.Random(0)
    notes = ["plain", "two\nlines", 'a "quote"\n\nand, more; text', "x\r\ny", "a,b"]
    rows = [[float(n), rng.choice(notes), rng.choice(notes), n / 4] for n in range(100)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["bytes\nsent", "a", "b", "rate"], *rows])
    expected = pl.DataFrame(rows, ["bytes sent", "a", "b", "rate"], orient="row")
    expected = expected.with_columns(pl.col("a", "b").str.replace_all("\r?\n", " "))
    assert_frame_equal(read_table(saved(text.getvalue())), expected)


def test_a_log_is_the_same_with_a_column_of_notes(flows, saved):
    noted = flows.with_columns(note=pl.lit("checked,\nfine")).rename({"src_bytes": "src\nbytes"})
    assert_frame_equal(read_flows(saved(noted.write_csv())), read_flows(flows))


def test_later_lines_keep_their_numbers(saved):
    with pytest.raises(OddflowError, match="line 6: 2 fields"):
        read_table(saved('a,b,c\n1,"x\ny",2\n3,z,4\n3,z,4\n5,z\n'))


def test_stray_quotes_do_not_swallow_the_rows_between_them(saved):
    rows = [f"{1700000000 + n},10.0.0.1,{note},10.0.0.2" for n, note in enumerate('x"y"z')]
    assert len(read_flows(saved("\n".join(["start,src_ip,note,dst_ip", *rows])))) == 5


def test_a_chunk_of_empty_lines_is_short(saved):
    with streams.open_stream(str(saved(b"\n" * (5 << 20)))) as stream:
        assert max(map(len, stream.chunks())) <= 1 << 20
