"""Join the two-way records that a sensor writes, one after another, about one long connection."""

import polars as pl

from oddflow.kernels.groups import key_of
from oddflow.net.states import connection_state
from oddflow.readers.schema import COUNTS, END_US, SENSED_SCHEMA, START_US
from oddflow.readers.stitch.parts.observers import observers_of
from oddflow.units import SECOND_US

_SIDES = {"src": "dst", "dst": "src"}
_NAMES = "service", "dst_name"
_ENDINGS = ["SF", "RSTO", "RSTR"]


def join_parts(parts: pl.DataFrame) -> pl.DataFrame:
    """Give each observer's flows in records that have an `idle_timeout` and a connection's `key`.

    A record carries on the one before it if it starts within that one's timeout. The first record
    says which end is the client.
    """
    observer = observers_of(parts, parts["key"].to_numpy())
    parts = parts.with_columns(observer=observer.hash().cast(pl.UInt32, wrap_numerical=True))
    parts = parts.with_columns(key=key_of("key", "observer", "flow_id")).rechunk()
    idle_timeout = pl.col("idle_timeout").shift().cast(pl.Int64) * SECOND_US
    in_time = (idle_timeout > 0) & (START_US - END_US.shift() <= idle_timeout)
    carries_on = (pl.col("key") == pl.col("key").shift()) & in_time
    opens, sender = pl.col("opens"), pl.col("sender")
    elapsed = ((pl.col("end") - START_US) / SECOND_US).round(6)
    ordered = (
        parts.select(
            *("key", "start", "duration", "idle_timeout", "state", *_NAMES, *COUNTS),
            sender=pl.col("src_ip").hash() ^ pl.col("src_port").hash(),
        )
        .with_row_index("row")[_order(parts)]
        .with_columns(opens=~carries_on.fill_null(False), end=END_US)
        .with_columns(
            flow=opens.cum_sum(), straight=sender == pl.when(opens).then(sender).forward_fill()
        )
        .with_columns(*_from_client("packets"), *_from_client("bytes"))
    )
    totals = (
        ordered.set_sorted("flow")
        .group_by("flow")
        .agg(
            pl.first("row"),
            pl.col(_NAMES).first(ignore_nulls=True),
            pl.col(COUNTS).sum(),
            end=pl.col("end").max(),
            last_state=pl.col("state").last(),
            joined=pl.len() > 1,
        )
    )
    # A sum is missing if any of its parts is.
    totals = totals.with_columns(
        pl.when(~pl.col("flow").is_in(ordered["flow"].filter(counts.is_null()).implode())).then(
            counts.name
        )
        for counts in ordered.select(COUNTS)
        if counts.has_nulls()
    )
    return (
        parts[totals["row"]]
        .with_columns(totals)
        .with_columns(
            duration=pl.when("joined").then(elapsed).otherwise("duration"), state=_state()
        )
        .select(parts.columns)
    )


def _order(parts: pl.DataFrame) -> pl.Series:
    """Of the parts with one start, one that ends a flow goes last. The hash only settles ties."""
    moment = START_US * 2 + (pl.col("idle_timeout") == 0)
    return parts.select(pl.arg_sort_by("key", moment, key_of(*SENSED_SCHEMA))).to_series()


def _from_client(unit: str) -> list[pl.Expr]:
    return [
        pl.when("straight").then(f"{side}_{unit}").otherwise(f"{other}_{unit}")
        for side, other in _SIDES.items()
    ]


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
