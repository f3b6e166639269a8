"""One connection is one flow, however it was reported, and different ones are never merged.

Each test makes up connections, writes what sensors would say of them, and expects them back.
"""

import json
import random

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from oddflow import read_flows
from oddflow.readers.follow.cursors import Position
from oddflow.readers.follow.files import Files
from oddflow.readers.logs import inputs
from oddflow.readers.logs.options import ReadOptions
from oddflow.readers.logs.whole import read_records
from oddflow.readers.records import ALERT, FLOW, LOOKUP, Records
from oddflow.readers.schema import RECORD_SCHEMA
from oddflow.readers.stitch.pipeline import merge_records
from tests.readers.stitch.made_up import (
    SEEDS,
    assert_same,
    connections,
    failed_attempts,
    in_pieces,
    logged,
    one_way,
    shuffled,
    with_failures,
)


@pytest.mark.parametrize("seed", SEEDS)
def test_one_sensors_connections_stay_apart_in_any_files(seed):
    truth = connections(seed)
    for n_files in (1, 4):
        assert_same(read_flows(shuffled(logged(truth, "a"), seed, n_files)), truth)


@pytest.mark.parametrize("late", [0, 0.003, 1.5])
@pytest.mark.parametrize("seed", SEEDS)
def test_several_sensors_count_as_one_in_any_order(seed, late):
    truth = connections(seed)
    logs = [logged(truth, "a"), logged(truth, "b", late=late), logged(truth, "c", late=late / 2)]
    assert_same(found := read_flows(logs), truth)
    assert_frame_equal(read_flows([shuffled(log, seed)[0] for log in logs[::-1] * 2]), found)


@pytest.mark.parametrize("seed", SEEDS)
def test_two_sensors_may_share_a_file(seed):
    truth = connections(seed, pause=[1, 100])
    both = pl.concat([logged(truth, "a"), logged(truth, "b", late=0.003)])
    assert_same(read_flows(shuffled(both, seed)), truth)


