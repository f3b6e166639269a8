"""Whatever happens to the files, each record is read once."""

import gzip
import os
import shutil

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddflow.errors import OddflowError
from oddflow.readers.follow.cursors import Position
from oddflow.readers.follow.files import Files
from oddflow.readers.logs.options import ReadOptions
from oddflow.readers.records import FLOW
from tests.network import day, header, rows

LINES = rows(day(1).head(2_000)).splitlines(keepends=True)
IDS = [line.split(b"\t")[1].decode() for line in LINES]


def text(first, stop):
    return b"".join(LINES[first:stop])


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


class Follower:
    def __init__(self, path, **options):
        self.path, self.ids = path, []
        self.files = Files([path], ReadOptions(), Position(), **options)

    def catch_up(self):
        for listing in self.files._listings.values():
            listing._next_listing = 0
        while (records := self.files.read(0)) is not None:
            self.ids += records[FLOW]["flow_id"].to_list()
        return sorted(self.ids)

    def stop(self):
        self.position = self.files.position()
        self.files.close()

    def resume(self):
        self.files = Files([self.path], ReadOptions(), self.position)


@pytest.fixture
def log(tmp_path):
    (tmp_path / "conn.log").write_bytes(header() + text(0, 100))
    return tmp_path / "conn.log"


def test_a_half_written_line_waits_for_its_end(log):
    follower = Follower(log)
    append(log, LINES[100][:-2])
    assert follower.catch_up() == sorted(IDS[:100])
    append(log, LINES[100][-2:])
    assert follower.catch_up() == sorted(IDS[:101])
    assert not follower.files.bad_rows


def test_a_log_that_is_moved_away_or_deleted_is_read_to_its_end(log):
    follower = Follower(log)
    follower.catch_up()
    with log.open("ab", buffering=0) as writer:
        log.unlink()
        follower.catch_up()
        log.write_bytes(header() + text(200, 300))
        writer.write(text(100, 200))
    assert follower.catch_up() == sorted(IDS[:300])


@pytest.mark.parametrize("start", [header(), b"", b"\0" * 5_000], ids=["header", "bare", "hole"])
def test_a_log_that_is_emptied_and_outgrows_its_old_size_is_read_again(log, start):
    follower = Follower(log)
    follower.catch_up()
    log.write_bytes(start + text(100, 400))
    assert follower.catch_up() == sorted(IDS[:400])


def test_earlier_rotations_and_other_logs_are_not_the_named_log(log, tmp_path):
    for name in ("conn.log.1", "conn-other.log"):
        (tmp_path / name).write_bytes(header() + text(500, 600))
    os.utime(tmp_path / "conn.log.1", (0, 0))
    assert Follower(log).catch_up() == sorted(IDS[:100])


def test_a_copy_that_is_still_being_compressed_is_not_read_twice(log, tmp_path):
    append(log, text(100, 1_500))
    follower = Follower(tmp_path)
    follower.catch_up()
    packed = gzip.compress(log.read_bytes() + text(1_500, 2_000))
    for size in (len(packed) // 2, len(packed) * 9 // 10, len(packed)):
        (tmp_path / "conn.1.log.gz").write_bytes(packed[:size])
        follower.catch_up()
    assert follower.catch_up() == sorted(IDS)


def test_a_folder_may_hold_other_things(log, tmp_path):
    dns = header().replace(b"\tconn\n", b"\tdns\n").replace(b"id.resp_h", b"query")
    (tmp_path / "dns.log").write_bytes(dns + text(200, 300))
    (tmp_path / "notes.txt").write_text("hello\n" * 200)
    (tmp_path / "core").write_bytes(b"\x7fELF\0\0\0")
    day(1).filter(pl.col("flow_id").is_in(IDS[100:150])).write_parquet(tmp_path / "more.parquet")
    follower = Follower(tmp_path)
    follower.catch_up()
    append(tmp_path / "dns.log", text(400, 500))
    assert follower.catch_up() == sorted(IDS[:150])


def test_old_files_of_a_folder_can_be_left_out(log, tmp_path):
    (tmp_path / "old.log").write_bytes(header() + text(500, 600))
    os.utime(tmp_path / "old.log", (0, 0))
    assert Follower(tmp_path, since=1).catch_up() == sorted(IDS[:100])


def test_a_named_file_that_is_no_flow_log_is_an_error(tmp_path):
    (tmp_path / "notes.txt").write_text("hello\n" * 200)
    with pytest.raises(OddflowError, match=r"notes\.txt: this is not a flow log"):
        Follower(tmp_path / "notes.txt").catch_up()


def test_bad_rows_are_skipped_and_counted(log, caplog):
    append(log, b"garbage\n")
    follower = Follower(log)
    follower.catch_up()
    append(log, b"x" * (14 << 20) + b"\n" + text(100, 110))
    assert follower.catch_up() == sorted(IDS[:110])
    follower.files.warn_of_bad_rows()
    assert "conn.log line 108" in caplog.text


STEPS = st.lists(
    st.integers(1, 9_000)
    | st.sampled_from(["read", "read", "restart", "rename", "compress", "copy and truncate"]),
    max_size=14,
)


@given(steps=STEPS, whole_folder=st.booleans())
def test_any_run_of_writes_rotations_and_restarts(tmp_path_factory, steps, whole_folder):
    log = tmp_path_factory.mktemp("sensor") / "conn.log"
    log.write_bytes(header())
    follower, everything, written = (
        Follower(log.parent if whole_folder else log),
        b"".join(LINES),
        0,
    )
    for number, step in enumerate([*steps, "finish"]):
        rotated = log.with_name(f"conn.log.{number}")
        if step == "read":
            follower.catch_up()
        elif step == "restart":
            follower.stop()
            follower.resume()
        else:
            stop = written + step if isinstance(step, int) else everything.index(b"\n", written) + 1
            append(log, everything[written:stop])
            written = stop
        if step in ("rename", "compress"):
            log.rename(rotated)
            log.write_bytes(header())
        if step == "compress":
            rotated.with_suffix(f".{number}.gz").write_bytes(gzip.compress(rotated.read_bytes()))
            rotated.unlink()
        if step == "copy and truncate":
            shutil.copy(log, rotated)
            log.write_bytes(header())
    assert follower.catch_up() == sorted(IDS[: everything.count(b"\n", 0, written)])
    follower.stop()


def test_the_rows_of_zeeks_other_json_logs_are_not_bad_rows(tmp_path):
    lease = b'{"ts":1.5,"uids":["C1"],"client_addr":"10.0.0.7","server_addr":"10.0.0.1"}\n'
    append(tmp_path / "dhcp.log", lease * 3)
    append(tmp_path / "conn.log", header() + text(0, 5))
    follower = Follower(tmp_path)
    assert (follower.catch_up(), follower.files.bad_rows) == (sorted(IDS[:5]), 0)
    follower.stop()
