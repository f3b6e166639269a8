"""Pairs are read back as they were written, whatever their values hold."""

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from oddflow.readers.text.key_value import CEF, KEY_VALUE
from oddflow.readers.text.lines import Lines

KEYS = "src", "srcip", "ip", "a.b"
WORDS = st.lists(st.sampled_from([*KEYS, "=", " ", ",", '"', "\\", "|", "é"]), max_size=6)
ROWS = st.lists(st.dictionaries(st.sampled_from(KEYS), WORDS.map("".join)), min_size=1, max_size=5)


def read(syntax, lines):
    cells = syntax.read(Lines.of("\n".join(lines).encode()), (), dict.fromkeys(KEYS, pl.String()))
    rows = [{key: cell for key, cell in row.items() if cell} for row in cells.frame.to_dicts()]
    return rows, cells.misfits.tolist()


def escaped(rows, special):
    table = {ord(each): f"\\{each}" for each in f"\\{special}"}
    return [{key: f"<{text.translate(table)}>" for key, text in row.items()} for row in rows]


@given(ROWS, st.sampled_from([" ", ",", ", "]))
def test_quoted_values_hide_no_keys(rows, gap):
    rows = escaped(rows, '"')
    lines = [
        gap.join(["x=1", "y=", *(f'{k.upper()}="{v}"' for k, v in row.items())]) for row in rows
    ]
    assert read(KEY_VALUE, lines) == (rows, [])


@given(ROWS)
def test_a_cef_value_runs_to_the_next_key(rows):
    rows = escaped(rows, "=")
    header = r"CEF:0|a \| src=no|b|1|c|d|3|"
    lines = [header + " ".join(f"{key}={text}" for key, text in row.items()) for row in rows]
    assert read(CEF, lines) == (rows, [])


def test_a_line_that_is_cut_inside_quotes_or_has_no_pairs_is_no_row():
    lines = ['ip=1 src="a', "hello", "", "ip=2 ip=3\r"]
    assert read(KEY_VALUE, lines) == ([{"ip": "2"}], [0, 1, 2])
