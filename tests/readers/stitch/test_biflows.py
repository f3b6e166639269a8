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


def sessions_by_hand(rows, idle):
    """Give each flow's start and packets, one key and one record at a time."""
    by_key = {}
    for start, duration, *ends, _ in sorted(set(rows)):
        sessions = by_key.setdefault(frozenset([tuple(ends[:2]), tuple(ends[2:])]), [])
        if not sessions or start - sessions[-1][1] > idle:
            sessions.append([start, start, 0])
        sessions[-1][1:] = max(sessions[-1][1], start + duration), sessions[-1][2] + 1
    return sorted(
        (start, end - start, n) for sessions in by_key.values() for start, end, n in sessions
    )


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
    sessions = found.select(pl.col("start").dt.epoch("s"), "duration", packets).rows()
    assert sorted(sessions) == sessions_by_hand(rows, idle)
    assert_frame_equal(paired(*rng.sample(rows, len(rows)), protocol=protocol), found)


AWS_HEADER = (
    "interface-id srcaddr dstaddr srcport dstport protocol packets bytes start end tcp-flags"
)


def test_traffic_logged_on_two_interfaces_counts_once(saved):
    rows = [
        f"eni-a {HERE} {THERE} 40000 22 6 5 500 1700000000 1700000010 2",
        f"eni-a {HERE} {THERE} 40000 22 6 4 400 1700000060 1700000070 1",
        f"eni-b {HERE} {THERE} 40000 22 6 2 200 1700000040 1700000045 2",
        f"eni-b {HERE} {THERE} 40000 22 6 4 400 1700000060 1700000070 0",
        f"eni-a {THERE} {HERE} 22 40000 6 3 700 1700000030 1700000040 19",
        f"eni-b {THERE} {HERE} 22 40000 6 4 800 1700000040 1700000045 19",
    ]
    for order in (rows, rows[::-1]):
        found = read_flows(saved("\n".join([AWS_HEADER, *order])))
        assert found.select(pl.col("^.*_(packets|bytes)$")).rows() == [(9, 4, 900, 800)]


@pytest.mark.parametrize(
    "states",
    [("REQ", "CON", "CON", "FIN", "FIN"), ("S_", "SPA_SPA", "PA_PA", "FPA_FPA", "FSPA_FSPA")],
)
def test_argus_status_rows_are_one_flow_until_it_closes(saved, states):
    header = "StartTime,Dur,Proto,SrcAddr,Sport,DstAddr,Dport,State,SrcPkts,DstPkts"
    rows = [
        f"{1700000000 + 5 * step},4.5,tcp,{HERE},20,{THERE},40000,{state},2,{min(step, 1)}"
        for step, state in enumerate(states)
    ]
    for order in (rows, rows[::-1] * 2):
        found = read_flows(saved("\n".join([header, *order])))
        assert found.select("src_ip", "duration", "src_packets", "dst_packets", "state").rows() == [
            (HERE, 19.5, 8, 3, "SF"),
            (HERE, 4.5, 2, 1, "SF"),
        ]


def test_cicflowmeter_rows_are_joined_where_it_cut_them_and_not_where_a_port_is_reused(saved):
    header = "Timestamp,Src IP,Src Port,Dst IP,Dst Port,Protocol,Flow Duration"
    text = f"""{header},Tot Fwd Pkts,Tot Bwd Pkts
    2024-01-15 10:00:00,{HERE},40000,{THERE},22,6,119000000,10,20
    2024-01-15 10:02:01,{THERE},22,{HERE},40000,6,3000000,2,1
    2024-01-15 10:02:30,{HERE},40000,{THERE},22,6,1000000,5,5"""
    found = read_flows(saved(text)).select("src_ip", "duration", "src_packets", "dst_packets")
    assert found.rows() == [(HERE, 124.0, 11, 22), (HERE, 1.0, 5, 5)]


def test_argus_rows_with_no_known_client_go_by_the_ports(saved):
    text = f"""StartTime,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,State,SrcPkts,DstPkts
    1700000000,tcp,{THERE},5228,  <?>,{HERE},40000,RPA_PA,9,2"""
    found = read_flows(saved(text)).select("src_ip", "dst_port", "src_packets", "state")
    assert found.rows() == [(HERE, 5228, 2, "RSTR")]


@pytest.mark.parametrize("left_out", [[], ["src_port"]])
def test_a_firewalls_totals_are_neither_unanswered_nor_one_long_flow(left_out):
    columns = {"start": [0, 60, 120], "src_port": [40000, 40001, 40002], "bytes": [900, 900, 60]}
    table = pl.DataFrame(columns | {"src_ip": HERE, "dst_ip": THERE, "dport": 443, "proto": 6})
    found = read_flows(table.drop(left_out))
    assert found.select("src_bytes", "dst_bytes").rows() == [(900, None), (900, None), (60, 0)]
