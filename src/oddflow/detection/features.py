"""The space in which conversations are compared.

Every axis is zero for the dullest traffic and grows towards what an attack does, mostly by a fixed
step for each doubling. The scales are fixed, so a score means the same on every network. Positions
are rounded to a grid, on which millions of conversations fall on a few thousand points.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from oddflow.detection.groups import Array

STEP = 0.25


@dataclass(frozen=True)
class Feature:
    """An axis. Its real value is in the conversations' column `name`."""

    name: str
    label: str
    unit: str
    position: pl.Expr


def _doublings(
    name: str, label: str, unit: str, *, low: float, high: float, step: float
) -> Feature:
    """Make an axis that rises by `step` for each doubling between `low` and `high`."""
    return Feature(name, label, unit, (pl.col(name).clip(low, high) / low).log(2) * step)


# What a conversation does, which needs no baseline.
BEHAVIOR = (
    _doublings("hourly_flows", "Flows in the busiest hour", "flows", low=8, high=1e6, step=0.6),
    _doublings("failures", "Unanswered or refused", "flows", low=2, high=512, step=0.5),
    _doublings("visits", "Separate visits", "times", low=3, high=48, step=0.4),
    Feature("regularity", "Regularity", "share", (pl.col("regularity") - 0.2).clip(0) * 5),
    _doublings("connected", "Time connected", "seconds", low=120, high=6 * 3600, step=0.7),
    _doublings("upload", "Sent in a day", "bytes", low=2e5, high=1e12, step=0.65),
    _doublings("download", "Received in a day", "bytes", low=1e7, high=1e12, step=0.25),
    _doublings("hosts", "Hosts tried", "hosts", low=3, high=65_536, step=0.8),
    _doublings("ports", "Ports tried", "ports", low=3, high=65_536, step=0.8),
    _doublings("crowd", "Sources arriving together", "hosts", low=8, high=1e6, step=1.0),
)


def _scarcity(name: str, common: int) -> pl.Expr:
    """Fall from 1 to 0 as a count rises from 1 to `common`."""
    return 1 - pl.col(name).clip(1, common).log(common)


# Where it does it. Being new or rare matters only as far as there is behaviour to go with it.
CONTEXT = (
    Feature("clients", "Hosts that use the destination", "hosts", 2 * _scarcity("clients", 8)),
    Feature(
        "port_users",
        "Conversations on the port",
        "conversations",
        1.5 * _scarcity("port_users", 16),
    ),
    Feature("new", "New since the baseline", "share", 2 * pl.col("new")),
    Feature("internal", "Inside the network", "share", 1.0 * pl.col("internal")),
    Feature("from_inside", "Started by a local host", "share", 3.0 * pl.col("from_inside")),
)
FULL_CONTEXT = 4.0  # How far out behaviour must be for context to count in full.

FEATURES = BEHAVIOR + CONTEXT
FEATURE_NAMES = [feature.name for feature in FEATURES]
BEHAVIOR_NAMES = [feature.name for feature in BEHAVIOR]


def cells(conversations: pl.DataFrame) -> pl.DataFrame:
    """Place conversations on the grid: whole steps along each axis, in the order of FEATURES."""
    weight = (strength() / FULL_CONTEXT).clip(upper_bound=1)
    return (
        conversations.lazy()
        .with_columns(**{f.name: _steps(f.position) for f in BEHAVIOR})
        .with_columns(weight=weight)
        .select(*BEHAVIOR_NAMES, **{f.name: _steps(f.position * pl.col("weight")) for f in CONTEXT})
        .collect()
    )


def positions(conversations: pl.DataFrame) -> Array:
    """Give the same places as a matrix, in the units of a score."""
    return np.ascontiguousarray(cells(conversations).to_numpy() * STEP)


def behavior(conversations: pl.DataFrame) -> Array:
    """Give the first columns of `positions`, which need no baseline."""
    return conversations.select(**{f.name: _steps(f.position) for f in BEHAVIOR}).to_numpy() * STEP


def strength() -> pl.Expr:
    """Measure how far a cell's behaviour is from the dullest."""
    squares = [pl.col(name).cast(pl.Int32) * pl.col(name) for name in BEHAVIOR_NAMES]
    return pl.sum_horizontal(squares).sqrt() * STEP


def _steps(position: pl.Expr) -> pl.Expr:
    return (position * (1 / STEP) + 0.5).cast(pl.UInt8)
