"""Time the commands of daily use on a small and a large synthetic office.

No other Python tool keeps a baseline or follows a log, so there are no peers.
`benchmarks.daily.live` measures a running watch.
"""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.daily.live import LARGE, SMALL, day_of
from benchmarks.harness import ODDFLOW, Result, main, time_command
from oddflow.synthetic.office import Office
from oddflow.synthetic.zeek import zeek_log


def results() -> Iterator[Result]:
    for office in (SMALL, LARGE):
        with TemporaryDirectory() as folder:
            yield from _commands(office, Path(folder))


def _commands(office: Office, folder: Path) -> Iterator[Result]:
    monday, tuesday, model = folder / "monday.log", folder / "tuesday.log", folder / "office.model"
    monday.write_text(zeek_log(day_of(office, 0)))
    tuesday.write_text(zeek_log(flows := day_of(office, 1)))
    size, runs = f"{len(flows):,} flows", 3 if office is SMALL else 1

    def timed(*arguments: object, runs: int = runs):
        return time_command([ODDFLOW, *arguments], runs=runs)

    yield Result("`oddflow flows`, as CSV", size, timed("flows", monday, "--format", "csv"))
    yield Result("`oddflow learn`", size, timed("learn", monday, "--output", model))
    from_logs = {"scan --baseline": timed("scan", tuesday, "--baseline", monday)}
    scan = ["scan", tuesday, "--model", model]
    yield Result("`oddflow scan --model`", size, timed(*scan), beside=from_logs)

    command = [ODDFLOW, *map(str, scan), "--top", "2", "--format", "jsonl"]
    lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
    first, second = (json.loads(line)["event"]["id"] for line in lines)
    yield Result(
        "`oddflow mark`", f"model of {size}", timed("mark", "benign", first, "--model", model)
    )
    timed("mark", "malicious", second, "--model", model, runs=1)
    yield Result("`oddflow scan --model`, with marks", size, timed(*scan))
    watch = ["watch", tuesday, "--model", model, "--once", "--fresh"]
    yield Result("`oddflow watch --once`", size, timed(*watch))
    update = ["learn", tuesday, "--output", model, "--update"]
    yield Result("`oddflow learn --update`", size, timed(*update, runs=1))


if __name__ == "__main__":
    main(results)
