"""Look-ups, handshakes and requests in a watch, in any order of arrival."""

import os
from datetime import timedelta
from functools import cache
from itertools import permutations

import numpy as np
import polars as pl
import pytest

from benchmarks.readers.log_writers import aws, made_up_flows
from oddflow.jobs.scan import scan
from oddflow.readers.follow.cursors import Position
from oddflow.readers.follow.files import Files
from oddflow.readers.logs.options import ReadOptions
from oddflow.readers.logs.parser import LogParser
from oddflow.readers.logs.whole import in_order
from oddflow.readers.records import FLOW, HANDSHAKE, LOOKUP, Records
from oddflow.readers.stitch.names import with_names
from oddflow.readers.stitch.pipeline import merge_records
from oddflow.store.workspace import Workspace
from oddflow.synthetic.malware import Malware
from oddflow.synthetic.office import MONDAY
from oddflow.synthetic.profiles import DAY_S, HOUR_S
from oddflow.synthetic.zeek import zeek_logs
from oddflow.watch.archiving import write_since
from oddflow.watch.window import Window
from tests.network import ALICE, OFFICE, SERVER, beacon, day, header, port_scan, rows, together
from tests.readers.follow.test_files import append
from tests.watch.test_background import serving, until
from tests.watch.watching import feed, later, watch_of

START = MONDAY + DAY_S + 9 * HOUR_S


@cache
def logs():
    malware = Malware(ALICE, START, np.random.default_rng(0))
    tunnel = malware.dns_tunnel("tunnel-host.example", count=400, interval=10)
    return zeek_logs(Records.concat([OFFICE.records(START, hours=3), tunnel]))


@pytest.mark.parametrize("order", [1, -1])
def test_logs_that_arrive_one_by_one_across_restarts_end_as_a_scan_does(saved, model, order):
    news = []
    for name, text in sorted(logs().items())[::order]:
        folder = saved(text, f"logs/{name}").parent
        with watch_of(folder, model) as watch:
            news += feed(watch, None)
    expected = scan(folder, model=model)
    assert watch.detector(watch.window.records).incidents == expected.incidents
    assert "dns-tunnel" in {each.kind for each in news}


@pytest.mark.parametrize("named_by", ["handshakes", "one look-up"])
def test_a_backlog_that_overfills_the_window_keeps_its_names(
    saved, tmp_path, monkeypatch, named_by
):
    monkeypatch.setattr("oddflow.readers.follow.files.CHUNK_BYTES", 200_000)
    attack = Malware(ALICE, START, np.random.default_rng(0)).named_beacon(
        "api.quillpost.example", [SERVER], interval=30, seconds=4.5 * HOUR_S
    )
    if named_by == "one look-up":
        attack = Records({FLOW: attack[FLOW], LOOKUP: attack[LOOKUP].head(1)})
    for name, text in zeek_logs(Records.concat([OFFICE.records(START, hours=5), attack])).items():
        folder = saved(text, f"logs/{name}").parent
    with Workspace.open(tmp_path / "model") as workspace:
        with watch_of(folder, workspace.model, most_flows=3_000, once=True) as watch:
            watch.run(lambda news: None, lambda: False)
        sql = "SELECT dst_name FROM queue WHERE src_ip = ? AND dst_ip = ?"
        assert [name for (name,) in workspace.query(sql, [ALICE, SERVER])] == [
            "api.quillpost.example"
        ]
    kept = watch.window.records
    assert watch.window.shed > len(kept) / 4
    names = with_names(kept[FLOW], kept).filter(dst_ip=SERVER)["dst_name"]
    assert set(names) == {"api.quillpost.example"}
    assert kept[HANDSHAKE]["flow_id"].is_in(kept[FLOW]["flow_id"].implode()).all()


def test_a_backlog_of_days_gives_what_a_scan_does_also_after_a_restart(saved, tmp_path):
    for number in range(3):
        flows = later(together(day(1)[::4], beacon(), port_scan(f"10.7.0.{number}")), days=number)
        folder = saved(header() + rows(flows), f"logs/conn.{number}.log").parent
    expected = {(each.id, each.score, each.flow_count) for each in scan(folder)}
    with Workspace.open(tmp_path / "model") as workspace:
        for _ in range(2):
            with serving(workspace, folder, most_flows=20_000):
                found = workspace.query("SELECT id, score, flow_count FROM queue")
            assert set(map(tuple, found)) == expected


def test_a_window_that_is_judged_in_parts_gives_the_same(saved, model, monkeypatch):
    for name, text in logs().items():
        folder = saved(text, f"logs/{name}").parent
    expected = scan(folder, model=model).incidents
    monkeypatch.setattr("oddflow.detection.traffic.partitions.PARTITION_ROWS", 3_000)
    with watch_of(folder, model) as watch:
        feed(watch, None)
    assert len(watch.window.records) > 6_000
    assert watch.detector(watch.window.records).incidents == expected


