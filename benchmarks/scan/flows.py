"""Time `oddflow scan` and `oddflow learn`, from 10,000 flows to more than fit in memory.

    python -m benchmarks.scan.flows

The logs are three days of one public server's traffic, repeated as many sites with addresses of
their own, so that conversations grow in step with flows. They take 4 GB of TMPDIR, where they
stay for the next run, and the largest scan takes 3 GB more.
"""

import gzip
import os
import sys
import tarfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import polars as pl

from benchmarks.harness import (
    ODDFLOW,
    Result,
    Timing,
    cached_folder,
    data_folder,
    main,
    time_call,
    time_command,
)

PEER = Path(__file__).with_name("peer.py")


def results() -> Iterator[Result]:
    yield _beside_peers(_sites(1, rows=10_000), "10,000 flows")
    yield _beside_peers(_sites(20), "2.1 million flows, 850,000 conversations")
    with TemporaryDirectory() as folder:
        learn = time_command([ODDFLOW, "learn", _sites(20), "--output", Path(folder, "model")])
    yield Result("`oddflow learn`", "2.1 million flows", learn)
    yield Result("`oddflow scan`", "2.1 million flows among 8 hosts", _scan(_sites(20, n_hosts=8)))
    log = _sites(200)
    os.sync()
    _scan(log)  # So slow a command is timed once, and the others have a warm file cache too.
    yield Result("`oddflow scan`", "21 million flows, 8.5 million conversations", _scan(log))


def _sites(n_sites: int, *, rows: int | None = None, n_hosts: int = 0) -> Path:
    def fill(folder: Path) -> None:
        write_sites(folder / "conn.log", n_sites, rows=rows, n_hosts=n_hosts)

    return cached_folder(f"sites-{n_sites}-{rows}-{n_hosts}", fill, [Path(__file__)]) / "conn.log"


def write_sites(path: Path, n_sites: int, *, rows: int | None = None, n_hosts: int = 0) -> None:
    """Write a Zeek log. With `n_hosts`, every address is folded onto that many."""
    header, flows = _one_site()
    with path.open("wb") as file:
        file.write(header)
        for site in range(n_sites):
            addresses = [_moved(pl.col(name), site, n_hosts) for name in ("id.orig_h", "id.resp_h")]
            copy = flows.head(rows or len(flows)).with_columns(
                *addresses, pl.col("uid") + str(site)
            )
            copy.write_csv(file, separator="\t", include_header=False, quote_style="never")


def _moved(address: pl.Expr, site: int, n_hosts: int) -> pl.Expr:
    if n_hosts:
        return ("10.0.0." + (address.hash(site) % n_hosts + 1).cast(pl.String)).name.keep()
    octets = address.str.split_exact(".", 3).struct
    second = (octets[1].cast(pl.Int32) + site) % 256
    moved = pl.concat_str(octets[0], second, octets[2], octets[3], separator=".")
    return pl.when(moved.is_null()).then(address).otherwise(moved)


@cache
def _one_site() -> tuple[bytes, pl.DataFrame]:
    lines = []
    with tarfile.open(data_folder() / "sensors/zeek/rita-rotated.tar") as archive:
        for member in archive:
            if PurePosixPath(member.name).match("conn.*.log.gz"):
                lines += gzip.decompress(archive.extractfile(member).read()).splitlines(True)
    header = lines[: next(n for n, line in enumerate(lines) if not line.startswith(b"#"))]
    names = next(line for line in header if line.startswith(b"#fields")).split(b"\t", 1)[1]
    text = names + b"".join(line for line in lines if not line.startswith(b"#"))
    return b"".join(header), pl.read_csv(text, separator="\t", infer_schema=False, quote_char=None)


def _scan(log: Path) -> Timing:
    return time_command([ODDFLOW, "scan", log, "--format", "jsonl"])


def _beside_peers(log: Path, size: str) -> Result:
    def parse() -> pl.DataFrame:
        return pl.read_csv(
            log, separator="\t", has_header=False, skip_lines=8, null_values="-", quote_char=None
        )

    peers = {"zat + PyOD Isolation Forest": time_command([sys.executable, PEER, log])}
    return Result("`oddflow scan`", size, _scan(log), peers, {"Polars' parse": time_call(parse)})


if __name__ == "__main__":
    main(results)
