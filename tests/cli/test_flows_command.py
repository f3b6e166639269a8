"""oddflow flows shows and exports what was understood."""

import gzip
import subprocess
import sys

import pytest
from polars.testing import assert_frame_equal

from benchmarks.readers.log_writers import zeek_tsv
from oddflow import read_flows


@pytest.mark.parametrize("output_format", ["csv", "jsonl"])
def test_an_export_reads_back_as_the_same_flows(output_format, oddflow, flows, saved):
    run = oddflow("flows", saved(zeek_tsv(flows)), "--format", output_format)
    assert (run.returncode, run.stderr) == (0, "")
    assert_frame_equal(read_flows(saved(run.stdout, "export")), flows)


def test_gzip_on_standard_input_to_parquet_on_standard_output(flows, saved):
    command = [sys.executable, "-m", "oddflow", "flows", "-", "--format", "parquet"]
    log = gzip.compress(zeek_tsv(flows).encode())
    run = subprocess.run(command, input=log, capture_output=True, check=True)
    assert_frame_equal(read_flows(saved(run.stdout)), flows)


def test_options_reach_the_reader_and_damage_goes_to_standard_error(oddflow, saved):
    path = saved("start,who,dst_ip\n01/02 10:00,10.0.0.1,10.0.0.2\n01/02 10:01,10.0.0.1\n")
    options = "--column src_ip=who --year 2024 --day-first --time-zone Asia/Tokyo"
    run = oddflow("flows", path, *options.split())
    assert "2024-02-01 01:00:00" in run.stdout
    assert "line 3: 2 fields, expected 3" in run.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.log"], "absent.log: No such file"),
        (["-", "--column", "who"], "expected FIELD=COLUMN"),
        (["-", "--column", "who=src_ip"], "no flow field is called 'who'"),
    ],
)
def test_a_mistake_gets_one_line(arguments, message, oddflow):
    run = oddflow("flows", *arguments)
    assert (run.returncode, run.stderr.count("\n")) == (1, 1)
    assert message in run.stderr
