"""Positions, rounded to a grid on which millions of conversations fall on a few thousand points."""

import numpy as np
import polars as pl

from oddflow.detection import tuning
from oddflow.detection.space.axes import AXES, axis_names
from oddflow.kernels.arrays import Array


def cells(conversations: pl.DataFrame) -> pl.DataFrame:
    """Place conversations on the grid: whole steps along each axis."""
    share = (strength() / tuning.FULL_CONTEXT_STRENGTH).clip(upper_bound=1)
    steps = _behavior_steps(conversations)
    shares = conversations.with_columns(steps.select(share=share))
    context = _steps(conversations, "context", in_proportion=True)
    return steps.hstack(shares.select(*context, *_steps(conversations, "side")))


def positions(conversations: pl.DataFrame) -> Array:
    """Give the same places as a matrix, in the units of a score."""
    return np.ascontiguousarray(cells(conversations).to_numpy() * tuning.GRID_STEP_SCORE)


def behavior(conversations: pl.DataFrame) -> Array:
    """Give the first columns of `positions`, which need no baseline."""
    return np.asarray(_behavior_steps(conversations).to_numpy() * tuning.GRID_STEP_SCORE)


def _behavior_steps(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(_steps(table, "behavior"))[axis_names("behavior")]


def strength() -> pl.Expr:
    """Measure how far a cell's behaviour is from the dullest."""
    squares = [pl.col(name).cast(pl.Int32) * pl.col(name) for name in axis_names("behavior")]
    return pl.sum_horizontal(squares).sqrt() * tuning.GRID_STEP_SCORE


def origins() -> Array:
    """Give the positions of no traffic at all, on the remote side and on the local side."""
    places = np.zeros((2, len(AXES)))
    places[1, axis_names().index("from_inside")] = AXES["from_inside"].weight
    return places


def is_scored() -> Array:
    """Tell which axes add to a score. The others only decide who is a neighbour."""
    return np.array([AXES[name].is_scored for name in axis_names()])


def excess_over(places: Array, neighbors: Array) -> Array:
    """Give how far places go beyond neighbours on each axis. Doing less is no attack."""
    excess: Array = np.maximum(places - neighbors, 0)
    excess[:, ~is_scored()] = 0
    return excess


def is_measured(table: pl.DataFrame, *roles: str) -> Array:
    """Tell, for each axis, whether a table has it, and whether it has one of any roles given."""
    return np.isin(axis_names(), [name for name in axis_names(*roles) if name in table])


def _steps(table: pl.DataFrame, role: str, *, in_proportion: bool = False) -> list[pl.Expr]:
    """An axis that the table lacks gives zeros, which comparisons must leave out."""
    share, present = pl.col("share") if in_proportion else 1.0, set(table.columns)
    return [
        _rounded(AXES[name].position * share).alias(name)
        if name in present and not (AXES[name].needs and table[name].max() == 0)
        else pl.lit(0, pl.UInt8).alias(name)
        for name in axis_names(role)
    ]


def _rounded(position: pl.Expr) -> pl.Expr:
    return (position / tuning.GRID_STEP_SCORE + 0.5).fill_null(0).cast(pl.UInt8)
