"""Time `oddflow scan` on Zeek's conn, dns, ssl and http logs together.

    python -m benchmarks.scan.names [small] [archive] [json] [large] [--scale 0.05]

The logs are synthetic, and stay in TMPDIR for the next run: 9 GB for `large`, and 1 GB for the
rest. Set ODDFLOW_EARLIER to another version's command to time it on the small log's flows.
"""

import argparse
import gzip
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

import polars as pl

from benchmarks.harness import ODDFLOW, Result, Timing, main, time_call, time_command
from benchmarks.scan import inputs

SCAN = "`oddflow scan`"
SMALL_FLOWS, USUAL_RECORDS = 10_000, 3_000_000


def small(_: float) -> Result:
    folder = inputs.morning(SMALL_FLOWS)
    beside = {"its conn log alone": _scan(folder / "conn.log")}
    if earlier := os.environ.get("ODDFLOW_EARLIER"):
        beside["that, by the earlier version"] = _scan(folder / "conn.log", earlier)
    return Result(SCAN, f"{SMALL_FLOWS:,} flows with their names", _scan(folder), beside=beside)


def archive(scale: float) -> Result:
    folder = inputs.archive(round(scale * USUAL_RECORDS))
    paths = sorted(folder.glob("*/*.gz"))

    def parse(path: Path) -> pl.DataFrame:
        layout = {"separator": "\t", "has_header": False, "quote_char": None, "null_values": "-"}
        return pl.read_csv(gzip.decompress(path.read_bytes()), skip_lines=7, **layout)

    def parse_all() -> int:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return sum(map(len, pool.map(parse, paths)))

    size = f"A week in {len(paths)} gzip files, {parse_all():,} records"
    return _beside(size, _scan(folder), "unpacking and parsing", time_call(parse_all))


def json(scale: float) -> Result:
    folder = inputs.offices(round(scale * USUAL_RECORDS))
    schemas = {
        path: pl.scan_ndjson(path, infer_schema_length=50_000).collect_schema()
        for path in folder.iterdir()
    }
    parse = time_call(lambda: [pl.read_ndjson(path, schema=each) for path, each in schemas.items()])
    return _beside(_json_size(folder), _scan(folder), "Polars' parse", parse)


def large(scale: float) -> Result:
    tenth, folder = (inputs.offices(round(n * scale * USUAL_RECORDS)) for n in (1, 10))
    os.sync()
    size = _json_size(folder)  # Counting the records also brings the files into the cache.
    return _beside(size, _scan(folder), "a tenth of the records", _scan(tenth))


PARTS = {part.__name__: part for part in (small, archive, json, large)}


def results(parts: list[str], scale: float) -> Iterator[Result]:
    # Compile first, since a slow scan is timed only once.
    time_command([ODDFLOW, "scan", inputs.morning(SMALL_FLOWS)], runs=1)
    return (PARTS[part](scale) for part in parts)


@cache
def _scan(logs: Path, command: str = ODDFLOW) -> Timing:
    return time_command([command, "scan", logs, "--format", "jsonl"])


def _beside(size: str, ours: Timing, name: str, other: Timing) -> Result:
    ratio = f"{ours.seconds / other.seconds:.1f}x as long as {name},"
    return Result(SCAN, size, ours, beside={ratio: other})


def _json_size(folder: Path) -> str:
    paths = list(folder.iterdir())
    records = pl.scan_ndjson(paths, schema={"ts": pl.Float64}).select(pl.len()).collect().item()
    return f"{records:,} records, {sum(path.stat().st_size for path in paths) / 1e9:.2g} GB of JSON"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="part", help=", ".join(PARTS))
    parser.add_argument("--scale", type=float, default=1, help="multiplies the larger sizes")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no part is called {min(unknown)}; use {', '.join(PARTS)}")
    main(partial(results, options.parts or list(PARTS), options.scale))
