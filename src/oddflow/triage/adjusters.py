"""All that the analyst has said, as one step of a scan."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from oddflow.detection.scores.candidates import ScoreAdjuster
from oddflow.detection.space.baseline import Baseline
from oddflow.detection.traffic.building import Partition
from oddflow.engine.runners import Runner
from oddflow.triage.allow_list import AllowList
from oddflow.triage.cases import Mark
from oddflow.triage.indicators.confirmed import marked_lists
from oddflow.triage.indicators.index import Indicators
from oddflow.triage.indicators.lists import IndicatorList
from oddflow.triage.indicators.matching import with_matches
from oddflow.triage.indicators.raising import apply_matches
from oddflow.triage.marks import apply_marks, is_marked


@dataclass(frozen=True)
class _Feedback:
    marks: Sequence[Mark]
    normal: pl.DataFrame | None
    allowed: AllowList | None
    indicators: Indicators | None

    def prepare(self, partitions: list[Partition], runner: Runner) -> list[Partition]:
        return with_matches(partitions, self.indicators, runner) if self.indicators else partitions

    def __getstate__(self) -> dict[str, object]:
        """The later steps of a cluster need only the matches, and a list may be very long."""
        return vars(self) | {"indicators": None}

    def __call__(self, table: pl.DataFrame) -> pl.DataFrame:
        scores = table["score"]
        table = apply_marks(table, self.marks, self.normal) if self.marks else table
        table = apply_matches(table, scores, self.marks) if "matches" in table else table
        return self.allowed.apply(table) if self.allowed else table

    def is_judged(self, conversations: pl.DataFrame) -> pl.Series:
        judged = is_marked(conversations, self.marks)
        return judged | self.allowed.allows(conversations) if self.allowed else judged

    def unjudged(self, points: pl.DataFrame) -> pl.DataFrame:
        marked = [f"{host} {mark.case.kind}" for mark in self.marks for host in mark.case.sources]
        points = points.filter(~pl.format("{} {}", "src_ip", "kind").is_in(marked).fill_null(False))
        return points.filter(~self.allowed.allows(points)) if self.allowed else points


def adjusters_for(
    marks: Sequence[Mark],
    baseline: Baseline | None,
    allowed: AllowList | None = None,
    lists: Sequence[IndicatorList] = (),
) -> ScoreAdjuster | None:
    """Give the adjuster that applies marks, indicators and then the allow list, if any."""
    if not marks and not allowed and not any(lists):
        return None
    indicators = Indicators.of([*lists, *marked_lists(marks)])
    cases = [mark for mark in marks if not mark.case.is_a_value]
    return _Feedback(cases, baseline.points if cases and baseline else None, allowed, indicators)