def test_a_backlog_of_several_types_is_read_side_by_side(saved, monkeypatch):
    monkeypatch.setattr("oddflow.readers.follow.files.CHUNK_BYTES", 20_000)
    for age, name in enumerate(("conn.log", "dns.log")):
        os.utime(path := saved(logs()[name], f"logs/{name}"), (age, age))
    files, reached = Files([path.parent], ReadOptions(), Position(), once=True), []
    while (records := files.read(0)) is not None:
        reached += [(t, table["start"].dt.epoch("s").max()) for t, table in records.items()]
    files.close()
    assert {type_ for type_, _ in reached} == {FLOW, LOOKUP}
    times = np.array([time for _, time in reached])
    assert (np.maximum.accumulate(times) - times).max() < HOUR_S


def test_a_connection_that_is_reported_while_open_is_archived_once(saved, tmp_path):
    long = day(1).head(1).with_columns(duration=9_000.0, src_bytes=900, src_packets=90)
    early = long.with_columns(duration=3_000.0, src_bytes=300, src_packets=30)
    log = saved(header() + rows(day(1)[1:50]), "logs/conn.log")
    saved(header().replace(b"\tconn\n", b"\topen_conn\n") + rows(early), "logs/open_conn.log")
    with Workspace.open(tmp_path / "model") as workspace, serving(workspace, log.parent):
        append(log, rows(long))
        longest = pl.col("duration").max()
        until(lambda: workspace.archive.scan(FLOW).select(longest).collect().item() == 9_000)
        assert len(workspace.archive.scan(FLOW).collect()) == 50


@pytest.mark.parametrize("order", list(permutations(range(4))))
def test_both_sides_of_nat_are_archived_once_in_any_order(tmp_path, order):
    inner = day(1).head(60).with_columns(src_ip=pl.lit("10.0.0.5"), dst_ip=pl.lit("192.0.2.9"))
    outer = inner.with_columns(
        pl.col("flow_id") + "b", pl.col("start").dt.offset_by("3ms"), src_ip=pl.lit("198.51.100.1")
    )
    lookups = LogParser("log").feed(logs()["dns.log"].encode())[LOOKUP].head(60)
    ends = "start", "flow_id", "src_ip", "src_port", "dst_ip", "dst_port"
    batches = [LogParser("log").feed(header() + rows(flows)) for flows in (inner, outer)]
    asked = [lookups.with_columns(batch[FLOW].select(ends)) for batch in batches]
    batches += [Records({LOOKUP: asked[0].head(40)}), Records({LOOKUP: asked[1]})]
    window = Window(timedelta(days=10**4), 10**6)
    with Workspace.open(tmp_path / "model") as workspace:
        for origin in order:
            serial = window.arrived
            window.add(batches[origin].from_origin(origin))
            workspace.archive._commit(write_since(serial, window, workspace.archive))
        for type_ in (FLOW, LOOKUP):
            archived = workspace.archive.scan(type_).select("flow_id", "src_ip").collect()
            assert sorted(archived.rows()) == sorted(inner.select(archived.columns).rows())


def test_records_that_arrive_apart_are_archived_as_one_flow(tmp_path):
    flows = day(1).head(60)
    copies = flows.with_columns(pl.col("flow_id") + "b", pl.col("start").dt.offset_by("3ms"))
    halves = aws(made_up_flows(60)).encode().splitlines(keepends=True)
    texts = [header() + rows(flows), header() + rows(copies)]
    texts += [halves[0] + b"".join(halves[first::2]) for first in (1, 2)]
    window = Window(timedelta(days=10**4), 10**6)
    with Workspace.open(tmp_path / "model") as workspace:
        for origin, text in enumerate(texts):
            serial = window.arrived
            window.add(LogParser("log").feed(text).from_origin(origin))
            workspace.archive._commit(write_since(serial, window, workspace.archive))
        archived = in_order(workspace.archive.scan(FLOW).collect())
    assert len(archived) == 120
    assert archived.equals(in_order(merge_records(window.records[FLOW])[0]))


def test_a_second_sensors_look_ups_that_arrive_later_are_archived_once(tmp_path):
    lookups = LogParser("log").feed(logs()["dns.log"].encode())[LOOKUP].head(60)
    copies = lookups.with_columns(pl.col("flow_id") + "b", pl.col("start").dt.offset_by("-3ms"))
    window = Window(timedelta(days=1), 10**6)
    with Workspace.open(tmp_path / "model") as workspace:
        for table in (lookups, copies):
            serial = window.arrived
            window.add(Records({LOOKUP: table}))
            workspace.archive._commit(write_since(serial, window, workspace.archive))
        assert len(workspace.archive.scan(LOOKUP).collect()) == 60
