"""Join the two-way records that a sensor writes, one after another, about one long connection."""

import polars as pl

from oddflow.net.states import connection_state
from oddflow.readers.schema import COUNTS, END_US, SENSED_SCHEMA, START_US
from oddflow.readers.stitch.keys import hash_of
from oddflow.readers.stitch.parts.observers import observers_of
from oddflow.units import SECOND_US

_SIDES = {"src": "dst", "dst": "src"}
_ENDINGS = ["SF", "RSTO", "RSTR"]


def join_parts(parts: pl.DataFrame) -> pl.DataFrame:
    """Give each observer's flows in records that have an `idle_timeout` and a connection's `key`.

    A record carries on the one before it if it starts within that one's timeout. The first record
    says which end is the client.
    """
    observer = observers_of(parts, parts["key"].to_numpy())
    parts = parts.with_columns(observer=observer.hash().cast(pl.UInt32, wrap_numerical=True))
    parts = parts.with_columns(key=hash_of("key", "observer", "flow_id"))
    idle_timeout = pl.col("idle_timeout").shift().cast(pl.Int64) * SECOND_US
    in_time = (idle_timeout > 0) & (START_US - END_US.shift() <= idle_timeout)
    carries_on = (pl.col("key") == pl.col("key").shift()) & in_time
    opens, sender = pl.col("opens"), pl.col("src_ip").hash() ^ pl.col("src_port").hash()
    elapsed = ((pl.col("end") - START_US) / SECOND_US).round(6)
    # Of the parts with one start, one that ends a flow goes last. The hash only settles ties.
    ordered = parts.sort("key", "start", pl.col("idle_timeout") == 0, hash_of(*SENSED_SCHEMA))
    return (
        ordered.lazy()
        .with_columns(opens=~carries_on.fill_null(False), end=END_US)
        .with_columns(
            flow=opens.cum_sum(), straight=sender == pl.when(opens).then(sender).forward_fill()
        )
        .with_columns(*_from_client("packets"), *_from_client("bytes"))
        .group_by("flow")
        .agg(
            pl.exclude(*COUNTS, "end", "service", "dst_name").first(),
            pl.col("service", "dst_name").first(ignore_nulls=True),
            _total(pl.col(*COUNTS)),
            end=pl.col("end").max(),
            last_state=pl.col("state").last(),
            joined=pl.len() > 1,
        )
        .with_columns(
            duration=pl.when("joined").then(elapsed).otherwise("duration"), state=_state()
        )
        .select(parts.columns)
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
    is_later = pl.col("last_state").is_in(_ENDINGS) | (pl.col("state").fill_null("S0") == "S0")
    return (
        pl.when(pl.col("joined") & (pl.col("protocol") != "tcp"))
        .then(connection_state())
        .when(is_later)
        .then("last_state")
        .otherwise("state")
    )
