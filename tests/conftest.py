import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from benchmarks.readers.log_writers import made_up_flows
from oddflow import learn
from tests.network import day

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets, with `benchmarks/` and `sensors/` inside."""
    folder = os.environ.get("ODDFLOW_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs public data: set ODDFLOW_DATA to its folder")
    return Path(folder).resolve()


@pytest.fixture
def oddflow(monkeypatch, capfd, tmp_path):
    """Run the command line in this process, in an empty folder."""
    from oddflow.cli import app

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["oddflow", *map(str, arguments)])
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            app.main()
        return subprocess.CompletedProcess(arguments, stop.value.code, *capfd.readouterr())

    monkeypatch.setattr(app, "_prepare_process", lambda: None)
    monkeypatch.chdir(tmp_path)
    return run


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


@pytest.fixture(scope="session")
def monday_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "office.model"
    learn(day(0), path)
    return path


@pytest.fixture
def model(monday_model, tmp_path):
    """A model of Monday that the test may change."""
    (tmp_path / "models").mkdir()
    return shutil.copy(monday_model, tmp_path / "models" / "office.model")


@pytest.fixture(scope="module")
def browser():
    """Chromium. Its driver runs an event loop, so it must not outlast the module."""
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs Chromium on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)
