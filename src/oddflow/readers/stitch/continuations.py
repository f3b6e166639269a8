"""Join the two-way records that a sensor writes, one after another, about one long connection."""

import polars as pl

from oddflow.net.states import connection_state
from oddflow.readers.schema import END_US, SENSED_SCHEMA, START_US

_SIDES = {"src": "dst", "dst": "src"}
_ENDINGS = ["SF", "RSTO", "RSTR"]


def join_parts(parts: pl.DataFrame) -> pl.DataFrame:
    """Give the flows in records that have a `idle_timeout`, and the `key` of their connection.

    A record carries on the one before it if it starts within that one's idle_timeout. The first
    record says which end is the client.
    """
    idle_timeout = pl.col("idle_timeout").shift().cast(pl.Int64) * 10**6
    in_time = (idle_timeout > 0) & (START_US - END_US.shift() <= idle_timeout)
    carries_on = (pl.col("key") == pl.col("key").shift()) & in_time
    opens, sender = pl.col("opens"), pl.col("src_ip").hash() ^ pl.col("src_port").hash()
    elapsed = ((pl.col("end") - START_US) / 1e6).round(6)
    # Past the start, the order only has to be independent of the files'.
    ordered = parts.sort("key", "start", pl.struct(SENSED_SCHEMA.names()).hash())
    return (
        ordered.lazy()
        .with_columns(opens=~carries_on.fill_null(False), end=END_US)
        .with_columns(
            flow=opens.cum_sum(), straight=sender == pl.when(opens).then(sender).forward_fill()
        )
        .with_columns(*_from_client("packets"), *_from_client("bytes"))
        .group_by("flow")
        .agg(
            pl.exclude("^(src|dst)_(packets|bytes)$", "end").first(),
            _total(pl.col("^(src|dst)_(packets|bytes)$")),
            end=pl.col("end").max(),
            last_state=pl.col("state").last(),
            joined=pl.len() > 1,
        )
        .with_columns(
            duration=pl.when("joined").then(elapsed).otherwise("duration"), state=_state()
        )
        .select(SENSED_SCHEMA.names())
        .collect()
    )


def _from_client(unit: str) -> list[pl.Expr]:
    return [
        pl.when("straight").then(f"{side}_{unit}").otherwise(f"{other}_{unit}")
        for side, other in _SIDES.items()
    ]


def _total(counts: pl.Expr) -> pl.Expr:
    return pl.when(counts.null_count() == 0).then(counts.sum())


def _state() -> pl.Expr:
    """Take TCP's state from the first record, unless a later one is the answer or the end."""
    is_later = pl.col("last_state").is_in(_ENDINGS) | (pl.col("state") == "S0")
    return (
        pl.when(pl.col("joined") & (pl.col("protocol") != "tcp"))
        .then(connection_state())
        .when(is_later)
        .then("last_state")
        .otherwise("state")
    )
