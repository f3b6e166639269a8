import shutil
import time

import pytest

from oddflow.web.app import create_app
from oddflow.web.site import Settings, open_site
from tests.web.office import write_logs

TOKEN = "a-token-for-tests"


@pytest.fixture(scope="session")
def filled(tmp_path_factory):
    """A folder with a model that has read the office's logs."""
    logs, folder = write_logs(tmp_path_factory.mktemp("logs")), tmp_path_factory.mktemp("filled")
    with open_site(Settings(logs=(str(logs),), model=folder / "office.model")) as site:
        while not site.watch.progress.caught_up:
            assert site.watch.progress.error is None
            time.sleep(0.05)
    return folder


@pytest.fixture
def site(filled, tmp_path):
    """A copy of it, opened with no logs."""
    folder = shutil.copytree(filled, tmp_path / "work")
    with open_site(Settings(model=folder / "office.model")) as opened:
        yield opened


@pytest.fixture
def stranger(site):
    return create_app(site, TOKEN).test_client()


@pytest.fixture
def client(stranger):
    """Signed in, and sending the Origin that a browser would."""
    stranger.get(f"/?token={TOKEN}")
    stranger.environ_base["HTTP_ORIGIN"] = "http://localhost"
    return stranger


@pytest.fixture
def find(site):
    """Give the ID of the worst stored incident with these values."""

    def find_id(**values):
        where = " AND ".join(f"{name} = :{name}" for name in values)
        sql = f"SELECT id FROM queue WHERE {where} ORDER BY score DESC"
        return site.workspace.query(sql, values)[0][0]

    return find_id
