"""Classification and regression by the nearest rows."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_array

from oddflow.errors import OddflowError
from oddflow.kernels.arrays import Array, Floats, Ints
from oddflow.neighbors.neighborhoods import Neighborhoods
from oddflow.neighbors.search import Search
from oddflow.scoring.costs import class_precedence
from oddflow.scoring.votes import WEIGHTINGS, Ballots, Weighting, count_copies, sum_by, vote_weights
from oddflow.tables.estimators.inputs.classes import (
    NormalLabelMixin,
    attack_share,
    number_classes,
    target_of,
)
from oddflow.tables.estimators.inputs.validation import (
    check_choice,
    check_enough_rows,
    check_whole,
    matrix_of,
)
from oddflow.tables.estimators.search.base import KNeighborsQueries


class _Voters(KNeighborsQueries):
    """What the classifier and the regressor share: an index of the rows that have a vote."""

    weights: Weighting
    minkowski_power: float

    def _fit_index(
        self, matrix: Floats, target: Array, sample_weight: Any
    ) -> tuple[Array, Floats | None]:
        """Index the rows that weigh anything, and give their targets and weights."""
        check_whole("n_neighbors", self.n_neighbors)
        if self.weights is not None and not callable(self.weights):
            check_choice("weights", self.weights, WEIGHTINGS)
        row_weights, n_rows = None, len(matrix)
        self.voting_rows_, self.n_voters_ = None, n_rows
        if sample_weight is not None:
            row_weights = _as_row_weights(sample_weight, n_rows)
            self.voting_rows_ = voters = np.flatnonzero(row_weights)
            matrix, target, row_weights = matrix[voters], target[voters], row_weights[voters]
            self.n_voters_ = int(np.maximum(row_weights, 1).sum())
        self._build_index(matrix, self.minkowski_power if self.p == 2 else self.p)
        self.n_samples_fit_ = n_rows
        return target, row_weights

    def _training_rows(self, indexed_rows: Ints) -> Ints:
        return indexed_rows if self.voting_rows_ is None else self.voting_rows_[indexed_rows]

    def _search(self, X: Any) -> Search:
        index, k = self._fitted_index(), self.n_neighbors
        check_enough_rows(self.n_voters_, k, f"n_neighbors={k}")
        return index.search(matrix_of(self, X), k)


class KNNClassifier(NormalLabelMixin, ClassifierMixin, _Voters):
    """The vote of the k nearest rows, and of every row as near as the k-th.

    A tied vote goes to the class whose voters are nearer, and then to the commoner class, so the
    classes' names make no difference.

    Parameters
    ----------
    n_neighbors : int, default=5
    weights : {"uniform", "distance", "rapidminer"} or function of the distances, default="uniform"
        A voter at distance d counts 1, 1 / d, or 1 - d / (the sum of all the voters' distances).
        Under "distance", exact matches outvote everything else.
    algorithm, leaf_size, metric, p, metric_params
        See `NearestNeighbors`.
    minkowski_power : float, default=2.0
        Another name for `p`, as in `NNDV`.
    normal_label : optional
        The class of normal traffic, for `anomaly_score`. By default 0, "normal" or "benign".
    n_jobs : int, optional
        Threads; all cores by default.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    normal_label_
        The class that is taken as normal.
    index_ : NeighborIndex

    Examples
    --------
    >>> rows, labels = [[0.0]] * 100, ["attack"] * 5 + ["normal"] * 95
    >>> KNNClassifier(n_neighbors=3).fit(rows, labels).predict_proba([[0.0]])
    array([[0.05, 0.95]])
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Weighting = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        minkowski_power: float = 2.0,
        normal_label: object = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.minkowski_power = minkowski_power
        self.normal_label = normal_label
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Store the rows.

        A row of weight 3 acts as three rows, and one of weight 0 as none. A row lighter than 1
        still takes one place among the k, with a lighter vote.
        """
        matrix = matrix_of(self, X, reset=True)
        self.classes_, codes = number_classes(y, len(matrix))
        codes, row_weights = self._fit_index(matrix, codes, sample_weight)
        n_classes = len(self.classes_)
        self.ballots_ = Ballots.count(
            self.index_.point_of_row, codes, n_classes, weights=row_weights
        )
        self.precedence_ = class_precedence(codes, n_classes, weights=row_weights)
        return self

    def predict(self, X: Any) -> Array:
        """Give each row the class that wins its vote."""
        winners = self._search(X).map(self._winners)
        return self.classes_.take(winners)

    def predict_proba(self, X: Any) -> Floats:
        """Give each class's share of the vote. The winner of a tie is ahead by the last bit."""
        return self._search(X).map(self._shares)

    def anomaly_score(self, X: Any) -> Floats:
        """Give the share of the vote that goes to attacks. Higher is worse."""
        return attack_share(self.predict_proba(X), self.classes_, self.normal_label)

    def _winners(self, found: Neighborhoods) -> Ints:
        k, precedence = self.n_neighbors, self.precedence_
        return self.ballots_.winners(found, k, self.weights, precedence=precedence)

    def _shares(self, found: Neighborhoods) -> Floats:
        shares = self.ballots_.shares(found, self.n_neighbors, self.weights)
        most = shares.max(axis=1)
        # scikit-learn expects the largest probability to name the predicted class.
        tied = np.flatnonzero((shares > most[:, None] - 1e-11).sum(axis=1) > 1)
        shares[tied, self._winners(found.take(tied))] = np.nextafter(most[tied], 1)
        return shares


class KNNRegressor(RegressorMixin, _Voters):
    """The mean target of the k nearest rows, and of every row as near as the k-th.

    The parameters and sample weights are those of `KNNClassifier`.

    Examples
    --------
    >>> KNNRegressor(n_neighbors=1).fit([[0.0], [2.0], [9.0]], [10, 20, 90]).predict([[1.0]])
    array([15.])
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Weighting = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        minkowski_power: float = 2.0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.minkowski_power = minkowski_power
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Store the rows, with the total weight and weighted target of each distinct one."""
        matrix = matrix_of(self, X, reset=True)
        target = check_array(
            target_of(y, len(matrix)), ensure_2d=False, dtype=float, input_name="y"
        )
        target, row_weights = self._fit_index(matrix, target, sample_weight)
        points = self.index_.point_of_row
        weighted = target if row_weights is None else target * row_weights
        self.copies_ = count_copies(points, row_weights)
        self.totals_ = np.column_stack([sum_by(points, weighted), sum_by(points, row_weights)])
        return self

    def predict(self, X: Any) -> Floats:
        """Give each row the weighted mean of its neighbours' targets."""
        return self._search(X).map(self._mean)

    def _mean(self, found: Neighborhoods) -> Floats:
        weights = vote_weights(found, self.copies_, self.n_neighbors, self.weights)
        sums = found.sum(weights[:, None] * self.totals_[found.points])
        return sums[:, 0] / sums[:, 1]


def _as_row_weights(sample_weight: Any, n_rows: int) -> Floats:
    weights: Floats = check_array(
        sample_weight, ensure_2d=False, dtype=float, ensure_non_negative=True,
        input_name="sample_weight",
    )  # fmt: skip
    if weights.shape != (n_rows,):
        raise OddflowError(f"sample_weight has shape {weights.shape}; give {n_rows}, one a row.")
    if not weights.any():
        raise OddflowError("Every sample weight is zero; give some rows a weight above that.")
    return weights
