"""All that the analyst has said, as one step of a scan."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from oddflow.detection.scores.candidates import ScoreAdjuster
from oddflow.detection.space.baseline import Baseline
from oddflow.triage.allow_list import AllowList
from oddflow.triage.cases import Mark
from oddflow.triage.marks import apply_marks


@dataclass(frozen=True)
class _Feedback:
    marks: Sequence[Mark]
    normal: pl.DataFrame | None
    allowed: AllowList | None

    def __call__(self, table: pl.DataFrame) -> pl.DataFrame:
        if self.normal is not None:
            table = apply_marks(table, self.marks, self.normal)
        return self.allowed.apply(table) if self.allowed else table


def adjusters_for(
    marks: Sequence[Mark], baseline: Baseline | None, allowed: AllowList | None = None
) -> ScoreAdjuster | None:
    """Give the adjuster that applies marks and then the allow list, if there are any."""
    if not marks and not allowed:
        return None
    return _Feedback(marks, baseline.points if marks and baseline else None, allowed)
