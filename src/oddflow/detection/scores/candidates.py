"""Scoring conversations, and picking the worst of each activity as its lead."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl

from oddflow.detection import tuning
from oddflow.detection.scores.scorer import Scorer
from oddflow.detection.scores.threshold import threshold_for
from oddflow.detection.space.axes import axis_names
from oddflow.detection.space.kinds import kind
from oddflow.detection.traffic.activities import ScanShape
from oddflow.detection.traffic.building import Partition
from oddflow.detection.traffic.columns import IDENTITY
from oddflow.engine.runners import Runner
from oddflow.engine.spill import detached
from oddflow.kernels.groups import Lookup

PROBING = 0  # The one activity that the Internet's probing joins.
VISIBLE = pl.col("hidden_by").is_null().alias("visible")


class ScoreAdjuster(Protocol):
    """All that the analyst has said. It must be picklable."""

    def prepare(self, partitions: list[Partition], runner: Runner) -> list[Partition]:
        """Add any columns that need a look at the records, such as `matches`."""

    def __call__(self, conversations: pl.DataFrame, /) -> pl.DataFrame:
        """Amend conversations that have a `kind` and a `score`, keeping their number and order.

        It may change those two, `activity` and `fan`, set `hidden_by` to what hides a conversation,
        and set `remark` to a sentence for the reason.
        """

    def is_judged(self, conversations: pl.DataFrame) -> pl.Series:
        """Tell which conversations are allowed or marked, and so are nobody's normal neighbour."""

    def unjudged(self, points: pl.DataFrame) -> pl.DataFrame:
        """Leave the same out of a baseline's points."""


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
        scored = points.with_columns(score=scorer.scores())
        if threshold is None:
            # A point that several activities share stands for about as many as it has sources.
            activities = (
                scored.filter(~pl.col("background"))
                .group_by(pl.coalesce("owner", "cell"))
                .agg(_discounted().max(), pl.max("sources").clip(upper_bound=budget + 1))
            )
            scores = np.repeat(activities["score"].to_numpy(), activities["sources"].to_numpy())
            threshold = threshold_for(scores, budget)
            # A log that is noisier than its baseline is no reason to expect less of it.
            is_raised = threshold > threshold_for(scores[:0], budget)
            if is_raised and (usual := scorer.baseline_scores()) is not None:
                threshold = min(threshold, threshold_for(usual, budget))
        return cls(Lookup(scored, "cell", score=None), threshold, top, adjuster)


def select_candidates(part: Partition, scored: ScoredCells) -> tuple[Partition, pl.DataFrame]:
    """Score a partition. Give the leads of activities that may be shown, or told in a story."""
    table = with_scores(part.conversations(), scored)
    wanted = pl.col("score") > min(scored.threshold, tuning.MIN_STORY_STEP_SCORE)
    if scored.top:
        # Whatever merges above the threshold, this many more below it are enough.
        below = table.select("activity", "score", VISIBLE).filter("visible")
        scores = below.group_by("activity").agg(pl.max("score")).filter(~wanted)["score"]
        least = scores.top_k(scored.top).min() or 0
        leads = worst_of_each(table.filter(wanted | (VISIBLE & (pl.col("score") >= least))))
        leads = leads.filter(wanted | ((~wanted).cum_sum() <= scored.top))
    else:
        leads = worst_of_each(table.filter(wanted))
    measures = axis_names("behavior")
    peaks = (
        table.lazy()
        .filter(pl.col("activity").is_in(leads["activity"].implode()))
        .group_by("activity", VISIBLE)
        .agg(pl.col(measures).cast(pl.Float64).max())
        .select("activity", "visible", peaks=pl.struct(measures))
        .collect()
    )
    leads = detached(leads if scored.adjuster else leads.with_columns(kind=_kind()))
    leads = leads.with_columns(VISIBLE).join(peaks, ["activity", "visible"], maintain_order="left")
    return part.adding(table.select("activity", VISIBLE)), leads


def with_scores(table: pl.DataFrame, scored: ScoredCells) -> pl.DataFrame:
    """Add `score`, `hidden_by` and `remark`, and settle which activity each is reported in."""
    table = table.with_columns(*scored.scores[table["cell"]])
    table = table.with_columns(_discounted() * ~pl.col("relayed"))
    # Each target of a port scan is reported alone, and so is each crowd.
    shape = pl.col("fan")
    activity = (
        pl.col("activity")
        + pl.col("destination") * (shape == ScanShape.PORTS)
        + pl.col("crowd_start").cast(pl.UInt64)
    )
    is_intense = (shape != ScanShape.NONE) | (
        pl.col("hourly_flows") >= tuning.MIN_INTENSE_HOURLY_FLOWS
    )
    is_thorough = pl.max_horizontal("ports", "hosts") >= tuning.MIN_THOROUGH_TARGETS
    least = (
        pl.when(is_thorough)
        .then(tuning.USUAL_THRESHOLD_SCORE)
        .otherwise(tuning.MIN_REMOTE_SCAN_SCORE)
    )
    outstanding = table.select(activity.filter(is_intense, pl.col("score") >= least).unique())
    in_summary = pl.col("background") & ~activity.is_in(outstanding.to_series().implode())
    table = table.with_columns(
        (pl.col("score") * pl.when(in_summary).then(tuning.PROBING_SHARE).otherwise(1)).round(2),
        activity=pl.when(in_summary).then(PROBING).otherwise(activity),
        hidden_by=pl.lit(None, pl.String),
        remark=pl.lit(None, pl.String),
    )
    return scored.adjuster(table.with_columns(kind=_kind())) if scored.adjuster else table


def worst_of_each(table: pl.DataFrame) -> pl.DataFrame:
    """Keep the worst conversation of each activity, worst first, and of its hidden parts."""
    order = ["score", "flow_count", *IDENTITY]
    ranked = table.sort(order, descending=[name not in IDENTITY for name in order])
    return ranked.unique(["activity", "hidden_by"], keep="first", maintain_order=True)


def _discounted() -> pl.Expr:
    """Lower the score of what the baseline has too, and of traffic to popular domains."""
    shares = pl.lit(pl.Series(tuning.POPULARITY_SHARES)).gather(pl.col("popularity"))
    familiar = pl.when("familiar").then(tuning.FAMILIAR_SHARE).otherwise(1)
    return (pl.col("score") * familiar * shares).round(2)


def _kind() -> pl.Expr:
    return pl.when(pl.col("activity") == PROBING).then(pl.lit("probing")).otherwise(kind())
