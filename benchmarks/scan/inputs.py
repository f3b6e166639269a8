"""Large Zeek logs with names, drawn from the synthetic office and kept in TMPDIR."""

import gzip
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import count
from pathlib import Path

import polars as pl

from benchmarks.harness import cached_folder
from oddflow import synthetic
from oddflow.readers.records import FLOW, LEASE, Records
from oddflow.synthetic.office import MONDAY, Office
from oddflow.synthetic.profiles import HOUR_S
from oddflow.synthetic.zeek import write_zeek_logs, zeek_logs

DISTINCT_OFFICES = 32  # About 3 million records. Later offices repeat these, moved.
RECORDS_PER_WORKSTATION_WEEK = 21_000


def morning(n_flows: int) -> Path:
    """Give TSV logs of an office's first flows after nine o'clock."""

    def fill(folder: Path) -> None:
        records = _records(Office(), MONDAY + 9 * HOUR_S, hours=12)
        last = records[FLOW]["start"].head(n_flows).max()
        write_zeek_logs(folder, records.map(lambda table: table.filter(pl.col("start") <= last)))

    return _cached(f"morning-{n_flows}", fill)


def offices(n_records: int) -> Path:
    """Give JSON logs of one day, with as many whole offices as make up the number."""

    def fill(folder: Path) -> None:
        days, written = [], 0
        for number in count():
            if number < DISTINCT_OFFICES:
                records = _records(Office(seed=number), MONDAY, hours=24)
                logs = zeek_logs(records, json=True)
                days.append((len(records), {name: _lines(text) for name, text in logs.items()}))
            size, logs = days[number % DISTINCT_OFFICES]
            for name, lines in logs.items():
                with (folder / name).open("ab") as file:
                    _moved(lines, number).write_csv(file, include_header=False, quote_style="never")
            if (written := written + size) >= n_records:
                return

    return _cached(f"offices-{n_records}", fill)


def archive(n_records: int) -> Path:
    """Give a week of one office as Zeek files it: a folder a day, a gzip TSV file an hour."""

    def fill(folder: Path) -> None:
        office = Office(n_workstations=max(1, n_records // RECORDS_PER_WORKSTATION_WEEK))
        hours = {}
        for type_, table in _records(office, MONDAY, hours=7 * 24).items():
            for (hour,), rows in table.group_by(pl.col("start").dt.truncate("1h")):
                hours.setdefault(hour, {})[type_] = rows

        def write(hour):
            (day := folder / f"{hour:%F}").mkdir(exist_ok=True)
            for name, text in zeek_logs(Records(hours[hour])).items():
                stem = f"{Path(name).stem}.{hour:%T}-{hour + timedelta(hours=1):%T}"
                (day / f"{stem}.log.gz").write_bytes(gzip.compress(text.encode(), 6))

        with ThreadPoolExecutor() as pool:
            list(pool.map(write, hours))

    return _cached(f"archive-{n_records}", fill)


def _records(office: Office, start: float, *, hours: float) -> Records:
    tables = office.records(start, hours=hours).items()
    return Records({type_: table for type_, table in tables if type_ != LEASE})


def _lines(text: str) -> pl.DataFrame:
    return pl.DataFrame({"line": text.splitlines()})


def _moved(lines: pl.DataFrame, number: int) -> pl.DataFrame:
    """Give an office its own hosts and IDs, one-off names, and a third of its sites' names."""
    block, place = divmod(number, 256)
    changes = {
        f'"10.{subnet}.': f'"10.{place}.{4 * block + new}.'
        for new, subnet in enumerate(["0.0", "1.0", "2.0", "0.9"])
    }
    changes['"uid":"C'] = f'"uid":"C{number:03}'
    changes |= {end: f"{number}{end}" for end in (".swiftedge.", ".files.", "s.example")}
    return lines.select(pl.col("line").str.replace_many(changes))


def _cached(name: str, fill: Callable[[Path], None]) -> Path:
    generators = sorted(Path(synthetic.__file__).parent.glob("*.py"))
    return cached_folder(name, fill, [Path(__file__), *generators])
