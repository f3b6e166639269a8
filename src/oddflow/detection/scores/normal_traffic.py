"""From traffic to a baseline."""

from dataclasses import replace

import polars as pl

from oddflow.detection.scores.candidates import VISIBLE, ScoreAdjuster, ScoredCells, with_scores
from oddflow.detection.scores.scorer import Scorer
from oddflow.detection.space.baseline import Baseline, habits_of, strongest_habits
from oddflow.detection.space.grid import cells
from oddflow.detection.space.placement import Partition, Traffic
from oddflow.detection.traffic.prevalence import Prevalence
from oddflow.engine.runners import Runner


def build_baseline(traffic: Traffic, runner: Runner) -> Baseline:
    """Make a baseline of all the traffic."""
    partitions, points = traffic.placed(None, runner)
    habits = runner.map("Learning", _habits, partitions)
    return Baseline(
        points=points.drop("cell", "owner"),
        habits=strongest_habits(pl.concat(habits)),
        destinations=traffic.prevalence.destinations.drop("destination").sort("dst_ip"),
        ports=traffic.prevalence.ports.drop("port").sort("protocol", "dst_port"),
        coverage=traffic.coverage,
    )


def without_incidents(
    traffic: Traffic, baseline: Baseline, runner: Runner, *, adjuster: ScoreAdjuster | None = None
) -> Traffic:
    """Drop the activities that a scan would flag, so that learning does not make them normal.

    The result's coverage counts the flows and conversations that are left.
    """
    placed, points = traffic.placed(baseline, runner)
    scored_cells = ScoredCells.of(
        points, Scorer(points, baseline.points, traffic.trust_in(baseline)), adjuster=adjuster
    )
    pairs = list(zip(traffic.partitions, placed, strict=True))
    steps = runner.map("Leaving out incidents", _screen, pairs, scored_cells)
    partitions, prevalences, flow_counts = zip(*steps, strict=True)
    coverage = replace(
        traffic.coverage,
        flow_count=sum(flow_counts),
        conversation_count=sum(part.columns["source"].height for part in partitions),
    )
    return Traffic(list(partitions), Prevalence.total(prevalences), coverage)


def _habits(part: Partition) -> pl.DataFrame:
    conversations = part.conversations()
    return habits_of(conversations, cells(conversations))


def _screen(
    pair: tuple[Partition, Partition], scored_cells: ScoredCells
) -> tuple[Partition, Prevalence, int]:
    part, placed = pair
    scored = with_scores(placed.conversations(), scored_cells)
    flagged = scored.filter(VISIBLE, pl.col("score") > scored_cells.threshold)["activity"]
    kept = part.conversations().filter(~scored["activity"].is_in(flagged.implode()))
    return part.adding(kept), Prevalence.of(kept), int(kept["flow_count"].sum())
