"""From traffic that has been read to its incidents and stories."""

import polars as pl

from oddflow.detection import tuning
from oddflow.detection.incidents import evidence
from oddflow.detection.incidents.annotations import annotated
from oddflow.detection.incidents.assembly import assemble
from oddflow.detection.incidents.host_names import HostNames
from oddflow.detection.incidents.notes import notes_on
from oddflow.detection.incidents.ranking import Ranking
from oddflow.detection.incidents.stories import stories_of
from oddflow.detection.results import ScanResult
from oddflow.detection.scores.candidates import (
    VISIBLE,
    ScoreAdjuster,
    ScoredCells,
    select_candidates,
)
from oddflow.detection.scores.normal_traffic import scored_traffic
from oddflow.detection.space.baseline import Baseline
from oddflow.detection.space.placement import Traffic
from oddflow.engine.runners import Runner


def detect(
    traffic: Traffic,
    baseline: Baseline | None,
    runner: Runner,
    *,
    top: int | None = None,
    budget: int = tuning.BUDGET_INCIDENTS,
    threshold: float | None = None,
    adjuster: ScoreAdjuster | None = None,
    show_hidden: bool = False,
) -> ScanResult:
    """Score traffic, and explain its incidents. With `show_hidden`, explain the hidden ones too."""
    partitions, points, scorer = scored_traffic(traffic, baseline, runner, adjuster)
    scored = ScoredCells.of(
        points, scorer, budget=budget, threshold=threshold, top=top, adjuster=adjuster
    )
    picked = runner.map("Scoring", select_candidates, partitions, scored)
    candidates = pl.concat(leads for _, leads in picked)
    ranking = Ranking.of(candidates, scored.threshold, top, show_hidden=show_hidden)
    leads = ranking.leads.join(
        points.select("cell", "owner"), "cell", "left", maintain_order="left"
    )
    partitions, log = [part for part, _ in picked], traffic.coverage
    found = evidence.collect(partitions, leads, ranking.members, log, runner)
    names, earlier = HostNames(traffic.leases), baseline.coverage if baseline else None
    direct = candidates.filter("outbound", ~pl.col("is_lookup"), ~pl.col("proxied"), VISIBLE)
    flagged = set(direct.filter(pl.col("score") > scored.threshold)["src_ip", "dst_ip"].rows())
    compared = scorer.compare(leads)
    incidents = tuple(assemble(leads, compared, flagged, found, scored.threshold, names))
    stories = stories_of(ranking.findings, incidents, scored.threshold, top, names)
    incidents, stories = annotated(incidents, stories, partitions, ranking.members, runner)
    return ScanResult(
        incidents=tuple(each for each in incidents if not each.hidden_by),
        stories=stories,
        threshold=scored.threshold,
        above_threshold=ranking.above_threshold,
        logs=log,
        baseline=earlier,
        timeline=found.timeline,
        hidden=ranking.hidden,
        hidden_incidents=tuple(each for each in incidents if each.hidden_by),
        notes=tuple(notes_on(log, earlier, scorer.trust)),
    )
