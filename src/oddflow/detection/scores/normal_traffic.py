"""From traffic to a baseline."""

from dataclasses import replace

import polars as pl

from oddflow.detection.scores.candidates import VISIBLE, Review, Ruling, with_scores
from oddflow.detection.scores.scorer import Jury
from oddflow.detection.space.axes import cells
from oddflow.detection.space.baseline import Baseline, habits_of, strongest_habits
from oddflow.detection.space.placement import Partition, Traffic
from oddflow.detection.traffic.prevalence import Tally
from oddflow.engine.runners import Runner


def remember(traffic: Traffic, runner: Runner) -> Baseline:
    """Make a baseline of all the traffic."""
    partitions, points = traffic.placed(None, runner)
    habits = runner.map("Learning", _habits, partitions)
    return Baseline(
        points=points.drop("cell", "owner"),
        habits=strongest_habits(pl.concat(habits)),
        destinations=traffic.tally.destinations.drop("destination").sort("dst_ip"),
        ports=traffic.tally.ports.drop("port").sort("protocol", "dst_port"),
        coverage=traffic.coverage,
    )


def without_incidents(
    traffic: Traffic, baseline: Baseline, runner: Runner, *, review: Review | None = None
) -> Traffic:
    """Drop the activities that a scan would flag, so that learning does not make them normal.

    The result's coverage counts the flows and conversations that are left.
    """
    placed, points = traffic.placed(baseline, runner)
    ruling = Ruling.of(
        points, Jury(points, baseline.points, traffic.trust_in(baseline)), review=review
    )
    pairs = list(zip(traffic.partitions, placed, strict=True))
    steps = runner.map("Leaving out incidents", _screen, pairs, ruling)
    partitions, tallies, flow_counts = zip(*steps, strict=True)
    coverage = replace(
        traffic.coverage,
        flow_count=sum(flow_counts),
        conversation_count=sum(part.columns["source"].height for part in partitions),
    )
    return Traffic(list(partitions), Tally.total(tallies), coverage)


def _habits(part: Partition) -> pl.DataFrame:
    conversations = part.conversations()
    return habits_of(conversations, cells(conversations))


def _screen(pair: tuple[Partition, Partition], ruling: Ruling) -> tuple[Partition, Tally, int]:
    part, placed = pair
    scored = with_scores(placed.conversations(), ruling)
    flagged = scored.filter(VISIBLE, pl.col("score") > ruling.threshold)["activity"]
    kept = part.conversations().filter(~scored["activity"].is_in(flagged.implode()))
    return part.adding(kept), Tally.of(kept), int(kept["flow_count"].sum())
