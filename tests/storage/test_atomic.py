import errno
import io
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from oddflow.storage.atomic import atomic_write, write_text
from oddflow.storage.locking import locked

IMPORTS = "import os, sys\nfrom oddflow.storage.atomic import atomic_write, write_text\n"


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "out[1].txt"
    path.write_text("old")
    return path


def test_killed_writers_leave_the_old_file_and_do_not_pile_up(old):
    script = IMPORTS + (
        "with atomic_write(sys.argv[1]) as stream:\n"
        "    stream.write(b'half'); stream.flush(); os.kill(os.getpid(), 9)"
    )
    for _ in range(3):
        assert subprocess.run([sys.executable, "-c", script, old]).returncode == -signal.SIGKILL
    assert old.read_text() == "old"
    assert len(list(old.parent.iterdir())) == 2
    write_text(old, "new")
    assert list(old.parent.iterdir()) == [old]


def test_a_full_disk_leaves_the_old_file_and_names_it(old, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space") as caught:
        write_text(old, "new")
    assert caught.value.filename == str(old)
    assert old.read_text() == "old"
    assert list(old.parent.iterdir()) == [old]


def test_a_writer_at_work_is_not_swept_away(old):
    with atomic_write(old) as stream:
        stream.write(b"slow")
        stream.flush()
        write_text(old, "quick")
    assert old.read_text() == "slow"


def test_links_and_permissions_are_kept(old):
    old.chmod(0o640)
    link = old.with_name("link")
    link.symlink_to(old.name)
    with atomic_write(link) as stream, io.TextIOWrapper(stream) as text:
        text.write("new")
    assert link.is_symlink()
    assert (old.read_text(), old.stat().st_mode & 0o777) == ("new", 0o640)


def test_redirected_standard_output_is_added_to(old):
    with old.open("a") as log:
        script = IMPORTS + "write_text('/dev/stdout', ' new')"
        subprocess.run([sys.executable, "-c", script], stdout=log, check=True)
    assert old.read_text() == "old new"


def test_a_pipe_is_written_to(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with ThreadPoolExecutor() as pool:
        heard = pool.submit(pipe.read_text)
        write_text(pipe, "hello")
    assert heard.result() == "hello"
    assert pipe.is_fifo()


def test_errors_name_the_path_that_was_asked_for(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"missing/out'"):
        write_text(tmp_path / "missing" / "out", "new")
    with pytest.raises(IsADirectoryError):
        write_text(tmp_path, "new")


def test_locked_writers_never_lose_an_update(old):
    def add(letter):
        with locked(old):
            write_text(old, old.read_text() + letter)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, "abcdefgh"))
    assert sorted(old.read_text()[3:]) == list("abcdefgh")
