import csv
import io
import re

import pytest

from oddflow.report.rows import csv_lines
from oddflow.report.scan import captions
from oddflow.report.scan.incident_table import incident_frame, incident_table
from tests.report.incidents import hostile_incident, incident, result

LONG_ADDRESS = "2001:db8:1111:2222:3333:4444:5555:6666"


@pytest.mark.parametrize("width", [50, 80, 100, 140])
@pytest.mark.parametrize("address", ["192.168.100.200", LONG_ADDRESS])
def test_the_table_fits_the_terminal_and_loses_nothing(width, address):
    one = incident(kind="password-guessing", src_ip=address, dst_port=None, port_count=5_000)
    text = incident_table([one], width=width)
    assert max(map(len, text.splitlines())) <= width
    for fact in (one.id, one.reason, address, "5,000 ports", "2018-05-01 12:00:00", "198.51.100.4"):
        assert fact in " ".join(text.split())


def test_a_pipe_gets_one_line_an_incident():
    header, *lines = incident_table(
        [incident(), incident(dst_ip=None, destination_count=9)]
    ).splitlines()
    assert [line.index("Connected") for line in lines] == [header.index("Reason")] * 2
    assert "203.0.113.9:443/tcp" in lines[0]
    assert "9 hosts, 443/tcp" in lines[1]


def test_colour_changes_nothing_else():
    coloured = incident_table([incident()], width=80, color=True)
    assert "\x1b[31mhigh" in coloured
    assert re.sub(r"\x1b\[[\d;]*m", "", coloured) == incident_table([incident()], width=80)


@pytest.mark.parametrize("width", [None, 80])
def test_escapes_in_a_log_do_not_reach_the_terminal(width):
    text = incident_table([hostile_incident()], width=width)
    assert text.replace("\n", "").isprintable()


def test_csv_holds_no_formula():
    (row,) = csv.DictReader(io.StringIO(csv_lines(incident_frame([hostile_incident("=1+1")]))))
    assert row["service"] == "'=1+1"
    assert not [cell for cell in row.values() if cell.startswith("=")]


def test_csv_with_no_incidents_is_a_header():
    assert csv_lines(incident_frame([])).startswith("rank,id,severity,")


def test_the_summary_counts_what_is_not_listed():
    line = captions.summary(result(incident(), above_threshold=7, hidden={"the allow list": 2}))
    assert line.startswith("7 incidents above the threshold (1 listed) in 9,000 flows")
    assert line.endswith("2 hidden by the allow list.")
