import os
import time
from contextlib import contextmanager

import pytest

from oddflow.errors import OddflowError
from oddflow.jobs.mark import list_marks
from oddflow.jobs.status import set_status, undo
from oddflow.readers.records import FLOW
from oddflow.store.checkpoint import Checkpoint
from oddflow.store.workspace import Workspace
from oddflow.watch.background import BackgroundWatch
from oddflow.watch.detector import ReloadingDetector
from tests.network import BOB, day, header, port_scan, rows, together
from tests.readers.follow.test_files import append
from tests.watch.watching import later


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """The one in the user's data folder, which has no baseline."""
    monkeypatch.setattr("platformdirs.user_data_path", lambda *_, **__: tmp_path / ".data")
    with Workspace.open() as workspace:
        yield workspace


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def serving(workspace, *paths, **limits):
    with BackgroundWatch(paths, workspace, ReloadingDetector(workspace.model), **limits) as watch:
        until(lambda: watch.progress.caught_up)
        yield watch


def scanners(workspace, where="hidden_by IS NULL"):
    sql = f"SELECT src_ip, id FROM queue WHERE kind = 'port-scan' AND {where}"
    return dict(map(tuple, workspace.query(sql)))


def test_every_old_log_is_judged_and_stored_once_whatever_its_date_on_disk(workspace, saved):
    total = 0
    for number, days in enumerate([9, 0, 40, 2]):
        flows = later(together(day(1)[::4], port_scan(f"10.7.0.{number}")), days=days)
        path = saved(header() + rows(flows), f"{'ab'[number % 2]}/conn.{number}.log")
        os.utime(path, (number, number))
        total += len(flows)
    folders = path.parent.with_name("a"), path.parent
    with serving(workspace, *folders, most_flows=10_000) as watch:
        assert watch.progress.records == total
        assert watch.progress.bytes_read == watch.progress.bytes_total > 0
    assert set(scanners(workspace)) == {f"10.7.0.{number}" for number in range(4)}
    with serving(workspace, path, *folders) as watch:
        assert watch.progress.records == 0
    assert len(workspace.archive.scan(FLOW).collect()) == total


def test_verdicts_apply_both_ways_with_no_baseline(workspace, log, oddflow):
    append(log, rows(day(1)))
    with serving(workspace, log):
        append(log, rows(port_scan()))
        until(lambda: BOB in scanners(workspace))
        id_ = scanners(workspace)[BOB]
        change = set_status(workspace, [id_], "benign", note="our audit")
        assert id_ in oddflow("mark", "list").stdout
        until(lambda: BOB in scanners(workspace, "hidden_by = 'marks' AND status = 'benign'"))
        until(lambda: not workspace.story(BOB))
        undo(workspace, change)
        until(lambda: workspace.story(BOB))
        assert not list_marks(workspace.model)
        assert oddflow("mark", "malicious", id_[:6]).returncode == 0
        assert BOB in scanners(workspace, "status = 'malicious'")


def test_it_reports_a_failure_and_recovers_without_loss(workspace, log, monkeypatch):
    def full(*arguments):
        raise OddflowError("the disk is full")

    monkeypatch.setattr("oddflow.watch.background.RETRY_SECONDS", 0.05)
    with serving(workspace, log) as watch:
        with monkeypatch.context() as failing:
            failing.setattr(Checkpoint, "saving", full)
            append(log, rows(day(1)))
            until(lambda: watch.progress.error == "the disk is full")
        until(lambda: workspace.archive.usage().rows == len(day(1)))
        assert not watch.progress.error


def test_a_second_one_may_look_but_not_follow(workspace, log):
    with serving(workspace, log):
        with serving(workspace):
            pass
        with pytest.raises(OddflowError, match="another `oddflow serve`"), serving(workspace, log):
            pass


def test_rows_that_cannot_be_read_are_counted_and_told(workspace, log):
    append(log, rows(port_scan()[:5]) + b"cut\tshort\n")
    with serving(workspace, log) as watch:
        assert watch.progress.bad_rows == 1
        assert "Skipped 1 bad row" in watch.progress.notes[0]
