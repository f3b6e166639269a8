import pytest

from benchmarks.log_writers import made_up_flows


@pytest.fixture(scope="session")
def flows():
    return made_up_flows(60)


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes to a file, and give its path."""

    def save(content, name="log"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save
