"""The distinct points on which conversations fall, each with one conversation to stand for it."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from oddflow.detection import tuning
from oddflow.detection.space.axes import axis_names
from oddflow.detection.space.grid import cells
from oddflow.detection.space.kinds import kind
from oddflow.detection.traffic.activities import ScanShape
from oddflow.detection.traffic.columns import EXAMPLE, IDENTITY
from oddflow.kernels.groups import Groups, key_of

# Enough to fill any neighbourhood, so it does not matter which are kept when there are more.
_MOST_VOTERS = tuning.N_SUPPORTING_HOSTS + 1
_VOTERS = pl.col("voters").explode().drop_nulls().unique().sort().head(_MOST_VOTERS)


def cell_keys(grid: pl.DataFrame) -> pl.Series:
    """Give one key to each row of `grid.cells`."""
    return grid.hash_rows().alias("cell")


def points_of(conversations: pl.DataFrame) -> pl.DataFrame:
    """Collapse conversations by `cell`.

    `sources` counts the hosts that vouch for a point and `voters` lists the first few. `owner` is
    its activity if it has only one. What was relayed or judged vouches for nothing, and is a
    point's example only if nothing else is there.
    """
    cell = Groups(conversations["cell"])
    is_silent = pl.col("relayed") | (pl.col("judged") if "judged" in conversations else False)
    table = conversations.with_columns(vouches=~is_silent)
    vouches, activity = table["vouches"].to_numpy(), table["activity"].to_numpy()
    priority = np.where(vouches, table["last"].to_numpy(), np.iinfo(np.int64).min)
    highest = priority[cell.first_row]
    np.maximum.at(highest, cell.of_row, priority)
    rows = np.flatnonzero(priority == highest[cell.of_row])
    owners = np.empty(len(cell), activity.dtype)
    owners[cell.of_row[rows]] = activity[rows]
    is_shared = cell.total((activity != owners[cell.of_row]) & vouches) > 0
    examples = table[rows].select(
        *dict.fromkeys([*EXAMPLE, *axis_names(), "cell", "vouches"]),
        kind=kind(),
        owner=pl.when(~pl.Series(is_shared[cell.of_row[rows]])).then("activity"),
    )
    examples = _best_first(examples).unique("cell", keep="first", maintain_order=True)
    return examples.join(_voters(table), "cell", "left").with_columns(
        pl.col("sources").fill_null(0)
    )


def join_partitions(parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Combine the points of partitions, which have no source in common."""
    sole = pl.col("owner").filter(pl.col("vouches") == pl.first("vouches")).n_unique() == 1
    total = pl.col("sources").sum()
    return (
        _best_first(pl.concat(parts))
        .group_by("cell", maintain_order=True)
        .agg(
            pl.exclude("sources", "owner", "voters").first(),
            sources=pl.when(pl.col("crowd").first() > 1).then(total.clip(0, 1)).otherwise(total),
            owner=pl.when(sole).then(pl.first("owner")),
            voters=_VOTERS,
        )
    )


def join_periods(parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Combine the points of two baselines, which mostly hold the same sources."""
    points = _best_first(pl.concat(parts, how="diagonal_relaxed"))
    return (
        points.group_by(cell_keys(cells(points)), maintain_order=True)
        .agg(pl.exclude("sources", "voters").first(), pl.max("sources"), voters=_VOTERS)
        .drop("cell")
    )


def _voters(table: pl.DataFrame) -> pl.DataFrame:
    # A crowd is one attacker, however many addresses it uses.
    in_crowd = pl.col("fan") == ScanShape.CROWD
    visits = table.select("cell", "vouches", "source", "src_ip", "fan").filter("vouches")
    hosts = Groups(visits.select(key_of("cell", pl.col("source") * ~in_crowd)).to_series())
    voter = pl.when(in_crowd).then(pl.lit("a crowd")).otherwise("src_ip")
    return (
        visits[hosts.first_row]
        .select("cell", voters=voter)
        .group_by("cell")
        .agg(pl.col("voters").head(_MOST_VOTERS), sources=pl.len().cast(pl.Int64))
    )


def _best_first(points: pl.DataFrame) -> pl.DataFrame:
    first = ["vouches"] if "vouches" in points else []
    return points.sort(*first, "last", *IDENTITY, descending=True)
