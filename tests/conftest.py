import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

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
