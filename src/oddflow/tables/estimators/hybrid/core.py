"""`IntrusionDetector` without scikit-learn, whose import takes longer than most predictions."""

import logging
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddflow.errors import OddflowError
from oddflow.kernels.arrays import Floats
from oddflow.tables.encoding.encoder import Encoder
from oddflow.tables.encoding.labels import attack_names
from oddflow.tables.encoding.training import training_table
from oddflow.tables.estimators.hybrid.references import N_NEIGHBORS
from oddflow.tables.estimators.hybrid.scorer import HybridScorer
from oddflow.tables.estimators.reasons.verdicts import FIELDS
from oddflow.tables.scoring.calibration import check_rate, conformal_threshold

logger = logging.getLogger("oddflow")

_ROWS_AT_ONCE = 50_000  # Copies within a batch share one search.
_EVIDENCE = "attack_share", "normal_rows", "attack_rows", "columns", "shares"


class Hybrid:
    """See `IntrusionDetector`."""

    def __init__(
        self,
        *,
        false_alarm_rate: float = 0.01,
        normal_label: object = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.false_alarm_rate = false_alarm_rate
        self.normal_label = normal_label
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from a frame and its labels. Without labels, every row is taken as normal."""
        check_rate(self.false_alarm_rate)
        table = training_table(X, y)
        names = attack_names(y, table.height, self.normal_label)
        if names.null_count() <= N_NEIGHBORS:
            raise OddflowError(
                f"training needs at least {N_NEIGHBORS + 1} normal rows, but has "
                f"n_samples = {names.null_count()}. Give more of them."
            )
        self.scorer_ = HybridScorer.fit(
            table, names, np.random.default_rng(self.random_state), self.n_jobs
        )
        self.feature_names_in_ = np.array(table.columns, dtype=object)
        self.n_features_in_ = table.width
        if (n_scores := len(self.scorer_.normal_scores)) + 1 < 1 / self.false_alarm_rate:
            logger.warning(
                f"Too few distinct normal rows set the threshold ({n_scores:,}) to promise "
                f"fewer false alarms than 1 in {n_scores + 1:,}."
            )
        return self

    @property
    def encoder_(self) -> Encoder:
        """How each column is read."""
        return self._scorer().distance.encoder

    @property
    def threshold_(self) -> float:
        """The score above which a row is an attack, at the present `false_alarm_rate`."""
        return conformal_threshold(self._scorer().normal_scores, self.false_alarm_rate)

    @property
    def offset_(self) -> float:
        """The threshold on the scale of `score_samples`."""
        return -self.threshold_

    def anomaly_score(self, X: Any) -> Floats:
        """Score each row from 0 up; higher is worse. The budget does not change it."""
        return np.concatenate([self.scorer_.scores(batch) for batch in self._batches(X)])

    def score_samples(self, X: Any) -> Floats:
        """The opposite of `anomaly_score`: higher is more normal."""
        return -self.anomaly_score(X)

    def decision_function(self, X: Any) -> Floats:
        """Negative for attacks."""
        return self.threshold_ - self.anomaly_score(X)

    def is_attack(self, X: Any) -> NDArray[np.bool_]:
        """Say of each row whether it is an attack, known or not."""
        return self.anomaly_score(X) > self.threshold_

    def predict(self, X: Any) -> NDArray[np.object_]:
        """Answer "normal", a known attack's name or "unknown attack" for each row."""
        parts = [self.scorer_.verdicts(batch, self.threshold_) for batch in self._batches(X)]
        return pl.concat(parts)["verdict"].to_numpy()

    def explain(self, X: Any, *, first_row: int = 0) -> pl.DataFrame:
        """Give each row's verdict with the evidence for it.

        Returns
        -------
        polars.DataFrame
            `row` (counted from `first_row`), `verdict`, `is_attack`, `score` and `reason`;
            `attack_share` of the vote; the nearest `normal_rows` and `attack_rows`, as positions in
            the training table; the `columns` that make up most of the distance from those normal
            rows, and their `shares` of it.
        """
        parts = [
            self.scorer_.explain(rows, self.threshold_) for rows in self._batches(X, first_row)
        ]
        row = first_row + pl.int_range(pl.len())
        return pl.concat(parts).with_columns(row=row).select(*FIELDS, *_EVIDENCE)

    def _batches(self, X: Any, first_row: int = 0) -> Iterable[pl.DataFrame]:
        frame = self.encoder_.select(X, first_row=first_row)
        return frame.iter_slices(_ROWS_AT_ONCE) if frame.height else [frame]

    def _scorer(self) -> HybridScorer:
        if not hasattr(self, "scorer_"):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"This {type(self).__name__} is not fitted. Call fit first.")
        return self.scorer_
