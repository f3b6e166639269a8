"""The distinct points on which conversations fall, each with one conversation to stand for it."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from oddflow.detection.space.axes import axis_names
from oddflow.detection.space.grid import cells
from oddflow.detection.traffic.activities import ScanShape
from oddflow.detection.traffic.columns import ENDS, EXAMPLE
from oddflow.kernels.groups import Groups, key_of


def cell_keys(grid: pl.DataFrame) -> pl.Series:
    """Give one key to each row of `grid.cells`."""
    return grid.hash_rows().alias("cell")


def points_of(conversations: pl.DataFrame) -> pl.DataFrame:
    """Collapse conversations by `cell`.

    `sources` counts the hosts at a point, and `owner` is its activity if it has only one.
    """
    cell = Groups(conversations["cell"])
    # A crowd is one attacker, however many addresses it uses.
    source = pl.col("source") * (pl.col("fan") != ScanShape.CROWD)
    visitors = Groups(conversations.select(key_of("cell", source)).to_series()).first_row
    activity, last = conversations["activity"].to_numpy(), conversations["last"].to_numpy()
    is_shared = cell.total(activity != activity[cell.first_row][cell.of_row]) > 0
    latest = last[cell.first_row]
    np.maximum.at(latest, cell.of_row, last)
    rows = np.flatnonzero(last == latest[cell.of_row])
    examples = conversations.select(*EXAMPLE, *axis_names(), "cell", "activity")[rows].with_columns(
        sources=np.bincount(cell.of_row[visitors])[cell.of_row[rows]],
        owner=pl.when(~pl.Series(is_shared[cell.of_row[rows]])).then("activity"),
    )
    return (
        _latest_first(examples).unique("cell", keep="first", maintain_order=True).drop("activity")
    )


def join_partitions(parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Combine the points of partitions, which have no source in common."""
    sole = pl.col("owner").n_unique() == 1
    sources = pl.when(pl.col("crowd").first() > 1).then(1).otherwise(pl.col("sources").sum())
    return (
        _latest_first(pl.concat(parts))
        .group_by("cell", maintain_order=True)
        .agg(
            pl.col(*EXAMPLE, *axis_names()).first(),
            sources=sources,
            owner=pl.when(sole).then(pl.first("owner")),
        )
    )


def join_periods(parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Combine the points of two baselines, which mostly hold the same sources."""
    points = _latest_first(pl.concat(parts, how="diagonal_relaxed"))
    return (
        points.group_by(cell_keys(cells(points)), maintain_order=True)
        .agg(pl.exclude("sources").first(), pl.col("sources").max())
        .drop("cell")
    )


def _latest_first(points: pl.DataFrame) -> pl.DataFrame:
    return points.sort("last", *ENDS, descending=True)
