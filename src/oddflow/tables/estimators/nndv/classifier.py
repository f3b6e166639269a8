"""NNDV as a classifier of labelled rows."""

from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from oddflow.errors import OddflowError
from oddflow.kernels.arrays import Array, Floats, Ints
from oddflow.neighbors.index import NeighborIndex
from oddflow.scoring.costs import class_precedence, least
from oddflow.scoring.nndv import NNDVReference
from oddflow.tables.encoding.labels import choose_normal
from oddflow.tables.estimators.inputs.classes import check_several_classes, number_classes
from oddflow.tables.estimators.inputs.validation import (
    check_choice,
    check_enough_rows,
    check_whole,
    lowered_to_fit,
    matrix_of,
)
from oddflow.tables.scoring.nndv_grid import NNDVGrid
from oddflow.tables.scoring.thresholds import RULES, choose_threshold, count_errors

_AUTO_NEIGHBOR_COUNTS = (1, 3, 5, 9, 17, 25)
_AUTO_DISTANCE_RANKS = (1, 2, 3, 5, 7, 11, 17)


class NNDVClassifier(ClassifierMixin, BaseEstimator):
    """Flag a row whose NNDV score, among the normal training rows, exceeds a threshold.

    Attacks stay out of the reference, since they come in dense groups that vouch for each other.
    With several attack classes, each has a reference of its own, and a flagged row takes the class
    in which its NNDV is least. Like `NNDV`, this does not scale its input.

    Parameters
    ----------
    n_neighbors, distance_rank : int or "auto", default=17 and 11
        The paper's k and p. "auto" takes the setting with the fewest leave-one-out errors on the
        training rows, from k in 1, 3, 5, 9, 17, 25 and p in 1, 2, 3, 5, 7, 11, 17.
    threshold : {"all_rows", "normal_rows", "auto"} or float, default="all_rows"
        The first two are the readings of the paper's rule: the quantile, at the share of normal
        rows, of the scores of all training rows or of the normal ones. "auto" gives the fewest
        errors when each training row is held out in turn.
    duplicates : {"collapse", "count"}, default="collapse"
        Whether identical reference rows count once. "count" is the paper's formula to the letter.
    metric : str, default="euclidean"
        See `NearestNeighbors`.
    minkowski_power : float, default=2.0
        The exponent of "minkowski".
    normal_label : optional
        By default 0, "normal" or "benign"; failing those the commonest class, with a warning.
    n_jobs : int, optional
        Threads; all cores by default.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    n_neighbors_, distance_rank_, threshold_, normal_label_ : the settings in use
    reference_ : NNDVReference
        The normal rows.

    Examples
    --------
    >>> rows = [[value] for value in [*range(30), 90, 95]]
    >>> model = NNDVClassifier().fit(rows, [0] * 30 + [1, 1])
    >>> model.predict([[12.5], [-70.0]]).tolist()
    [0, 1]
    """

    def __init__(
        self,
        n_neighbors: int | str = 17,
        distance_rank: int | str = 11,
        *,
        threshold: float | str = "all_rows",
        duplicates: str = "collapse",
        metric: str = "euclidean",
        minkowski_power: float = 2.0,
        normal_label: object = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.distance_rank = distance_rank
        self.threshold = threshold
        self.duplicates = duplicates
        self.metric = metric
        self.minkowski_power = minkowski_power
        self.normal_label = normal_label
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Index the normal rows, settle k, p and the threshold, and index each kind of attack."""
        self._check_parameters()
        matrix = matrix_of(self, X, reset=True)
        self.classes_, codes = number_classes(y, len(matrix))
        check_several_classes(self, self.classes_)
        self.precedence_ = class_precedence(codes, len(self.classes_))
        self.is_normal_ = self._find_normal(codes)
        is_normal = self.is_normal_[codes]
        self._fit_normal(self._index(matrix[is_normal], self.duplicates), matrix[~is_normal])
        attacks = np.flatnonzero(~self.is_normal_)
        self.attack_references_ = [
            self._attack_reference(matrix[codes == code]) for code in attacks if len(attacks) > 1
        ]
        return self

    def anomaly_score(self, X: Any) -> Floats:
        """Give each row's NNDV among the normal rows. Higher is worse."""
        check_is_fitted(self)
        return self.reference_.score(matrix_of(self, X))

    def predict(self, X: Any) -> Array:
        """Give each row the normal class, or above the threshold an attack's."""
        check_is_fitted(self)
        matrix = matrix_of(self, X)
        flagged = self.reference_.score(matrix) > self.threshold_
        codes = np.full(len(matrix), self._normal_code)
        codes[flagged] = self._name_attacks(matrix[flagged])
        return self.classes_.take(codes)

    def decision_function(self, X: Any) -> Floats:
        """Give the margin over the threshold: in favour of `classes_[1]`, or a column a class.

        With many classes, a row's best-fitting attack has the margin, the normal class has 0, and
        the other classes have less than both.
        """
        check_is_fitted(self)
        matrix = matrix_of(self, X)
        margins = self.reference_.score(matrix) - self.threshold_
        if len(self.classes_) == 2:
            return margins if self.is_normal_[0] else -margins
        scores = np.repeat(np.minimum(margins, 0)[:, None] - 1, len(self.classes_), axis=1)
        scores[:, self._normal_code] = 0
        scores[np.arange(len(matrix)), self._name_attacks(matrix)] = margins
        return scores

    @property
    def normal_label_(self) -> Any:
        """The class that is taken as normal."""
        return self.classes_[self._normal_code]

    @property
    def _normal_code(self) -> int:
        return int(np.where(self.is_normal_, self.precedence_, np.inf).argmin())

    def _check_parameters(self) -> None:
        for name in ("n_neighbors", "distance_rank"):
            if getattr(self, name) != "auto":
                check_whole(name, getattr(self, name))
        if not isinstance(self.threshold, Real):
            check_choice("threshold", self.threshold, RULES)
        elif not 0 <= float(self.threshold) < np.inf:
            raise OddflowError(f"threshold is {self.threshold}; use a finite number from 0 up.")

    def _find_normal(self, codes: Ints) -> Array:
        places = choose_normal(self.classes_, np.bincount(codes), self.normal_label)
        if len(places) == len(self.classes_):
            raise OddflowError(
                f"The classes {self.classes_.tolist()} all mean normal. Add attacks."
            )
        return np.isin(np.arange(len(self.classes_)), places)

    def _index(self, rows: Floats, duplicates: str) -> NeighborIndex:
        return NeighborIndex(
            rows,
            metric=self.metric,
            power=self.minkowski_power,
            duplicates=duplicates,
            n_jobs=self.n_jobs,
        )

    def _fit_normal(self, index: NeighborIndex, attacks: Floats) -> None:
        searching = "auto" in (self.n_neighbors, self.distance_rank, self.threshold)
        counts, ranks = self._candidates(index, spare=2 if searching else 1)
        k, rank, threshold = (
            self._best_setting(index, attacks, counts, ranks)
            if searching
            else (counts[0], ranks[0], self.threshold)
        )
        self.n_neighbors_, self.distance_rank_ = k, rank
        self.reference_ = NNDVReference(index, n_neighbors=k, distance_rank=rank)
        if isinstance(threshold, str):
            normal_scores = self.reference_.training_scores
            threshold = choose_threshold(threshold, normal_scores, self.reference_.score(attacks))
        self.threshold_ = float(threshold)

    def _candidates(self, index: NeighborIndex, *, spare: int) -> tuple[list[int], list[int]]:
        """List the values of k and p to try, which leave `spare` rows over to be left out."""
        counts = _AUTO_NEIGHBOR_COUNTS if self.n_neighbors == "auto" else [int(self.n_neighbors)]
        ranks = _AUTO_DISTANCE_RANKS if self.distance_rank == "auto" else [int(self.distance_rank)]
        n_rows = int(index.weights.sum())
        rows = "distinct normal rows" if self.duplicates == "collapse" else "normal rows"
        if spare > 1:
            setting = f"n_neighbors={self.n_neighbors} with distance_rank={self.distance_rank}"
            check_enough_rows(n_rows, max(counts[0], ranks[0]) + spare, setting, rows=rows)
            return [k for k in counts if k <= n_rows - 2], [p for p in ranks if p <= n_rows - 2]
        k = lowered_to_fit("n_neighbors", counts[0], n_rows, rows=rows)
        return [k], [lowered_to_fit("distance_rank", ranks[0], n_rows, rows=rows)]

    def _best_setting(
        self, index: NeighborIndex, attacks: Floats, counts: list[int], ranks: list[int]
    ) -> tuple[int, int, float | str]:
        """Choose by held-out errors; of equals, the widest, which averages over the most rows."""
        grid = NNDVGrid(index, counts, ranks)
        normal_scores, attack_scores = grid.leave_one_out(), grid.score(attacks)
        trials = []
        for row, column in np.ndindex(len(counts), len(ranks)):
            scores = normal_scores[:, row, column].copy(), attack_scores[:, row, column].copy()
            threshold = choose_threshold(self.threshold, *scores)
            trials.append(
                (-count_errors(threshold, *scores), counts[row], ranks[column], threshold)
            )
        _, k, rank, threshold = max(trials)
        return k, rank, threshold if self.threshold == "auto" else self.threshold

    def _attack_reference(self, rows: Floats) -> NNDVReference:
        """Index one kind of attack. A rare kind uses as many neighbours as it has."""
        index = self._index(rows, self.duplicates)
        if index.weights.sum() == 1:  # A lone row needs a copy of itself as a neighbour.
            index = self._index(rows[[0, 0]], "count")
        others = int(index.weights.sum()) - 1
        k, rank = min(self.n_neighbors_, others), min(self.distance_rank_, others)
        return NNDVReference(index, n_neighbors=k, distance_rank=rank)

    def _name_attacks(self, rows: Floats) -> Ints:
        attacks = np.flatnonzero(~self.is_normal_)
        if not self.attack_references_ or not len(rows):
            return np.full(len(rows), attacks[0])
        scores = np.column_stack([reference.score(rows) for reference in self.attack_references_])
        return attacks[least(scores, self.precedence_[attacks])]
