"""Tell apart the observers of a flow's parts, so that only one of them is counted."""

import numpy as np
import polars as pl

from oddflow.kernels.arrays import Array, Ints, frozen
from oddflow.kernels.jit import kernel
from oddflow.readers.schema import END_US, START_US
from oddflow.readers.stitch.keys import hash_of
from oddflow.units import SECOND_US

MAX_UNNAMED = 6  # So many observers of one flow are more likely one that reports each packet.
MAX_TRANSIT_US = SECOND_US // 10  # From one exporter to the next.


def observers_of(parts: pl.DataFrame, series: Array) -> pl.Series:
    """Number the observer of each part. Parts with the same number in `series` should add up.

    One observer's parts follow one another. So a part is another's if it is the double of an
    earlier part or, where the log names no observer, if it overlaps one.
    """
    named = pl.col("observer")
    columns = parts.select(
        series=hash_of(pl.lit(pl.Series(series)), named),
        begin=START_US,
        end=END_US,
        size=hash_of("src_packets", "src_bytes", "dst_packets", "dst_bytes"),
        # Windows, samples and single packets may be alike or overlap with only one observer.
        timed=~pl.col("windowed").fill_null(False)
        & pl.col("sample_rate").is_null()
        & pl.col("duration").is_not_null(),
        unnamed=named.is_null(),
    ).with_row_index()
    ordered = columns.filter("timed").sort("series", "begin", "end", "size")
    found, numbers = np.empty(len(ordered), np.int64), np.zeros(len(parts), np.int64)
    arrays = [frozen(column.to_numpy()) for column in ordered.drop("index", "timed")]
    _number_observers(*arrays, np.empty(MAX_UNNAMED, np.int64), found)  # type: ignore[call-arg]
    crowded = ordered["series"].filter(found == MAX_UNNAMED - 1).implode()
    numbers[ordered["index"].to_numpy()] = found * ~ordered["series"].is_in(crowded).to_numpy()
    return parts["observer"].cast(pl.Int64).fill_null(-1) * MAX_UNNAMED + pl.Series(numbers)


@kernel
def _number_observers(
    series: Array, begin: Ints, end: Ints, size: Array, unnamed: Array, latest: Ints, found: Ints
) -> None:
    """Give each part to the first observer whose latest part it could follow."""
    count = 0
    for row in range(len(series)):
        if row and series[row] != series[row - 1]:
            count = 0
        rounding = SECOND_US if begin[row] % SECOND_US == 0 else 0
        number = 0
        while number < min(count, MAX_UNNAMED - 1):
            other = latest[number]
            apart = max(begin[row] - begin[other], abs(end[row] - end[other]))
            is_double = size[row] == size[other] and apart <= MAX_TRANSIT_US
            if not is_double and not (unnamed[row] and begin[row] + rounding < end[other]):
                break
            number += 1
        found[row], latest[number], count = number, row, max(count, number + 1)
