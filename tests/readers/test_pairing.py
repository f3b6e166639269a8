"""One-way records become two-way flows with the right client."""

import itertools
import random

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from oddflow import read_flows

COLUMNS = ["start", "duration", "src_ip", "src_port", "dst_ip", "dst_port", "tcp_flags"]
HERE, THERE = "10.0.0.9", "10.0.0.1"


def paired(*rows, protocol="tcp"):
    records = pl.DataFrame(rows, COLUMNS, orient="row", strict=False)
    return read_flows(records.with_columns(protocol=pl.lit(protocol), packets=1, bytes=100))


@pytest.mark.parametrize(
    ("ports", "starts", "flags"),
    [
        pytest.param((53, 40000), (1.0, 1.0), (2, 20), id="a bare SYN beats the ports"),
        pytest.param((20, 40000), (1.1, 1.2), (27, 27), id="the first SYN beats the ports"),
        pytest.param((40000, 22), (1.2, 1.1), (24, 24), id="mid-stream, the ports beat the order"),
        pytest.param((40000, 8080), (60.0, 1.0), (None, None), id="windows do not show the order"),
        pytest.param((5000, 6000), (1.1, 1.2), (None, None), id="otherwise the first sender"),
    ],
)
def test_the_client_is_found(ports, starts, flags):
    request = (starts[0], 0.0, HERE, ports[0], THERE, ports[1], flags[0])
    reply = (starts[1], 0.0, THERE, ports[1], HERE, ports[0], flags[1])
    for rows in itertools.permutations([request, reply]):
        found = paired(*rows).select("src_ip", "src_port", "dst_packets")
        assert found.rows() == [(HERE, ports[0], 1)]


def test_a_reply_with_no_request_still_has_the_server_as_destination():
    found = paired((1.0, 0.0, THERE, 443, HERE, 40000, 20))
    assert found.select("src_ip", "src_packets", "state").rows() == [(HERE, 0, "RSTRH")]


def test_a_long_connection_is_one_flow_and_a_reused_port_is_two():
    minutes = [(60.0 * step, 59.0, HERE, 40000, THERE, 22, 24 if step else 26) for step in range(9)]
    found = paired(*minutes, (560.0, 1.0, HERE, 40000, THERE, 22, 27))
    assert found.select("duration", "src_bytes").rows() == [(539.0, 900), (1.0, 100)]


def spells_by_hand(rows, idle):
    """Give each flow's start and packets, one key and one record at a time."""
    by_key = {}
    for start, duration, *ends, _ in sorted(set(rows)):
        spells = by_key.setdefault(frozenset([tuple(ends[:2]), tuple(ends[2:])]), [])
        if not spells or start - spells[-1][1] > idle:
            spells.append([start, start, 0])
        spells[-1][1:] = max(spells[-1][1], start + duration), spells[-1][2] + 1
    return sorted((start, end - start, n) for spells in by_key.values() for start, end, n in spells)


@pytest.mark.parametrize(("protocol", "idle"), [("udp", 60), ("tcp", 300)])
def test_pairing_equals_a_slow_reference_in_any_order(protocol, idle):
    rng = random.Random(1)
    ends = list(itertools.product([HERE, THERE, "10.0.0.2"], [123, 5000, 40000]))
    rows = [
        (rng.randrange(200) * 30.0, rng.choice([0.0, 90.0]), *a, *b, 16)
        for a, b in (rng.sample(ends, 2) for _ in range(1500))
    ]
    found = paired(*rows, protocol=protocol)
    packets = pl.col("src_packets") + pl.col("dst_packets")
    spells = found.select(pl.col("start").dt.epoch("s"), "duration", packets).rows()
    assert sorted(spells) == spells_by_hand(rows, idle)
    assert_frame_equal(paired(*rng.sample(rows, len(rows)), protocol=protocol), found)
