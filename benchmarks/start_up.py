"""What a command costs before it does any work, and the first time that it runs on a machine."""

import sys
import tempfile
from pathlib import Path

from benchmarks.harness import ODDFLOW, Result, main, time_command

ONE_SEARCH = "import oddflow; oddflow.NearestNeighbors(1).fit([[0.0], [1.0]]).kneighbors()"


def results():
    yield Result("`oddflow --help`", "", time_command([ODDFLOW, "--help"]))
    with tempfile.TemporaryDirectory() as folder:
        commands = {
            "`oddflow demo`": [ODDFLOW, "demo", "--report", Path(folder, "demo.html")],
            "Import and one search": [sys.executable, "-c", ONE_SEARCH],
        }
        for number, (name, command) in enumerate(commands.items()):
            cache = {"NUMBA_CACHE_DIR": str(Path(folder, str(number)))}
            yield Result(name, "first run, compiling", time_command(command, env=cache, runs=1))
            yield Result(name, "later runs", time_command(command, env=cache))


if __name__ == "__main__":
    main(results)
