import os
import signal
import socket
import tempfile
from pathlib import Path

import polars as pl
import pytest

from oddflow import OddflowError, scan
from oddflow.detection.traffic import building, partitions
from oddflow.engine import runners
from oddflow.readers.logs import inputs
from oddflow.synthetic.office import PUBLIC_SERVER
from oddflow.synthetic.profiles import Profile
from oddflow.synthetic.zeek import zeek_log
from tests.detection.office import SERVER, attacker, days, tuesday_with
from tests.jobs.test_scan import ATTACKS


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """Options for a scan with incidents of one source and of many, and its result in memory."""
    folder = tmp_path_factory.mktemp("logs")
    crowd = [f"198.51.100.{n}" for n in range(1, 250)]
    flood = attacker(SERVER).flood(
        PUBLIC_SERVER, count=3_000, seconds=99, profile=Profile(80), helpers=crowd
    )
    (today := folder / "today").mkdir()
    for number, part in enumerate(tuesday_with(ATTACKS["sweep"], flood).iter_slices(3_000)):
        (today / f"{number}.log").write_text(zeek_log(part))
    (folder / "baseline.log").write_text(zeek_log(days()[0]))
    (intel := folder / "intel.txt").write_text("198.51.100.0/28\n198.18.0.0/26\n")
    options = {"logs": today, "baseline": folder / "baseline.log", "intel": intel, "top": 60}
    return options, scan(**options)


@pytest.fixture
def scratch(monkeypatch, tmp_path):
    """Make small logs behave like huge ones, and give the folder for temporary files."""
    monkeypatch.setattr(partitions, "IN_MEMORY_ROWS", 2_500)
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 3_000)
    monkeypatch.setattr(partitions, "_bucket_count", lambda splits: 16)
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def test_temporary_files_give_what_memory_does_and_are_removed(logs, scratch):
    options, expected = logs
    written = set()
    assert scan(**options, progress=lambda step: written.update(scratch.glob("*/*"))) == expected
    assert len(written) > 10
    assert not list(scratch.iterdir())


def test_one_very_busy_source_is_taken_a_part_at_a_time(request, monkeypatch):
    busy = attacker().port_scan(SERVER, n_ports=20_000)
    flows = tuesday_with(busy, busy.head(1))  # One part has a repeated flow, and the rest none.
    expected, sizes = scan(flows, top=20), []

    def summarize(contacts, *setting, real=building.summarize):
        sizes.append(len(contacts.table))
        return real(contacts, *setting)

    request.getfixturevalue("scratch")
    monkeypatch.setattr(building, "summarize", summarize)
    assert scan(flows, top=20) == expected
    assert max(sizes) < 9_000


def test_a_log_that_fits_in_memory_writes_nothing(logs, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    written = set()
    scan(**logs[0], progress=lambda step: written.update(tmp_path.glob("*/*")))
    assert not written


def test_one_way_records_find_their_replies_across_partitions(request, tmp_path):
    flows = tuesday_with(ATTACKS["sweep"]).filter(pl.col("protocol") == "tcp")

    def records(source, destination):
        start = pl.col("start").dt.epoch("s")
        return flows.filter(pl.col(f"{source}_packets") > 0).select(
            srcaddr=f"{source}_ip",
            dstaddr=f"{destination}_ip",
            srcport=f"{source}_port",
            dstport=f"{destination}_port",
            protocol=6,
            packets=f"{source}_packets",
            bytes=f"{source}_bytes",
            start=start,
            end=start + pl.col("duration").cast(pl.Int64),
            action=pl.lit("ACCEPT"),
        )

    pl.concat([records("src", "dst"), records("dst", "src")]).write_csv(
        tmp_path / "vpc.log", separator=" "
    )
    expected = scan(tmp_path / "vpc.log", top=20)
    assert expected[0].kind == "sweep"
    assert expected.logs.flow_count == pytest.approx(len(flows), rel=0.01)
    request.getfixturevalue("scratch")
    assert scan(tmp_path / "vpc.log", top=20) == expected


def test_a_large_file_whose_header_changes_is_read_whole(logs, monkeypatch, tmp_path):
    options, expected = logs
    texts = [path.read_text() for path in sorted(options["logs"].iterdir())]
    texts[-1] = texts[-1].replace("#fields", "#fields\tnode").replace("\n1", "\nworker\t1")
    (joined := tmp_path / "joined.log").write_text("".join(texts))
    monkeypatch.setattr(inputs, "SPLIT_BYTES", 100_000)
    assert scan(**options | {"logs": joined}).incidents == expected.incidents


def test_a_full_disk_names_the_remedy(logs, scratch, monkeypatch):
    def full(path, mode="r", *arguments, real=Path.open, **options):
        if mode == "wb":
            raise OSError(28, "No space left on device")
        return real(path, mode, *arguments, **options)

    monkeypatch.setattr(Path, "open", full)
    with pytest.raises(OddflowError, match=r"No space left.*TMPDIR"):
        scan(**logs[0])


def test_a_cluster_gives_the_same_even_if_a_worker_is_killed(logs, scratch):
    distributed = pytest.importorskip("distributed")
    options, expected = logs
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **settings) as cluster:
        victims = [cluster.workers[0].pid]

        def kill_one(step):
            if step.startswith("Adding context: 1 of") and victims:
                os.kill(victims.pop(), signal.SIGKILL)

        assert scan(**options, scheduler=cluster.scheduler_address, progress=kill_one) == expected
        assert not victims
        (foreign := scratch / "foreign.log").write_text("Dear diary\n")
        with pytest.raises(OddflowError, match=r"foreign\.log"):
            scan(foreign, scheduler=cluster.scheduler_address)


def test_a_worker_that_hashes_differently_refuses_work():
    common = runners._Sealed((pow, (2,), ("0.0.1", 7)))
    with pytest.raises(OddflowError, match="Install the same"):
        runners._run(runners._Sealed(3), common)


def test_a_local_cluster_listens_on_loopback_alone():
    pytest.importorskip("distributed")
    import psutil

    with runners.open_runner("local", None) as runner:
        assert runner.map("Adding", pow, [2, 3], 2) == [4, 9]
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = [each for process in family for each in process.net_connections()]
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


def test_a_scheduler_that_does_not_answer_is_named(logs, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(runners, "PATIENCE", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(OddflowError, match=f"No Dask scheduler answers at {address}"):
            scan(**logs[0], scheduler=address)
