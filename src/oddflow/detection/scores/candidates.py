"""Scoring conversations, and picking the worst of each activity as its lead."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from oddflow.detection import tuning
from oddflow.detection.scores.scorer import Scorer
from oddflow.detection.scores.threshold import threshold_for
from oddflow.detection.space.kinds import kind
from oddflow.detection.space.placement import Partition
from oddflow.detection.traffic.activities import ScanShape
from oddflow.detection.traffic.columns import ENDS
from oddflow.engine.spill import detached
from oddflow.kernels.groups import Lookup

ScoreAdjuster = Callable[[pl.DataFrame], pl.DataFrame]
"""Amends scored conversations, keeping their number and order. It must be picklable.

It gets the names, measures, `kind` and `score` of each. It may change `score`, set `hidden_by` to
what hides a conversation, and set `remark` to a sentence for the reason.
"""

PROBING = 0  # The one activity that the Internet's probing joins.

VISIBLE = pl.col("hidden_by").is_null().alias("visible")

_SCORE = (pl.col("score") * pl.when("familiar").then(tuning.FAMILIAR_SHARE).otherwise(1)).round(2)


def _kind() -> pl.Expr:
    return pl.when(pl.col("activity") == PROBING).then(pl.lit("probing")).otherwise(kind())


@dataclass(frozen=True)
class ScoredCells:
    """What a partition needs to pick its leads."""

    scores: Lookup  # By cell.
    threshold: float
    top: int | None
    adjuster: ScoreAdjuster | None

    @classmethod
    def of(
        cls,
        points: pl.DataFrame,
        scorer: Scorer,
        *,
        budget: int = tuning.BUDGET_INCIDENTS,
        threshold: float | None = None,
        top: int | None = None,
        adjuster: ScoreAdjuster | None = None,
    ) -> "ScoredCells":
        scored = points.with_columns(score=scorer.scores(points))
        if threshold is None:
            # A point that several activities share stands for about as many as it has sources.
            activities = (
                scored.filter(~pl.col("background"))
                .group_by(pl.coalesce("owner", "cell"))
                .agg(_SCORE.max(), pl.max("sources").clip(upper_bound=budget + 1))
            )
            scores = np.repeat(activities["score"].to_numpy(), activities["sources"].to_numpy())
            threshold = threshold_for(scores, budget, scorer.trust)
            # A log that is noisier than its baseline is no reason to expect less of it.
            if (usual := scorer.baseline_scores()) is not None:
                threshold = min(threshold, threshold_for(usual, budget, scorer.trust))
        return cls(Lookup(scored, "cell", score=None), threshold, top, adjuster)


def select_candidates(part: Partition, scored_cells: ScoredCells) -> tuple[Partition, pl.DataFrame]:
    """Score a partition, and return the leads of activities that may be shown or were hidden."""
    table = with_scores(part.conversations(), scored_cells)
    wanted = flagged = pl.col("score") > scored_cells.threshold
    if scored_cells.top:
        # Whatever merges above the threshold, this many more below it are enough.
        below = table.select("activity", "score", VISIBLE).filter("visible")
        scores = below.group_by("activity").agg(pl.max("score")).filter(~flagged)["score"]
        wanted = flagged | (
            VISIBLE & (pl.col("score") >= (scores.top_k(scored_cells.top).min() or 0))
        )
    leads = worst_of_each(table.filter(wanted))
    leads = leads.filter(flagged | ((~flagged).cum_sum() <= (scored_cells.top or 0)))
    return part.adding(table.select("activity", VISIBLE)), detached(leads).with_columns(
        kind=_kind()
    )


def with_scores(table: pl.DataFrame, scored_cells: ScoredCells) -> pl.DataFrame:
    """Add `score`, `hidden_by` and `remark`, and settle which activity each is reported in."""
    table = table.with_columns(*scored_cells.scores[table["cell"]]).with_columns(_SCORE)
    # A source's port scans are no neighbours of one another, but each target is judged alone.
    activity = pl.col("activity") + pl.col("destination") * (pl.col("fan") == ScanShape.PORTS)
    is_intense = (pl.col("fan") != ScanShape.NONE) | (
        pl.col("hourly_flows") >= tuning.MIN_INTENSE_HOURLY_FLOWS
    )
    is_thorough = pl.max_horizontal("ports", "hosts") >= tuning.MIN_THOROUGH_TARGETS
    stands_out = pl.col("score") >= pl.when(is_thorough).then(
        tuning.USUAL_THRESHOLD_SCORE
    ).otherwise(tuning.MIN_REMOTE_SCAN_SCORE)
    outstanding = table.select(activity.filter(is_intense, stands_out).unique())
    in_summary = pl.col("background") & ~activity.is_in(outstanding.to_series().implode())
    table = table.with_columns(
        (pl.col("score") * pl.when(in_summary).then(tuning.PROBING_SHARE).otherwise(1)).round(2),
        activity=pl.when(in_summary).then(PROBING).otherwise(activity),
        hidden_by=pl.lit(None, pl.String),
        remark=pl.lit(None, pl.String),
    )
    return (
        scored_cells.adjuster(table.with_columns(kind=_kind())) if scored_cells.adjuster else table
    )


def worst_of_each(table: pl.DataFrame) -> pl.DataFrame:
    """Keep the worst conversation of each activity, worst first, and of its hidden parts."""
    ranked = table.sort("score", "flow_count", *ENDS, descending=[True] * 2 + [False] * 4)
    return ranked.unique(["activity", "hidden_by"], keep="first", maintain_order=True)
