import os

import pytest

from oddflow.storage.atomic import write_text
from tests.network import day, header, port_scan, rows, together


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.mark.parametrize(
    ("file", "folder", "expected"),
    [(0o644, 0o755, 0o644), (0o640, 0o755, 0o640), (0o600, 0o755, 0o600), (0o644, 0o700, 0o600)],
)
def test_a_file_is_as_readable_as_its_least_readable_source(
    saved, tmp_path, file, folder, expected
):
    saved("", "logs/open.log")
    saved("", "logs/old/conn.log").chmod(file)
    (tmp_path / "logs" / "old").chmod(folder)
    for target in (tmp_path / "new", saved("", "existing")):
        write_text(target, "text", [tmp_path / "logs"])
        assert target.stat().st_mode & 0o777 == expected


def test_nothing_made_from_a_private_log_is_open_to_others(oddflow, saved, tmp_path):
    (log := saved(header() + rows(together(day(1)[::4], port_scan())))).chmod(0o600)
    for command in (
        ["learn", log, "-o", "model"],
        ["scan", log, "--model", "model", "--top", 1, "--report", "report.html"],
        ["watch", log, "--model", "model", "--once"],
    ):
        assert oddflow(*command).returncode == 0
    assert len(written := list(tmp_path.rglob("*"))) > 5
    assert not [path for path in written if path.stat().st_mode & 0o077]
