"""Time each text reader beside Polars parsing the same million rows and doing nothing else."""

import gzip
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.harness import Result, main, time_call
from benchmarks.log_writers import WRITERS, made_up_flows, zeek_tsv
from oddflow.readers.logs import read_logs
from oddflow.readers.pieces import PieceReader, plan_pieces

ROWS = 1_000_000
_RECORDS_PER_FLOW = 11 / 6  # In a one-way log: five made-up flows in six are answered.
_ONE_WAY = ("nfdump_old", "nfdump_new", "aws")

_zeek = partial(
    pl.read_csv,
    separator="\t",
    comment_prefix="#",
    has_header=False,
    null_values="-",
    quote_char=None,
)
_BARE: dict[str, Callable[[Path], pl.DataFrame]] = {
    "zeek_tsv": _zeek,
    "zeek_json": pl.read_ndjson,
    "suricata": pl.read_ndjson,
    "aws": partial(pl.read_csv, separator=" "),
    "nfdump_old": partial(pl.read_csv, ignore_errors=True),  # Its footer is not a row.
}


def _records(path: Path) -> list[pl.DataFrame]:
    return [batch for piece in plan_pieces(path) for batch in PieceReader(piece)]


def results(rows: int = ROWS) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log")
        for name, write in WRITERS.items():
            one_way = name in _ONE_WAY
            path.write_text(
                write(made_up_flows(int(rows / _RECORDS_PER_FLOW) if one_way else rows))
            )
            beside = {"Polars' parse alone": time_call(partial(_BARE.get(name, pl.read_csv), path))}
            if one_way:
                beside["ours before pairing"] = time_call(partial(_records, path))
            ours = time_call(partial(read_logs, path))
            yield Result("Reading a log", f"{name}, {rows:,} rows", ours, beside=beside)
        path.unlink()
        yield _small_files(Path(folder), rows // 10)


def _small_files(folder: Path, rows: int) -> Result:
    for hour, flows in enumerate(made_up_flows(rows).iter_slices(rows // 100)):
        (folder / f"conn.{hour}.log.gz").write_bytes(gzip.compress(zeek_tsv(flows).encode()))
    bare = time_call(lambda: [_zeek(path) for path in folder.iterdir()])
    return Result(
        "Reading a folder",
        f"100 gzip files of zeek_tsv, {rows:,} rows",
        time_call(partial(read_logs, folder)),
        beside={"Polars' parse alone": bare},
    )


if __name__ == "__main__":
    main(results)
