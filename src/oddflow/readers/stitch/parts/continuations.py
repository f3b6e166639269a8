"""Join the two-way records that a sensor writes, one after another, about one long connection."""

import numpy as np
import polars as pl

from oddflow.kernels.arrays import Ints
from oddflow.kernels.groups import Groups, key_of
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
    in_time = (idle_timeout > 0) & (START_US - pl.col("end").shift() <= idle_timeout)
    carries_on = (pl.col("key") == pl.col("key").shift()) & in_time
    opens, sender = pl.col("opens"), pl.col("sender")
    elapsed = ((pl.col("end") - START_US) / SECOND_US).round(6)
    order = _order(parts)
    ordered = (
        parts.select(
            *("key", "start", "idle_timeout", *COUNTS),
            end=END_US,
            sender=pl.col("src_ip").hash() ^ pl.col("src_port").hash(),
        )[order]
        .with_columns(opens=~carries_on.fill_null(False))
        .with_columns(straight=sender == pl.when(opens).then(sender).forward_fill())
        .with_columns(*_from_client("packets"), *_from_client("bytes"))
    )
    firsts = np.flatnonzero(ordered["opens"].to_numpy())
    lasts = np.append(firsts[1:], len(order)) - 1
    return (
        parts[order[firsts]]
        .with_columns(
            *(_sums(ordered[name], firsts) for name in COUNTS),
            *(_first_known(parts[name], order, firsts) for name in _NAMES if parts[name].count()),
            end=np.maximum.reduceat(ordered["end"].to_numpy(), firsts),
            last_state=parts["state"].gather(order[lasts]),
            joined=lasts > firsts,
        )
        .with_columns(
            duration=pl.when("joined").then(elapsed).otherwise("duration"), state=_state()
        )
        .select(parts.columns)
    )


def _order(parts: pl.DataFrame) -> Ints:
    """Put each key's rows together, by start. Of those with one, a flow's last part goes last."""
    moments = parts.select(START_US * 2 + (pl.col("idle_timeout") == 0)).to_series().to_numpy()
    groups = Groups(parts["key"])
    order, _ = groups.sort(np.argsort(moments, kind="stable"))
    is_tie = (np.diff(groups.of_row[order]) == 0) & (np.diff(moments[order]) == 0)
    if is_tie.any():  # A hash settles those, so that the order of the records cannot matter.
        places = np.flatnonzero(np.append(is_tie, False) | np.append(False, is_tie))
        rows = order[places]
        hashes = parts[rows].select(key_of(*SENSED_SCHEMA)).to_series().to_numpy()
        order[places] = rows[np.lexsort((hashes, moments[rows], groups.of_row[rows]))]
    return order


def _sums(counts: pl.Series, firsts: Ints) -> pl.Series:
    """Add up the runs that begin at `firsts`. A sum is missing if any of its parts is."""
    sums = pl.Series(counts.name, np.add.reduceat(counts.fill_null(0).to_numpy(), firsts))
    is_missing = np.logical_or.reduceat(counts.is_null().to_numpy(), firsts)
    return sums.scatter(np.flatnonzero(is_missing), None)


def _first_known(names: pl.Series, order: Ints, firsts: Ints) -> pl.Series:
    places = np.where(names.is_null().to_numpy()[order], len(order), np.arange(len(order)))
    earliest = np.minimum.reduceat(places, firsts)
    return names.gather(order[np.where(earliest < len(order), earliest, firsts)])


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
