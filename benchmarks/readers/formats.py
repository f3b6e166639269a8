"""Time `read_flows` on each text format beside Polars only splitting the same rows."""

import gzip
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.harness import Result, Timing, main, time_call
from benchmarks.readers.log_writers import WRITERS, made_up_flows, zeek_tsv
from benchmarks.readers.vendor_writers import VENDOR_WRITERS
from oddflow.readers.logs.inputs import plan_inputs, readers_of
from oddflow.readers.logs.whole import read_flows
from oddflow.readers.records import Records

ROWS = 200_000
_RECORDS_PER_FLOW = 11 / 6  # In a one-way log: five made-up flows in six are answered.
_ONE_WAY = (
    "nfdump", "aws", "azure", "cloudwatch", "gcp", "pmacct", "goflow2", "silk", "suricata_netflow",
)  # fmt: skip

_LINE = pl.col("line")
_zeek = partial(
    pl.read_csv,
    separator="\t",
    comment_prefix="#",
    has_header=False,
    null_values="-",
    quote_char=None,
)
_headless = partial(pl.read_csv, has_header=False)


def _split_pairs(path: Path) -> pl.DataFrame:
    return pl.read_lines(path).select(_LINE.str.split(" "))


def _split_azure(path: Path) -> pl.DataFrame:
    """Go down through the first list of each object to the tuples, and split those."""
    nested = pl.read_json(path)["records"]
    while nested.dtype != pl.String:
        if nested.dtype == pl.List:
            nested = nested.explode()
        else:
            nested = next(each for each in nested.struct.unnest() if each.dtype.is_nested())
    return nested.str.split(",").to_frame()


def _split_events(path: Path) -> pl.DataFrame:
    events = pl.read_ndjson(path.read_bytes().replace(b"]}{", b"]}\n{"))["logEvents"].explode()
    return events.struct.field("message").str.split(" ").to_frame()


def _split_behind_syslog(path: Path) -> pl.DataFrame:
    messages = pl.read_lines(path).select(_LINE.str.replace("^[^{]*", "")).to_series()
    return pl.read_ndjson(messages.str.join("\n").cast(pl.Binary).item())


# The least that Polars must do to get at each cell. Any other log is JSON lines or CSV.
_SPLITS: dict[str, Callable[[Path], object]] = {
    "zeek_tsv": _zeek,
    "aws": partial(pl.read_csv, separator=" "),
    "aws_gateway": partial(_headless, separator=" "),
    "azure_vnet": _split_azure,
    "azure_nsg": _split_azure,
    "cloudwatch_json": _split_events,
    "cloudwatch_csv": lambda path: pl.read_csv(path)["message"].str.split(" "),
    "nfdump_old": partial(pl.read_csv, ignore_errors=True),  # Its footer is not a row.
    "nfdump_json": pl.read_json,
    "palo_alto_syslog": _headless,
    "palo_alto_cef": _split_pairs,
    "fortigate": _split_pairs,
    "filterlog": _headless,
    "silk": partial(pl.read_csv, separator="|"),
    "suricata_syslog": _split_behind_syslog,
}


def _records(path: Path) -> list[Records]:
    return [batch for reader in readers_of(plan_inputs(path)) for batch in reader]


def results(rows: int = ROWS) -> Iterator[Result]:
    """Time the whole of `read_flows`. Its first step, to checked records, is shown beside it."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log")
        for name, write in (WRITERS | VENDOR_WRITERS).items():
            count = int(rows / _RECORDS_PER_FLOW) if name.startswith(_ONE_WAY) else rows
            path.write_text(text := write(made_up_flows(count)))
            split = _SPLITS.get(name, pl.read_ndjson if text[0] == "{" else pl.read_csv)
            del text
            ours = time_call(partial(read_flows, path))
            beside = _beside(ours, time_call(partial(split, path)))
            beside["ours, before stitching and sorting"] = time_call(partial(_records, path))
            yield Result("`read_flows`", f"{name}, {rows:,} rows", ours, beside=beside)
        path.unlink()
        yield _small_files(Path(folder), rows // 2)


def _small_files(folder: Path, rows: int) -> Result:
    for hour, flows in enumerate(made_up_flows(rows).iter_slices(rows // 100)):
        (folder / f"conn.{hour}.log.gz").write_bytes(gzip.compress(zeek_tsv(flows).encode()))
    bare = time_call(lambda: [_zeek(path) for path in folder.iterdir()])
    ours = time_call(partial(read_flows, folder))
    size = f"100 gzip files of zeek_tsv, {rows:,} rows"
    return Result("`read_flows`", size, ours, beside=_beside(ours, bare))


def _beside(ours: Timing, split: Timing) -> dict[str, Timing]:
    return {f"{ours.seconds / split.seconds:.1f}x as long as Polars' split alone,": split}


if __name__ == "__main__":
    main(results)
