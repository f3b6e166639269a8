"""Measure a running `oddflow watch`: its delay and speed with a full window, and its memory.

Run ``python -m benchmarks.daily.live [delay] [load] [memory] [--large]``.
"""

import json
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.harness import ODDFLOW
from oddflow.jobs.learn import learn
from oddflow.synthetic.attacks import Attacker
from oddflow.synthetic.office import FILES, MONDAY, Office
from oddflow.synthetic.profiles import DAY_S
from oddflow.synthetic.zeek import zeek_log

SMALL = Office()
MEDIUM = Office(n_workstations=200, probes_per_hour=2_000)
# A day of this is over both of the window's default limits, on flows and on conversations.
LARGE = Office(n_workstations=1_500, probes_per_hour=16_000)

TICK = 0.1  # Seconds between writes.
PATIENCE = 120


@cache
def _two_days(office: Office) -> pl.DataFrame:
    return office.flows(MONDAY, hours=48)


def day_of(office: Office, day: int) -> pl.DataFrame:
    """Give Monday as day 0, and Tuesday again and again after it."""
    is_monday = pl.col("start").dt.epoch("s") < MONDAY + DAY_S
    flows = _two_days(office).filter(is_monday == (day == 0))
    return flows.with_columns(pl.col("start") + timedelta(days=max(day - 1, 0)))


class LiveWatch:
    """A watch of a log that this process writes. Port scans in it show how far it has got."""

    def __init__(self, log: Path, process: subprocess.Popen) -> None:
        self.log, self.process = log, process
        self.written, self.reported = dict[str, float](), dict[str, float]()
        threading.Thread(target=self._listen, daemon=True).start()

    def write(self, text: bytes) -> None:
        with self.log.open("ab") as file:
            file.write(text)

    def plant(self, moment: float) -> None:
        number = len(self.written)
        attacker = Attacker(
            f"10.7.{number // 250}.{number % 250 + 1}", moment, np.random.default_rng(number)
        )
        self.write(_rows(attacker.port_scan(FILES, n_ports=500)))
        self.written[attacker.address] = time.monotonic()

    def delays(self) -> list[float]:
        """Wait for every planted scan to be reported, and give how long each took."""
        deadline = time.monotonic() + PATIENCE
        while self.written.keys() - self.reported.keys():
            if time.monotonic() > deadline or self.process.poll() is not None:
                sys.exit("The watch missed a port scan.")
            time.sleep(0.02)
        return [self.reported[host] - moment for host, moment in self.written.items()]

    def megabytes(self, name: str = "VmHWM") -> float:
        """Give the peak memory since the last call."""
        folder = Path(f"/proc/{self.process.pid}")
        peak = int(re.findall(rf"{name}:\s+(\d+)", (folder / "status").read_text())[0]) / 1024
        (folder / "clear_refs").write_text("5")
        return peak

    def processor_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def _listen(self) -> None:
        for line in self.process.stdout:
            self.reported.setdefault(json.loads(line)["source"]["ip"], time.monotonic())


@contextmanager
def watching(office: Office) -> Iterator[LiveWatch]:
    with TemporaryDirectory() as folder:
        log, model = Path(folder, "conn.log"), Path(folder, "office.model")
        learn(day_of(office, 0), model)
        log.write_text(zeek_log(day_of(office, 0).clear()))
        command = [ODDFLOW, "watch", log, "--model", model, "--format", "jsonl"]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as process:
            try:
                yield LiveWatch(log, process)
            finally:
                process.kill()


def replay(watch: LiveWatch, office: Office, day: int) -> float:
    """Write a whole day at once, and give the flows a second at which the watch takes it in."""
    flows = day_of(office, day)
    text = _rows(flows)
    began = time.monotonic()
    watch.write(text)
    watch.plant(MONDAY + (day + 1) * DAY_S)
    watch.delays()
    return len(flows) / (time.monotonic() - began)


def paced(watch: LiveWatch, flows: pl.DataFrame, rate: int, *, attacks: bool = True) -> list[float]:
    """Write flows at a steady rate, with a port scan every 0.7 s, and give each scan's delay."""
    parts = [(_rows(part), part["start"][-1]) for part in flows.iter_slices(int(rate * TICK))]
    before, began = len(watch.written), time.monotonic()
    for number, (text, moment) in enumerate(parts):
        time.sleep(max(began + number * TICK - time.monotonic(), 0))
        watch.write(text)
        if attacks and number % 7 == 6:
            watch.plant(moment.timestamp())
    return watch.delays()[before:]


def delay() -> None:
    print(
        "\n| Window | Flows a second | Median delay | Worst delay | Peak MB |",
        "|---" * 5 + "|",
        sep="\n",
    )
    for office in (SMALL, LARGE):
        with watching(office) as watch:
            replay(watch, office, 1)
            size, later, done = len(day_of(office, 1)), day_of(office, 2), 0
            for rate in (100, 100_000) if office is LARGE else (100,):
                delays = paced(watch, later.slice(done, 15 * rate), rate)
                done += 15 * rate
                cells = f"{median(delays):.1f} s | {max(delays):.1f} s | {watch.megabytes():,.0f}"
                print(f"| a day of {size:,} flows | {rate:,} | {cells} |", flush=True)
            if office is LARGE:
                speed = replay(watch, office, 3)
                print(f"| the same, catching up | {speed:,.0f} | | | {watch.megabytes():,.0f} |")


def load(office: Office, seconds: int = 60) -> None:
    """Print the share of a core that ordinary traffic takes, and then one attack's delay."""
    print("\n| Window | Flows a second | Share of a core | Delay |", "|---" * 4 + "|", sep="\n")
    with watching(office) as watch:
        replay(watch, office, 1)
        time.sleep(3)
        flows, began, used = day_of(office, 2), time.monotonic(), watch.processor_seconds()
        paced(watch, flows.head(100 * seconds), 100, attacks=False)
        share = (watch.processor_seconds() - used) / (time.monotonic() - began)
        watch.plant(flows["start"][100 * seconds].timestamp())
        cells = f"100 | {share:.0%} | {watch.delays()[-1]:.1f} s"
        print(f"| a day of {len(day_of(office, 1)):,} flows | {cells} |", flush=True)


def memory(office: Office) -> None:
    print(
        f"\n| Day of {len(day_of(office, 1)):,} flows | Flows a second | Peak MB |",
        "|---" * 3 + "|",
        sep="\n",
    )
    with watching(office) as watch:
        for day in range(1, 11):
            speed = replay(watch, office, day)
            print(f"| {day} | {speed:,.0f} | {watch.megabytes():,.0f} |", flush=True)


def _rows(flows: pl.DataFrame) -> bytes:
    return zeek_log(flows).split("\n", 7)[7].encode()


if __name__ == "__main__":
    asked = set(sys.argv[1:]) - {"--large"} or {"delay", "load", "memory"}
    size = LARGE if "--large" in sys.argv else MEDIUM
    if "delay" in asked:
        delay()
    if "load" in asked:
        load(size)
    if "memory" in asked:
        memory(size)
