"""`IntrusionDetector` without scikit-learn, whose import takes longer than most predictions."""

import logging
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddflow.errors import OddflowError
from oddflow.kernels.arrays import Floats
from oddflow.readers.text.frames import as_text
from oddflow.tables.encoding.encoder import Encoder
from oddflow.tables.encoding.labels import NORMAL, Labels, no_attacks
from oddflow.tables.encoding.numbers import as_numbers
from oddflow.tables.encoding.training import training_table
from oddflow.tables.estimators.hybrid.references import N_NEIGHBORS
from oddflow.tables.estimators.hybrid.scorer import HybridScorer
from oddflow.tables.estimators.reasons.verdicts import FIELDS
from oddflow.tables.scoring.calibration import check_rate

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
        labels = None if y is None else Labels.read(y, table.height, self.normal_label)
        names = labels.attack_names if labels else no_attacks(table.height)
        if names.null_count() < 2:
            label = f" (labelled {labels.classes[labels.places[NORMAL]]})" if labels else ""
            raise OddflowError(
                f"training needs at least 2 normal rows{label}, but has "
                f"n_samples = {names.null_count()}. Give more of them."
            )
        self.scorer_ = HybridScorer.fit(table, names, self._random(), self.n_jobs)
        self.feature_names_in_ = np.array(table.columns, dtype=object)
        self.n_features_in_ = table.width
        vars(self).pop("classes_", None)
        if labels:
            self.classes_, self.class_places_ = labels.classes, labels.places
        self._warn_if_few(self.scorer_.normal_scores)
        return self

    def adapt(self, normal: Any = None, *, traffic: Any = None) -> Self:
        """Adapt a fitted detector to a new network, or to one that has changed.

        Parameters
        ----------
        normal : frame, optional
            Rows of that network that are known to be normal; a few hundred will do. They join the
            training rows, and the threshold is raised if `false_alarm_rate` needs it on them.
        traffic : frame, optional
            Unlabelled rows of that network, attacks and all, such as those about to be scored. A
            row then scores higher if it is nearer to them than to any normal row. They replace
            any given before.
        """
        scorer = self._scorer()
        if normal is None and traffic is None:
            raise OddflowError("adapt needs normal rows, traffic or both.")
        self.scorer_ = scorer.adapted(
            self._like_training(normal, "normal rows", least=1),
            self._like_training(traffic, "rows of traffic", least=N_NEIGHBORS + 1),
            self._random(),
            self.n_jobs,
        )
        if self.scorer_.local_scores is not None:
            self._warn_if_few(self.scorer_.local_scores)
        return self

    @property
    def normal_label_(self) -> Any:
        """The label that is taken as normal."""
        self._scorer()
        return self.classes_[self.class_places_[NORMAL]] if hasattr(self, "classes_") else NORMAL

    @property
    def encoder_(self) -> Encoder:
        """How each column is read."""
        return self._scorer().distance.encoder

    @property
    def threshold_(self) -> float:
        """The score above which a row is an attack, at the present `false_alarm_rate`."""
        return self._scorer().threshold(self.false_alarm_rate)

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

    def is_attack(self, X: Any) -> NDArray[np.bool_]:
        """Say of each row whether it is an attack, known or not."""
        return self.anomaly_score(X) > self.threshold_

    def verdicts(self, X: Any) -> NDArray[np.object_]:
        """Answer "normal", a known attack's name or "unknown attack" for each row."""
        parts = [self.scorer_.verdicts(batch, self.threshold_) for batch in self._batches(X)]
        return pl.concat(parts)["verdict"].to_numpy()

    def predict(self, X: Any) -> NDArray[Any]:
        """Give the verdicts, as all the methods of ``train`` do."""
        return self.verdicts(X)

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

    def _random(self) -> np.random.Generator:
        return np.random.default_rng(self.random_state)

    def _warn_if_few(self, normal_scores: Floats) -> None:
        if (n_scores := len(normal_scores)) + 1 < 1 / self.false_alarm_rate:
            logger.warning(
                f"Too few distinct normal rows set the threshold ({n_scores:,}) to promise "
                f"fewer false alarms than 1 in {n_scores + 1:,}."
            )

    def _like_training(self, X: Any, what: str, *, least: int) -> pl.DataFrame | None:
        if X is None:
            return None
        frame, numeric = self.encoder_.select(X), set(self.encoder_.numeric)
        if frame.height < least:
            raise OddflowError(f"adapting needs at least {least} {what}, but has {frame.height}.")
        return pl.DataFrame(
            {c.name: pl.Series(as_numbers(c)) if c.name in numeric else as_text(c) for c in frame}
        )

    def _batches(self, X: Any, first_row: int = 0) -> Iterable[pl.DataFrame]:
        frame = self.encoder_.select(X, first_row=first_row)
        return frame.iter_slices(_ROWS_AT_ONCE) if frame.height else [frame]

    def _scorer(self) -> HybridScorer:
        if not hasattr(self, "scorer_"):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"This {type(self).__name__} is not fitted. Call fit first.")
        return self.scorer_
