"""Marks a detector's answers against the labels."""

from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddflow.tables.evaluation.dataset import Dataset
from oddflow.tables.evaluation.metrics import Confusion, Estimate, Ranking, proportion
from oddflow.tables.evaluation.results import AttackType, Metrics, Result, SplitResult
from oddflow.tables.evaluation.splits import Split
from oddflow.tables.evaluation.trials import Trial
from oddflow.tables.reading.label_columns import attack_family

_CURVE_STEP = 0.004


@dataclass(frozen=True, eq=False)
class GroundTruth:
    """The truth about the test rows of each split, by the split's name."""

    splits: dict[str, pl.DataFrame]

    @classmethod
    def of(cls, data: Dataset, splits: list[Split]) -> Self:
        """Note of each test row whether its label, and whether its features, occur in training."""
        rows = pl.DataFrame(
            {"label": data.labels, "is_attack": data.is_attack, "hash": data.features.hash_rows()}
        )

        def test_rows(split: Split) -> pl.DataFrame:
            training = rows.filter(split.training)
            return rows.filter(split.test).with_columns(
                seen=pl.col("label").is_in(training["label"].unique().implode()),
                copied=pl.col("hash").is_in(training["hash"].implode()),
            )

        return cls({split.name: test_rows(split) for split in splits})

    @cached_property
    def rows(self) -> pl.DataFrame:
        """The test rows of every split, one split after another."""
        return pl.concat(self.splits.values())

    def attack_types(self) -> list[AttackType]:
        """List the attack labels that were tested, commonest first."""
        counts = (
            self.rows.filter("is_attack").group_by("label").agg(pl.len(), (~pl.col("seen")).sum())
        )
        return [
            AttackType(name, attack_family(name), rows, unseen)
            for name, rows, unseen in counts.sort("len", "label", descending=[True, False]).rows()
        ]

    def mark(
        self, name: str, trials: list[Trial], *, is_baseline: bool, matched_to: str | None = None
    ) -> Result:
        """Measure a detector from its trial on each split."""
        rows = self.rows
        flagged = np.concatenate([trial.flagged for trial in trials])
        ranking = Ranking.of(rows["is_attack"], np.concatenate([trial.scores for trial in trials]))
        return Result(
            name=name,
            is_baseline=is_baseline,
            matched_to=matched_to,
            metrics=_measure(rows, flagged, ranking),
            confusion=Confusion.of(rows["is_attack"], flagged),
            recall_by_type=_recall_by_type(rows, flagged),
            build_seconds=fmean(trial.build_seconds for trial in trials),
            predict_seconds=fmean(trial.predict_seconds for trial in trials),
            splits=[self._mark_split(*each) for each in zip(self.splits, trials, strict=True)],
            roc_curve=_thinned(*ranking.roc_curve()) if ranking.has_both_classes else [],
            pr_curve=_thinned(*ranking.pr_curve()) if ranking.has_both_classes else [],
        )

    def _mark_split(self, name: str, trial: Trial) -> SplitResult:
        rows = self.splits[name]
        metrics = _measure(rows, trial.flagged, Ranking.of(rows["is_attack"], trial.scores))
        return SplitResult(name, metrics, trial.build_seconds, trial.predict_seconds)


def _measure(rows: pl.DataFrame, flagged: NDArray[np.bool_], ranking: Ranking) -> Metrics:
    is_attack, seen, copied = (rows[name].to_numpy() for name in ("is_attack", "seen", "copied"))
    return Confusion.of(is_attack, flagged).rates() | {
        "roc_area": ranking.roc_area(),
        "pr_area": ranking.pr_area(),
        "seen_recall": _share(flagged[is_attack & seen]),
        "unseen_recall": _share(flagged[is_attack & ~seen]),
        "accuracy_without_copies": _share((flagged == is_attack)[~copied]),
    }


def _share(hits: NDArray[np.bool_]) -> Estimate | None:
    return proportion(int(hits.sum()), len(hits))


def _recall_by_type(rows: pl.DataFrame, flagged: NDArray[np.bool_]) -> Metrics:
    attacks = rows.with_columns(flagged=flagged).filter("is_attack")
    counts = attacks.group_by("label").agg(pl.col("flagged").sum(), pl.len()).sort("label")
    return {name: proportion(caught, total) for name, caught, total in counts.rows()}


def _thinned(across: NDArray[np.float64], up: NDArray[np.float64]) -> list[list[float]]:
    """Keep both ends of each short stretch of a curve, so that its corners survive."""
    points = np.column_stack([across, up])
    # The square root keeps more detail near 0, where false-alarm rates of interest lie.
    travelled = np.r_[0, (np.diff(np.sqrt(across)) + np.abs(np.diff(up))).cumsum()]
    new_stretch = np.diff(travelled // _CURVE_STEP) > 0
    kept = np.r_[True, new_stretch] | np.r_[new_stretch, True]
    return list(points[kept].round(7).tolist())
