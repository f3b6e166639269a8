"""Match the rows of two tables that have the same key at about the same time."""

import polars as pl

from oddflow.readers.stitch.keys import MAX_CLOCK_SKEW_US, hash_of, is_shared, split

_BEGIN = pl.col("begin")


def nearest(rows: pl.DataFrame, others: pl.DataFrame, tie: str) -> pl.DataFrame:
    """Put beside each row the other with its `key` that begins nearest to it, as ``other_*``."""
    return rows.sort("begin").join_asof(
        _as_other(others.sort("begin", tie)),
        left_on="begin",
        right_on="other_begin",
        by_left="key",
        by_right="other_key",
        strategy="nearest",
        check_sortedness=False,
    )


def one_to_one(
    rows: pl.DataFrame, others: pl.DataFrame, key: pl.Expr, gap: pl.Expr | int
) -> pl.DataFrame:
    """Pair rows and others that have the same key and begin at most `gap` apart, in order."""
    # Ties are settled by what both sides share first, so that like meets like.
    tie = {"end": pl.col("end"), "tie": hash_of("dst_ip", "src_ip", "src_port")}
    both = pl.concat(
        side.select(_BEGIN, key=key, gap=gap, **tie)
        .with_columns(is_other=is_other)
        .with_row_index()
        for side, is_other in ((rows, False), (others, True))
    )
    both = both.filter(is_shared(both["key"])).sort("key", "begin", *tie)
    opens = pl.col("key").ne_missing(pl.col("key").shift()) | (_BEGIN.diff() > pl.col("gap"))
    both = both.with_columns(burst=opens.cum_sum())
    both = both.with_columns(nth=pl.int_range(pl.len()).over("burst", "is_other"))
    first, second = split(both, pl.col("is_other"))
    pairs = first.join(second, on=("burst", "nth"))
    pairs = pairs.filter((_BEGIN - pl.col("begin_right")).abs() <= pl.col("gap"))
    return rows[pairs["index"]].hstack(_as_other(others[pairs["index_right"]]))


def with_best_sensor(rows: pl.DataFrame, sensor: str) -> pl.DataFrame:
    """Number each `run` of rows with one `key`, and name the sensor whose rows are to be `kept`.

    That is the one with the most rows, then the most that is `known`, then the earliest.
    """
    key = pl.col("key")
    opens = key.ne_missing(key.shift()) | (_BEGIN.diff() > MAX_CLOCK_SKEW_US)
    rows = rows.sort("key", "begin").with_columns(run=opens.cum_sum())
    sensors = rows.group_by("run", sensor).agg(
        -pl.len().cast(pl.Int64), -pl.sum("known"), _BEGIN.min()
    )
    best = sensors.sort("len", "known", "begin", sensor).unique("run", keep="first")
    return rows.join(best.select("run", kept=sensor), "run")


def _as_other(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(pl.all().name.prefix("other_"))
