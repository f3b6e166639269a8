"""Time `read_flows` on each text format beside Polars parsing the same million rows."""

import gzip
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.harness import Result, Timing, main, time_call
from benchmarks.log_writers import WRITERS, made_up_flows, zeek_tsv
from oddflow.readers.logs.inputs import SplitReader, plan_inputs
from oddflow.readers.logs.parser import LogParser
from oddflow.readers.logs.whole import read_flows
from oddflow.readers.records import FLOW

ROWS = 1_000_000
_RECORDS_PER_FLOW = 11 / 6  # In a one-way log: five made-up flows in six are answered.
_ONE_WAY = ("nfdump_old", "nfdump_new", "aws")

_zeek = partial(
    pl.scan_csv,
    separator="\t",
    comment_prefix="#",
    has_header=False,
    null_values="-",
    quote_char=None,
)
_SCANS: dict[str, Callable[[Path], pl.LazyFrame]] = {
    "zeek_tsv": _zeek,
    "zeek_json": pl.scan_ndjson,
    "suricata": pl.scan_ndjson,
    "aws": partial(pl.scan_csv, separator=" "),
    "nfdump_old": partial(pl.scan_csv, ignore_errors=True),  # Its footer is not a row.
}


def _records(path: Path) -> list[pl.DataFrame]:
    return [batch[FLOW] for split in plan_inputs(path) for batch in SplitReader(split)]


def _time_polars(name: str, path: Path) -> dict[str, Timing]:
    """Time every column, which flatters us on wide logs, and also just the columns that we use.

    Neither turns text into times, checks a value, drops a repeat, pairs records or sorts.
    """
    scan, parser = partial(_SCANS.get(name, pl.scan_csv), path), LogParser(name)
    with path.open("rb") as file:
        parser.feed(b"".join(file.readlines(1 << 14)))
    header = parser.headers.header
    assert header
    names = header.layouts(())[0].used
    places = sorted(header.names.index(name) for name in names)
    keys = {name.partition("/")[0] for name in names}
    used = (
        pl.nth(places)
        if header.syntax.name == "delimited"
        else pl.selectors.by_name(keys, require_all=False)
    )
    return {
        "Polars' parse alone": time_call(lambda: scan().collect()),
        "the same, of the columns used": time_call(lambda: scan().select(used).collect()),
    }


def results(rows: int = ROWS) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log")
        for name, write in WRITERS.items():
            one_way = name in _ONE_WAY
            path.write_text(
                write(made_up_flows(int(rows / _RECORDS_PER_FLOW) if one_way else rows))
            )
            beside = _time_polars(name, path)
            if one_way:
                beside["ours before pairing"] = time_call(partial(_records, path))
            ours = time_call(partial(read_flows, path))
            yield Result("Reading a log", f"{name}, {rows:,} rows", ours, beside=beside)
        path.unlink()
        yield _small_files(Path(folder), rows // 10)


def _small_files(folder: Path, rows: int) -> Result:
    for hour, flows in enumerate(made_up_flows(rows).iter_slices(rows // 100)):
        (folder / f"conn.{hour}.log.gz").write_bytes(gzip.compress(zeek_tsv(flows).encode()))
    bare = time_call(lambda: [_zeek(path).collect() for path in folder.iterdir()])
    return Result(
        "Reading a folder",
        f"100 gzip files of zeek_tsv, {rows:,} rows",
        time_call(partial(read_flows, folder)),
        beside={"Polars' parse alone": bare},
    )


if __name__ == "__main__":
    main(results)
