from dataclasses import replace
from datetime import timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from oddflow.jobs.status import set_status
from oddflow.readers.records import FLOW, LOOKUP, Records
from oddflow.readers.schema import FLOW_SCHEMA
from oddflow.store import archive
from tests.network import BOB, day, port_scan, together
from tests.store.made_up import on_day, store
from tests.watch.watching import records

FLOWS = records(together(day(1)[::4], port_scan()))[FLOW].select(FLOW_SCHEMA.names())


@pytest.fixture(autouse=True)
def small_files(monkeypatch):
    monkeypatch.setattr(archive, "FILE_ROWS", 500)
    monkeypatch.setattr(archive, "GRACE_SECONDS", 0)


def add(workspace, flows):
    files = workspace.archive.write(Records({FLOW: flows}))
    with workspace.database.transaction() as connection:
        workspace.archive.add(connection, files)
    workspace.archive.tidy()


def assert_holds(scan, flows):
    assert_frame_equal(scan.collect(), flows, check_row_order=False)


def test_records_in_any_order_come_back_once_from_few_files(workspace):
    for part in FLOWS.sample(fraction=1, shuffle=True, seed=0).iter_slices(100):
        add(workspace, part)
    workspace.archive.write(Records({FLOW: FLOWS}))  # As a crash before the commit leaves it.
    assert_holds(workspace.archive.scan(FLOW), FLOWS)
    since = FLOWS["start"][1_000]
    until = since + timedelta(hours=2)
    during = FLOWS.filter(pl.col("start").is_between(since, until))
    assert_holds(workspace.archive.scan(FLOW, since, until), during)
    assert workspace.archive.scan(LOOKUP).collect().schema == LOOKUP.schema
    workspace.archive.reconcile()
    sizes = [path.stat().st_size for path in workspace.archive.folder.iterdir()]
    assert (len(sizes) < 15, sum(sizes)) == (True, workspace.archive.usage().bytes)


@pytest.mark.parametrize("limit", ["days", "gigabytes"])
def test_the_limits_remove_all_but_the_evidence_of_a_verdict(workspace, limit):
    add(workspace, FLOWS)
    attack = port_scan()
    ends = {"src_ip": BOB, "dst_ip": attack["dst_ip"][0]}
    times = {"start": attack["start"].min(), "end": attack["start"].max()}
    store(workspace, 0, replace(on_day(0, "aaaa"), **ends, **times))
    set_status(workspace, ["aaaa"], "malicious")
    workspace.archive.limits = archive.ArchiveLimits(**{limit: 1e-12})
    for _ in range(2):
        workspace.archive.tidy()
    left = set(workspace.archive.scan(FLOW).collect()["flow_id"])
    assert set(attack["flow_id"]) <= left
    assert len(left) < 1.1 * len(attack)
    assert len(list(workspace.archive.folder.iterdir())) <= 2
