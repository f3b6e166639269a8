import csv
import io
import json
import subprocess
import sys
from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddflow.cli.output import print_rows
from oddflow.report.rows import TextTable, csv_lines, json_lines

texts = st.lists(st.text(st.characters(codec="utf-8")), min_size=1, max_size=5)


@pytest.mark.parametrize("formula", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "  =A1", "a;=A1"])
@pytest.mark.parametrize("kind", [pl.String, pl.Categorical])
def test_formulas_stay_text_in_cells_and_headers(formula, kind):
    frame = pl.DataFrame({formula: pl.Series([formula], dtype=kind)})
    for (cell,) in csv.reader(io.StringIO(csv_lines(frame))):
        assert cell.replace("'", "") == formula
        assert all(part.strip()[0] not in "=+-@" for part in cell.split(";"))


def test_negative_numbers_are_left_alone():
    assert csv_lines(pl.DataFrame({"a": ["-1.5"], "b": [-2]})) == "a,b\n-1.5,-2\n"


@given(texts)
def test_json_lines_are_ascii_and_lose_nothing(values):
    text = json_lines(pl.DataFrame({"value": values}))
    assert text.isascii()
    assert [json.loads(line)["value"] for line in text.split("\n")[:-1]] == values


@pytest.mark.parametrize("lines", [csv_lines, TextTable().lines])
def test_a_terminal_is_sent_no_control_characters(lines):
    frame = pl.DataFrame({"a\x1b[1m": ["\x1b[2J", "x\ny", "\x9b1m", "\u202egnp"], "b": 1})
    printed = lines(frame).splitlines()
    assert len(printed) == 5
    assert all(line.isprintable() for line in printed)


def test_times_are_utc_in_every_format():
    frame = pl.DataFrame({"start": [datetime(2018, 5, 1, 12, 0, 1, 500, UTC)]})
    assert "2018-05-01T12:00:01.000500Z" in json_lines(frame)
    assert "2018-05-01T12:00:01.000500Z" in csv_lines(frame)
    assert "2018-05-01 12:00:01" in TextTable().lines(frame)


def test_a_table_shows_floats_of_any_size():
    frame = pl.DataFrame({"score": [0.5, 12.3456, 1e30, float("inf"), None]})
    assert TextTable().lines(frame).split() == ["score", "0.500", "12.346", "1e+30", "inf", "-"]


@pytest.mark.parametrize("output_format", ["table", "jsonl", "csv"])
def test_batches_print_as_one_frame_would(capfd, output_format):
    frame = pl.DataFrame({"port": [8080, 22, 53], "tags": [["a", "b"], [], None]})
    print_rows([frame], output_format)
    whole = capfd.readouterr().out
    print_rows([frame[:0], frame[:1], frame[1:]], output_format)
    assert capfd.readouterr().out == whole


def test_a_closed_pipe_ends_the_command_quietly():
    code = "import typer; from oddflow.cli.output import write\n"
    code += "typer.run(lambda: [write('line\\n' * 1000) for _ in range(1000)])"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 0
