"""All that the analyst has said, as one step of a scan."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from oddflow.detection.scores.candidates import ScoreAdjuster
from oddflow.detection.space.baseline import Baseline
from oddflow.triage.allow_list import AllowList
from oddflow.triage.cases import Mark
from oddflow.triage.marks import apply_marks, is_marked


@dataclass(frozen=True)
class _Feedback:
    marks: Sequence[Mark]
    normal: pl.DataFrame | None
    allowed: AllowList | None

    def __call__(self, table: pl.DataFrame) -> pl.DataFrame:
        table = apply_marks(table, self.marks, self.normal) if self.marks else table
        return self.allowed.apply(table) if self.allowed else table

    def is_judged(self, conversations: pl.DataFrame) -> pl.Series:
        judged = is_marked(conversations, self.marks)
        return judged | self.allowed.allows(conversations) if self.allowed else judged

    def unjudged(self, points: pl.DataFrame) -> pl.DataFrame:
        marked = [f"{host} {mark.case.kind}" for mark in self.marks for host in mark.case.sources]
        points = points.filter(~pl.format("{} {}", "src_ip", "kind").is_in(marked).fill_null(False))
        return points.filter(~self.allowed.allows(points)) if self.allowed else points


def adjusters_for(
    marks: Sequence[Mark], baseline: Baseline | None, allowed: AllowList | None = None
) -> ScoreAdjuster | None:
    """Give the adjuster that applies marks and then the allow list, if there are any."""
    if not marks and not allowed:
        return None
    return _Feedback(marks, baseline.points if marks and baseline else None, allowed)
