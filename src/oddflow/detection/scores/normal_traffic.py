"""From traffic to a baseline."""

from dataclasses import replace

import polars as pl

from oddflow.detection.scores.candidates import VISIBLE, ScoreAdjuster, ScoredCells, with_scores
from oddflow.detection.scores.scorer import Scorer
from oddflow.detection.space.axes import unmeasured_axes
from oddflow.detection.space.baseline import Baseline, habits_of, strongest_habits
from oddflow.detection.space.grid import cells
from oddflow.detection.space.placement import Traffic
from oddflow.detection.traffic.building import Partition
from oddflow.detection.traffic.prevalence import Prevalence
from oddflow.engine.runners import Runner
from oddflow.engine.spill import load


def build_baseline(traffic: Traffic, runner: Runner) -> Baseline:
    """Make a baseline of all the traffic. Only its ordinary points will serve as neighbours."""
    partitions, points = traffic.placed(None, runner)
    habits = strongest_habits(pl.concat(runner.map("Learning", _habits, partitions)))
    unmeasured = unmeasured_axes(traffic.coverage.record_counts)
    sites = traffic.prevalence.sites.drop("site").with_columns(added=pl.lit(None, pl.Int64))
    return Baseline(
        points=points.filter("vouches").drop("cell", "owner", "vouches", *unmeasured),
        habits=habits.drop(unmeasured, strict=False),
        sites=sites.sort("host"),
        ports=traffic.prevalence.ports.drop("port").sort("protocol", "dst_port"),
        coverage=traffic.coverage,
    )


def scored_traffic(
    traffic: Traffic, baseline: Baseline | None, runner: Runner, adjuster: ScoreAdjuster | None
) -> tuple[list[Partition], pl.DataFrame, Scorer]:
    """Place traffic on the grid, and give its partitions, its points and their scorer."""
    partitions, points = traffic.placed(baseline, runner, adjuster.is_judged if adjuster else None)
    partitions = adjuster.prepare(partitions, runner) if adjuster else partitions
    runner.progress("Finding neighbours")
    earlier = baseline.points if baseline else None
    if adjuster and earlier is not None:
        earlier = adjuster.unjudged(earlier)
    return partitions, points, Scorer(points, earlier, traffic.trust_in(baseline))


def without_incidents(
    traffic: Traffic, baseline: Baseline, runner: Runner, *, adjuster: ScoreAdjuster | None = None
) -> Traffic:
    """Drop the activities that a scan would flag, so that learning does not make them normal.

    The result's coverage counts the flows and conversations that are left.
    """
    placed, points, scorer = scored_traffic(traffic, baseline, runner, adjuster)
    scored = ScoredCells.of(points, scorer, adjuster=adjuster)
    pairs = list(zip(traffic.partitions, placed, strict=True))
    steps = runner.map("Leaving out incidents", _screen, pairs, scored)
    partitions, prevalences, flow_counts = zip(*steps, strict=True)
    coverage = replace(
        traffic.coverage,
        flow_count=sum(flow_counts),
        conversation_count=sum(part.columns["source"].height for part in partitions),
    )
    return Traffic(list(partitions), Prevalence.total(prevalences), coverage, traffic.leases)


def _habits(part: Partition) -> pl.DataFrame:
    conversations = part.conversations().filter(~pl.col("relayed"))
    return habits_of(conversations, cells(conversations))


def _screen(
    pair: tuple[Partition, Partition], scored_cells: ScoredCells
) -> tuple[Partition, Prevalence, int]:
    part, placed = pair
    scored = with_scores(placed.conversations(), scored_cells)
    flagged = scored.filter(VISIBLE, pl.col("score") > scored_cells.threshold)["activity"]
    is_kept = ~scored["activity"].is_in(flagged.implode())
    kept, links = part.conversations().filter(is_kept), load(*part.links)
    flow_count = (links["is_logged"] & is_kept.gather(links["conversation"])).sum()
    return part.adding(kept), Prevalence.of(kept), int(flow_count)
