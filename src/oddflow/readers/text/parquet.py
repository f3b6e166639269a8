"""Parquet files in bounded batches, for logs and tables alike."""

from collections.abc import Iterator

import polars as pl

from oddflow.errors import OddflowError
from oddflow.readers.text.streams import Stream

MAGIC = b"PAR1"

_BATCH_CELLS = 4_000_000


def parquet_batches(stream: Stream, path: str) -> Iterator[pl.DataFrame]:
    """Yield at least one frame, so that a file with no rows still shows its columns."""
    try:
        with stream.as_file(path) as file:
            table = pl.scan_parquet(file, glob=False, hive_partitioning=False)
            size = _BATCH_CELLS // max(len(table.collect_schema()), 1) + 1
            for start in range(0, max(table.select(pl.len()).collect().item(), 1), size):
                yield table.slice(start, size).collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        raise OddflowError(f"this Parquet file is cut short or corrupt ({cause})") from None