def test_each_side_counts_where_most_of_it_was_seen():
    truth = connections(0, pause=[100]).filter(pl.col("duration") > 1)
    outward = truth.with_columns(dst_packets=0, dst_bytes=0, state=pl.lit("SH"))
    halved = truth.with_columns(pl.col("src_packets", "src_bytes") // 2)
    found = read_flows([logged(outward, "a"), logged(halved, "b", late=0.2)])
    assert_same(found, truth)
    assert set(found["state"]) == {"SF"}


def test_sensors_that_each_saw_one_direction_give_a_closed_connection():
    truth = connections(0, pause=[100])
    outward = truth.with_columns(dst_packets=0, dst_bytes=0, state=pl.lit("SH"))
    inward = truth.with_columns(src_packets=0, src_bytes=0, state=pl.lit("SHR"))
    assert_same(found := read_flows([logged(outward, "a"), logged(inward, "b")]), truth)
    assert set(found["state"]) == {"SF"}


def test_a_sensor_that_began_late_adds_nothing_in_the_same_file():
    truth = connections(0, pause=[100]).filter(pl.col("duration") > 1)
    late = in_pieces(truth, 2).tail(len(truth))
    assert_same(read_flows(pl.concat([logged(truth, "a"), logged(late, "b")])), truth)


def test_a_sensor_that_saw_a_connection_in_pieces_adds_nothing():
    truth = connections(0, pause=[100]).filter(pl.col("duration") > 1)
    assert_same(read_flows([logged(truth, "a"), logged(in_pieces(truth, 3), "b")]), truth)


@pytest.mark.parametrize("seed", SEEDS)
def test_running_totals_give_the_last(seed):
    truth = logged(connections(seed), "a")
    growing = pl.col("^.*_(packets|bytes)$", "duration")
    rows = [truth.with_columns(growing // 2), truth, truth.with_columns(growing * 0)]
    assert_same(read_flows(shuffled(pl.concat(rows), seed, 2)), truth)


def test_refused_retries_and_a_floods_reused_ports_are_not_copies():
    one = connections(0).head(1).with_columns(duration=0.001, state=pl.lit("REJ"))
    retries = logged(pl.concat(one.with_columns(pl.col("start") + n / 2) for n in range(3)), "a")
    for logs in ([retries], [retries[:1], retries[1:]], [retries[:2], retries[1:]]):
        assert len(read_flows(logs)) == 3
    assert len(read_flows([retries[:1], retries[1:2]])) == 2
    assert len(read_flows([retries, logged(retries, "b", late=0.2)])) == 3
    ports = pl.Series(random.Random(0).choices(range(40000, 60000), k=3000))
    flood = pl.concat([one] * 3000).with_columns(
        pl.col("start") + pl.int_range(3000) / 300, src_port=ports, duration=1, state=pl.lit("SF")
    )
    assert len(read_flows(shuffled(logged(flood, "a"), 0, 2))) == 3000


def syns(count, **more):
    row = {"time": 1700000000, "src_ip": "10.0.0.5", "dst_ip": "10.0.0.9", "dst_port": 80}
    return (json.dumps(row | {"protocol": "tcp"} | more) + "\n") * count


@pytest.mark.parametrize("more", [{}, {"bytes": 60}, {"bytes": 60, "protocol": "icmp"}])
def test_equal_rows_with_no_id_or_port_are_copies_only_across_files(saved, monkeypatch, more):
    whole, part = saved(syns(2000, **more), "whole"), saved(syns(500, **more), "part")
    monkeypatch.setattr(inputs, "SPLIT_BYTES", 50_000)
    for logs in ([whole], [whole, whole], [part, whole]):
        flows = read_flows(logs)
        assert (flows["src_bytes"].sum() / 60 if more else len(flows)) == 2000


def test_the_same_holds_for_files_that_are_followed(saved):
    folder = saved(syns(2000), "logs/whole").parent
    saved(syns(1, dst_port=22) + syns(500), "logs/overlapping")
    source, batches = Files([folder], ReadOptions(), Position(), once=True), []
    while not source.ended:
        batches.append(source.read(0) or Records())
    assert len(merge_records(Records.concat(batches)[FLOW])[0]) == 2001


@pytest.mark.parametrize("state", ["SF", "RSTO"])
def test_unnamed_sensors_clocks_may_differ(state):
    truth = connections(0, pause=[100]).with_columns(state=pl.lit(state), duration=0.002)
    logs = [logged(truth, "a"), logged(truth, "b", late=0.7)]
    assert_same(read_flows(logs), truth)
    assert_same(read_flows(pl.concat(logs)), truth)


def test_two_sensors_give_a_scan_once():
    counts = {"src_packets": 1, "dst_packets": 1, "src_bytes": 60, "dst_bytes": 40}
    probes = pl.concat([connections(0).head(1)] * 50).with_columns(
        **counts, dst_port=pl.int_range(1, 51), duration=0.0001, state=pl.lit("REJ")
    )
    assert_same(read_flows([logged(probes, "a"), logged(probes, "b", late=0.7)]), probes)
    for late in (0.003, 0.7, 1):
        assert_same(
            read_flows(pl.concat([logged(probes, "a"), logged(probes, "b", late=late)])), probes
        )


def test_a_scanner_that_repeats_each_probe_is_not_two_sensors():
    probes = failed_attempts(0).unique("src_port")
    again = logged(probes, "b", late=1).with_columns(pl.col("duration") * 1.1)
    assert len(read_flows([logged(probes, "a"), again])) == 2 * len(probes)


@pytest.mark.parametrize("seed", range(4))
def test_how_one_sensors_rows_are_spread_over_files_changes_nothing(seed):
    log = logged(with_failures(seed), "a")
    whole = read_flows(log)
    assert len(whole) == len(log)
    by_turns = [log.gather_every(2), log.gather_every(2, offset=1)]
    for files in (by_turns, shuffled(log, seed, 2), shuffled(log, seed, 7)):
        assert_frame_equal(read_flows(files), whole)


@pytest.mark.parametrize("late", [0.0004, 0.5, 1.3])
@pytest.mark.parametrize("seed", SEEDS)
def test_the_skew_tells_copies_from_retries_in_any_files(seed, late):
    truth = with_failures(seed)
    logs = [logged(truth, "a"), logged(truth, "b", late=late)]
    for files in (logs, pl.concat(logs), shuffled(pl.concat(logs), seed, 3)):
        assert_same(read_flows(files), truth)


def test_two_firewalls_give_each_ping_once():
    ping = {"src_ip": "10.0.0.5", "dst_ip": "192.0.2.1", "proto": 1, "sentpkt": 1, "rcvdpkt": 1}
    flows = read_flows(pl.DataFrame([ping | {"start": 1_700_000_000 + n} for n in (0, 0, 9)]))
    seen = [
        flows.with_columns(flow_id=pl.format("{}{}", n, pl.row_index()), observer=n) for n in (1, 2)
    ]
    records = pl.concat([RECORD_SCHEMA.to_frame(), *seen], how="diagonal_relaxed")
    assert len(merge_records(records.cast(RECORD_SCHEMA))[0]) == 3


def test_an_export_in_whole_seconds_adds_nothing():
    truth = connections(0, pause=[400])
    export = one_way(truth).with_columns(pl.col("start").floor())
    assert_frame_equal(read_flows([export, one_way(truth)]), read_flows(one_way(truth)))


def test_two_sensors_give_each_look_up_once(saved):
    def log(sensor, late):
        ends = {"id.orig_h": "10.0.0.5", "id.orig_p": 5000, "id.resp_h": "10.0.0.1"}
        rows = [
            {"ts": 1.7e9 + at + late, "uid": f"{sensor}{at // 100}", **ends, "query": "a.example"}
            for at in (0, 1, 2, 100)
        ]
        rows.append(
            {"ts": 1.7e9 + late, "uid": f"{sensor}0", **ends, "note": "Odd", "suppress_for": 1}
        )
        return saved("".join(json.dumps(row) + "\n" for row in rows), sensor)

    records, _ = read_records([log("b", 0.7), log("a", 0)])
    assert sorted(records[LOOKUP]["flow_id"]) == ["a0", "a0", "a0", "a1"]
    assert records[ALERT]["flow_id"].to_list() == ["a0"]


@pytest.mark.parametrize("unset", [["uid", "id.orig_p"], ["id.orig_p"], ["uid"]])
def test_look_ups_with_no_port_or_id_are_copies_only_at_a_skew(saved, unset):
    def log(sensor, late):
        rng, rows = random.Random(0), []
        for n in range(40):
            row = {"ts": 1.7e9 + n // 2 * 50 + rng.random() + late, "uid": f"{sensor}{n}"}
            row |= {"id.orig_h": "10.0.0.5", "id.orig_p": 5000 + n, "id.resp_h": "10.0.0.1"}
            rows.append({k: v for k, v in row.items() if k not in unset} | {"query": "a.example"})
        return "".join(json.dumps(row | {"qtype_name": "A"}) + "\n" for row in rows)

    for text in (log("a", 0), log("a", 0) + log("b", 0.3)):
        assert len(read_records(saved(text))[0][LOOKUP]) == 40
