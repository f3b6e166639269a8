"""What an evaluation found."""

from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from oddflow.tables.evaluation.metrics import Confusion, Estimate
from oddflow.tables.reading.giveaways import Giveaway

Metrics = dict[str, Estimate | None]
"""Measures by name. One that has nothing to count is None."""


@dataclass(frozen=True)
class SplitResult:
    """One detector on one split."""

    name: str
    metrics: Metrics
    build_seconds: float
    predict_seconds: float


@dataclass(frozen=True)
class Result:
    """One detector, over the test rows of every split together.

    `matched_to` names the method whose false-alarm rate this baseline was held to. `roc_curve`
    holds pairs of false-alarm rate and recall, and `pr_curve` pairs of recall and precision.
    """

    name: str
    is_baseline: bool
    matched_to: str | None
    metrics: Metrics
    confusion: Confusion
    recall_by_type: Metrics
    build_seconds: float
    predict_seconds: float
    splits: list[SplitResult]
    roc_curve: list[list[float]]
    pr_curve: list[list[float]]


@dataclass(frozen=True)
class AttackType:
    """An attack label's test rows, and how many of those met a model trained without it."""

    name: str
    family: str
    rows: int
    unseen_rows: int


@dataclass(frozen=True)
class Leaks:
    """Columns that alone give the label away, and test rows that also occur in training."""

    columns: list[Giveaway]
    copied_rows: int


@dataclass(frozen=True)
class Setup:
    """What was compared, and how. `left_out` gives the reason for each column not used."""

    table: str | None
    test_table: str | None
    split: str
    n_splits: int
    normal_only: bool
    false_alarm_rate: float
    random_state: int
    label: str
    columns: list[str]
    left_out: dict[str, str]
    test_rows: int
    test_attacks: int


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The result of `oddflow.evaluate`. ``evaluation["knn"]`` gives one detector's `Result`."""

    setup: Setup
    leaks: Leaks
    attack_types: list[AttackType]
    results: list[Result]

    def __getitem__(self, name: str) -> Result:
        return {each.name: each for each in self.results if each.matched_to is None}[name]

    def __repr__(self) -> str:
        names = ", ".join(each.name for each in self.results if each.matched_to is None)
        return f"<Evaluation of {names} on {self.setup.test_rows:,} test rows>"

    def to_dict(self) -> dict[str, Any]:
        """Give what ``oddflow evaluate --format json`` prints."""
        return asdict(self)

    def to_frame(self) -> pl.DataFrame:
        """Give a row for each result: its measures without their intervals, and its times."""
        return pl.DataFrame(
            {"name": each.name, "matched_to": each.matched_to}
            | {name: estimate and estimate.value for name, estimate in each.metrics.items()}
            | {"build_seconds": each.build_seconds, "predict_seconds": each.predict_seconds}
            for each in self.results
        )
