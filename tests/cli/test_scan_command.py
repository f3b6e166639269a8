import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from oddflow.synthetic.example import example
from oddflow.synthetic.zeek import zeek_log


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "conn.log"
    path.write_text(zeek_log(example().today))
    return path


def test_every_format_lists_the_same_incidents(oddflow, log):
    table, lines, sheet = (
        oddflow("scan", log, "--format", name) for name in ("table", "jsonl", "csv")
    )
    ids = [json.loads(line)["event"]["id"] for line in lines.stdout.splitlines()]
    assert ids
    assert [row["id"] for row in csv.DictReader(io.StringIO(sheet.stdout))] == ids
    assert all(each in row for each, row in zip(ids, table.stdout.splitlines()[1:], strict=True))
    assert table.returncode == 0
    assert f"{len(ids)} incidents" in table.stderr.splitlines()[-1]


def test_top_reaches_under_the_threshold_without_failing_the_run(oddflow, log):
    run = oddflow(
        "scan", log, "--threshold", 1e6, "--top", 3, "--fail-on", "low", "--format", "jsonl"
    )
    assert [json.loads(line)["oddflow"]["severity"] for line in run.stdout.splitlines()] == [
        "info"
    ] * 3
    assert run.returncode == 0


def test_a_terminal_shows_the_worst_and_counts_the_rest(oddflow, log, monkeypatch):
    monkeypatch.setattr("oddflow.cli.incidents._MOST_ON_SCREEN", 2)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("NO_COLOR", "1")
    run = oddflow("scan", log)
    assert run.stdout.count("nearest normal") == 2
    assert "\x1b" not in run.stdout
    assert "The worst 2 are shown" in run.stderr


def test_a_closed_pipe_costs_neither_the_report_nor_the_exit_code(log, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    options = ["--fail-on", "low", "--report", tmp_path / "report.html"]
    command = [sys.executable, "-m", "oddflow", "scan", log, *options]
    run = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert run.returncode == 3
    assert "Broken" not in run.stderr
    assert "Incidents, worst first" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("redirection", ["2>&1", ">&- 2>&- <&-"])
def test_messages_that_nobody_reads_cost_nothing_either(redirection, log, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    options = ["--fail-on", "low", "--report", tmp_path / "report.html"]
    command = [sys.executable, "-m", "oddflow", "scan", log, *options]
    run = subprocess.run(["sh", "-c", f'"$@" {redirection}', "sh", *command], stdout=writer)
    os.close(writer)
    assert run.returncode == 3
    assert (tmp_path / "report.html").exists()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_blamed_on_the_output(log):
    with Path("/dev/full").open("wb") as full:
        command = [sys.executable, "-m", "oddflow", "flows", log]
        run = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (run.returncode, run.stderr) == (1, "error: standard output: No space left on device\n")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["old.html", "--report", "old.html"], "one of the inputs"),
        (["a.log", "--baseline", "old.html", "--report", "./old.html"], "one of the inputs"),
        (["--report", "old.log", "a.log"], "not an HTML page"),
        (["a.log", "--report", "absent/report.html"], "absent"),
    ],
)
def test_a_report_never_replaces_a_log(oddflow, arguments, cause):
    for name in ("old.html", "old.log"):
        Path(name).write_text("flows")
    run = oddflow("scan", *arguments)
    assert run.returncode == 1
    assert cause in run.stderr
    assert Path("old.html").read_text() == Path("old.log").read_text() == "flows"
