import pytest

from tests.network import header


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("oddflow.watch.pacing.SHORTEST_ROUND_SECONDS", 0)
    monkeypatch.setattr("oddflow.watch.pacing.REST_PER_WORK", 0)
    monkeypatch.setattr("oddflow.watch.loop.POLL_SECONDS", 0.01)
    monkeypatch.setattr("oddflow.watch.detector._SETTLE_SECONDS", 0)


@pytest.fixture
def log(tmp_path):
    (tmp_path / "conn.log").write_bytes(header())
    return tmp_path / "conn.log"
