"""JSON gives the same rows however it is wrapped, indented or cut into blocks."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from benchmarks.readers.log_writers import zeek_json
from oddflow import read_flows
from oddflow.readers.logs.whole import read_logs
from oddflow.readers.text.documents import depth_of_rows, objects_as_lines

TEXT = st.text('{}[]"\\,\né', max_size=5)
VALUES = st.recursive(
    TEXT, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=4
)
WRAPPERS = [
    lambda rows: rows,
    lambda rows: {"records": rows},
    lambda rows: {"took": 1, "hits": {"total": {"value": 9}, "hits": rows}},
]


@given(
    st.lists(st.dictionaries(TEXT, VALUES), min_size=1),
    st.sampled_from(WRAPPERS),
    st.sampled_from([None, 2]),
    st.integers(1, 50),
)
def test_objects_come_out_as_they_went_in(rows, wrap, indent, size):
    text = json.dumps(wrap(rows), indent=indent).encode() * 2
    blocks = (text[start : start + size] for start in range(0, len(text), size))
    lines = b"".join(objects_as_lines(blocks, depth_of_rows(text))).splitlines()
    assert list(map(json.loads, lines)) == rows * 2


@pytest.mark.parametrize("indent", [None, 1])
def test_a_log_as_an_array_or_as_indented_objects(indent, flows, saved):
    rows = list(map(json.loads, zeek_json(flows).splitlines()))
    assert_frame_equal(read_flows(saved(json.dumps(rows, indent=indent))), flows)
    assert_frame_equal(
        read_flows(saved("\n".join(json.dumps(r, indent=indent) for r in rows))), flows
    )


def test_an_array_that_breaks_off_is_never_complete(flows, saved):
    text = "[" + zeek_json(flows).replace("\n", ",")
    found, report = read_logs(saved(text[:-30]))
    assert (len(found), report.complete) == (len(flows) - 1, False)
