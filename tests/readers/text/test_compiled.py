"""The compiled passes give what Polars' parsers give, or leave the text to them."""

import json
from dataclasses import replace

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from benchmarks.readers.log_writers import WRITERS, made_up_flows
from benchmarks.readers.vendor_writers import VENDOR_WRITERS
from oddflow import read_flows
from oddflow.readers.text import syntax
from oddflow.readers.text.compiled import columns
from oddflow.readers.text.delimited import Dialect
from oddflow.readers.text.json_lines import JSON_LINES
from oddflow.readers.text.lines import Lines
from oddflow.readers.text.numbers import to_numbers

WANTED = {"text": pl.String(), "whole": pl.Int64(), "decimal": pl.Float64()}
NAMES = "text", "whole", "unread", "decimal"
CSV = Dialect(",", decimal_mark=".", missing=("-",))

TEXTS = st.text('ab-é\0 \\/"', max_size=3) | st.text("ab", min_size=60, max_size=140)
WHOLES = st.integers(0, 999) | st.integers(-1, 10**15)
DECIMALS = st.from_regex(r"\A(0|[1-9][0-9]{0,18})(\.[0-9]{1,9})?\Z")
CELLS = st.tuples(
    TEXTS,
    WHOLES.map(str) | st.sampled_from(["", "-", "   7", "7 ", "1e3", "0x1", "1.5", "/", ":"]),
    st.sampled_from(["", "x", '"x,y"']),
    DECIMALS | st.sampled_from(["", "-", ".", "1.", ".5", "1.2.3", " 1.5", "-1.5"]),
)
OBJECTS = st.fixed_dictionaries(
    {},
    optional={
        "text": TEXTS | st.none() | st.booleans(),
        "whole": WHOLES | st.none() | WHOLES.map(str),
        "decimal": DECIMALS.map(float),
        "list": st.lists(TEXTS, max_size=3),
        "texts": st.sampled_from([1e-30, -0.5, [], [1, None], {"text": "inner"}]),
    },
)


def both_ways(read):
    """Read with Polars, and then in blocks and parts of a few lines each."""
    plain = read()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(syntax, "MIN_COMPILED_BYTES", 1)
        patch.setattr(columns, "_BLOCK_BYTES", 200)
        patch.setattr(columns, "_THREAD_BYTES", 100)
        patch.setattr(columns, "_SLOT_BITS", 2)
        return plain, read()


def assert_same(plain, compiled):
    assert compiled.misfits.tolist() == plain.misfits.tolist()
    for name in ("whole", "decimal"):
        assert to_numbers(compiled.frame[name]).equals(to_numbers(plain.frame[name]))
    assert compiled.frame["text"].equals(plain.frame["text"])


@given(
    st.lists(st.tuples(CELLS, st.sampled_from([4, 4, 4, 0, 2, 3, 5])), min_size=1, max_size=9),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([CSV, replace(CSV, quote=None), replace(CSV, fewest_cells=3)]),
)
def test_delimited_cells(rows, ending, dialect):
    text = "".join(",".join((*cells, '"x,y"')[:width]) + ending for cells, width in rows)
    lines = Lines.of(f"a,1,x,1\n{text}".encode())
    assert_same(*both_ways(lambda: dialect.read(lines, NAMES, WANTED)))


@given(st.lists(OBJECTS, min_size=1, max_size=6), st.booleans(), st.sampled_from([",:", None]))
def test_json_values(rows, only_ascii, gaps):
    text = "\n".join(json.dumps(r, separators=gaps, ensure_ascii=only_ascii) for r in rows)
    wanted = WANTED | {"list": pl.List(pl.String())}
    plain, compiled = both_ways(lambda: JSON_LINES.read(Lines.of(text.encode()), (), wanted))
    assert_same(plain, compiled)
    if compiled.coded:
        assert compiled.frame["list"].to_list() == [row.get("list") for row in rows]


def test_json_that_lost_a_character_is_judged_alike():
    line = r'{"text":"a\"b","whole":101,"x":[true,null,"c"],"y":false,"decimal":-1.5e+3}'
    assert both_ways(lambda: JSON_LINES.read(Lines.of(line.encode()), (), WANTED))[1].coded
    for at in range(len(line)):
        lines = Lines.of(f"{line}\n{line[:at]}{line[at + 1 :]}\n{line}".encode())
        assert_same(*both_ways(lambda lines=lines: JSON_LINES.read(lines, (), WANTED)))


@pytest.mark.parametrize("name", WRITERS | VENDOR_WRITERS)
def test_each_format_gives_the_same_flows(name, saved):
    path = saved((WRITERS | VENDOR_WRITERS)[name](made_up_flows(40)))
    assert_frame_equal(*both_ways(lambda: read_flows(path)), check_exact=True)
