"""NNDV as a scikit-learn outlier detector."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted

from oddflow.kernels.arrays import Floats, Ints
from oddflow.neighbors.index import NeighborIndex
from oddflow.scoring.nndv import NNDVReference
from oddflow.tables.estimators.inputs.validation import check_whole, lowered_to_fit, matrix_of
from oddflow.tables.scoring.calibration import check_rate, conformal_threshold


class NNDV(OutlierMixin, BaseEstimator):
    """Outlier detection by Nearest Neighbour Distance Variance.

    With d(x) the distance from x to its `distance_rank`-th neighbour, the score of x is the mean of
    (d(x) - d(o))^2 over its `n_neighbors` nearest rows o and all rows tied with the last of them.
    Input is not scaled. Rows given after `fit` are new rows, compared with the training rows only.

    Parameters
    ----------
    n_neighbors : int, default=17
        The paper's k.
    distance_rank : int, default=11
        The paper's p. Both are lowered, with a warning, to suit a table with too few rows.
    duplicates : {"collapse", "count"}, default="collapse"
        "count" is the paper's formula, under which a flood of identical training rows scores 0.
        "collapse" counts them once, so that a flood cannot vouch for itself.
    false_alarm_rate : float, default=0.05
        The share of normal rows that may be flagged, judged by `training_scores_`. It can be
        changed after `fit`.
    metric : str, default="euclidean"
        See `NearestNeighbors`.
    minkowski_power : float, default=2
    n_jobs : int, optional
        Threads; all cores by default.

    Attributes
    ----------
    training_scores_ : ndarray of shape (n_rows,)
        Each training row's score with itself left out. Higher is worse.
    threshold_ : float
        Rows that score above this are outliers. `offset_` is its negative.

    Examples
    --------
    >>> rows = [[float(step)] for step in range(20)]
    >>> detector = NNDV(n_neighbors=3, distance_rank=2).fit(rows)
    >>> detector.predict([[7.5], [40.0]])
    array([ 1, -1])
    """

    def __init__(
        self,
        n_neighbors: int = 17,
        distance_rank: int = 11,
        *,
        duplicates: str = "collapse",
        false_alarm_rate: float = 0.05,
        metric: str = "euclidean",
        minkowski_power: float = 2,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.distance_rank = distance_rank
        self.duplicates = duplicates
        self.false_alarm_rate = false_alarm_rate
        self.metric = metric
        self.minkowski_power = minkowski_power
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: None = None) -> Self:
        """Take the rows of `X`, of shape (n_rows, n_columns), as the reference."""
        k, rank = self.n_neighbors, self.distance_rank
        check_whole("n_neighbors", k)
        check_whole("distance_rank", rank)
        check_rate(self.false_alarm_rate)
        index = NeighborIndex(
            matrix_of(self, X, reset=True),
            metric=self.metric,
            power=self.minkowski_power,
            duplicates=self.duplicates,
            n_jobs=self.n_jobs,
        )
        n_rows = int(index.weights.sum())
        rows = "distinct rows" if self.duplicates == "collapse" else "rows"
        k = lowered_to_fit("n_neighbors", k, n_rows, rows=rows)
        rank = lowered_to_fit("distance_rank", rank, n_rows, rows=rows)
        self.reference_ = NNDVReference(index, n_neighbors=k, distance_rank=rank)
        return self

    def fit_predict(self, X: Any, y: None = None) -> Ints:
        """Fit, and give -1 for the training rows that are outliers, each with itself left out.

        `predict` takes them for new rows that have a twin in training, and so flags fewer.
        """
        return np.where(self.fit(X).training_scores_ > self.threshold_, -1, 1)

    @property
    def training_scores_(self) -> Floats:
        check_is_fitted(self)
        return self.reference_.training_scores

    @property
    def threshold_(self) -> float:
        scores, index = self.training_scores_, self.reference_.index
        counted = scores[index.first_row] if index.duplicates == "collapse" else scores
        return conformal_threshold(counted, self.false_alarm_rate)

    @property
    def offset_(self) -> float:
        return -self.threshold_

    def anomaly_score(self, X: Any) -> Floats:
        """Give each row's NNDV. Higher is worse."""
        check_is_fitted(self)
        return self.reference_.score(matrix_of(self, X))

    def score_samples(self, X: Any) -> Floats:
        """Give the negative of `anomaly_score`, as scikit-learn does. Higher is more normal."""
        return -self.anomaly_score(X)

    def decision_function(self, X: Any) -> Floats:
        """Give `score_samples` less `offset_`: negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Ints:
        """Give -1 for outliers and 1 for other rows."""
        return np.where(self.decision_function(X) < 0, -1, 1)
