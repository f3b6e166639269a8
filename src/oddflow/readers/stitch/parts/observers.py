"""Tell apart the observers of a flow's parts, so that only one of them is counted.

One observer's parts follow one another. Parts that overlap are dealt into tracks, and a track is
taken for another observer's if it looks like a second view of the same packets.
"""

import numpy as np
import polars as pl

from oddflow.kernels.arrays import Array, Ints, frozen
from oddflow.kernels.jit import kernel
from oddflow.net.protocols import ICMP_ERRORS
from oddflow.readers.schema import COUNTS, END_US, START_US
from oddflow.readers.stitch.keys import MAX_CLOCK_SKEW_US, MAX_TRANSIT_US, hash_of
from oddflow.units import SECOND_US

MAX_TRACKS = 6  # So many observers of one flow are more likely one that reports each packet.

OBSERVED_COLUMNS = (
    "start", "duration", "protocol", "src_port", "windowed", "sample_rate", "observer", *COUNTS,
)  # fmt: skip
# Windows, samples, single packets and errors about other flows look alike with only one observer.
_COMPARABLE = (
    ~pl.col("windowed").fill_null(False)
    & pl.col("sample_rate").is_null()
    & pl.col("duration").is_not_null()
    & ~((pl.col("protocol") == "icmp") & pl.col("src_port").is_in(ICMP_ERRORS)).fill_null(False)
)


def observers_of(parts: pl.DataFrame, series: Array) -> pl.Series:
    """Number the observer of each part. Parts with the same number in `series` are of one flow."""
    numbers = np.zeros(len(parts), np.int64)
    ordered = (
        parts.with_row_index()
        .with_columns(series=series)
        .filter(_COMPARABLE)
        .select(
            "index",
            series=hash_of("series", "observer"),
            begin=START_US,
            end=END_US,
            counts=hash_of(*COUNTS),
            size=pl.coalesce("src_bytes", "src_packets", 0),
        )
        .sort("series", "begin", "end", "counts")
    )
    track, is_double = np.empty(len(ordered), np.int64), np.zeros(len(ordered), bool)
    columns = ordered.select("series", "begin", "end", "counts")
    number, begin, end, counts = (frozen(column.to_numpy()) for column in columns)
    _deal(number, begin, end, counts, np.empty(MAX_TRACKS, np.int64), track, is_double)
    if track.any():
        others = _second_views(ordered.with_columns(track=track, is_double=is_double))
        numbers[others["index"].to_numpy()] = others["track"].to_numpy()
    return parts["observer"].cast(pl.Int64).fill_null(-1) * MAX_TRACKS + pl.Series(numbers)


def _second_views(parts: pl.DataFrame) -> pl.DataFrame:
    """Keep the tracks that double a part, or that begin with the first and are about as large."""
    parts = parts.filter(pl.max("track").over("series").is_between(1, MAX_TRACKS - 2))
    tracks = parts.group_by("series", "track").agg(
        pl.min("begin"), pl.sum("size"), pl.col("is_double").any()
    )
    tracks = tracks.join(tracks.filter(track=0), on="series", suffix="_first")
    size, first_size = pl.col("size"), pl.col("size_first")
    alike = (pl.col("begin") - pl.col("begin_first") <= MAX_CLOCK_SKEW_US) & size.is_between(
        first_size // 2, first_size * 2
    )
    return parts.join(
        tracks.filter(pl.col("is_double") | alike), on=("series", "track"), how="semi"
    )


@kernel
def _deal(
    series: Array, begin: Ints, end: Ints, counts: Array, last: Ints, track: Ints, is_double: Array
) -> None:
    """Put each part on the first track whose `last` part it could follow."""
    n_tracks = 0
    for row in range(len(series)):
        if row and series[row] != series[row - 1]:
            n_tracks = 0
        number = 0
        while number < min(n_tracks, MAX_TRACKS - 1):
            other = last[number]
            apart = max(begin[row] - begin[other], abs(end[row] - end[other]))
            reach = MAX_CLOCK_SKEW_US if begin[row] < end[other] else MAX_TRANSIT_US
            if counts[row] == counts[other] and apart <= reach:
                is_double[row] = True
            elif begin[row] + SECOND_US >= end[other]:  # A start may be rounded down.
                break
            number += 1
        track[row], last[number], n_tracks = number, row, max(n_tracks, number + 1)
