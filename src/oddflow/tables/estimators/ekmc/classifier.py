"""EKMC: an ensemble of k-NN using MetaCost, behind SDMR and principal components."""

from typing import Any, Self

import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from oddflow.kernels.arrays import Array, Floats
from oddflow.neighbors.index import NeighborIndex
from oddflow.tables.encoding.encoder import Encoder
from oddflow.tables.estimators.ekmc.metacost import MetaCost
from oddflow.tables.estimators.ekmc.metacost_bags import SharedBags
from oddflow.tables.estimators.ekmc.projection import Projection
from oddflow.tables.estimators.ekmc.sdmr import SDMR
from oddflow.tables.estimators.inputs.classes import (
    NormalLabelMixin,
    check_several_classes,
    number_classes,
)
from oddflow.tables.estimators.inputs.frames import frame_of
from oddflow.tables.estimators.inputs.validation import check_flag, check_share
from oddflow.tables.estimators.search.knn import KNNClassifier


class EKMC(NormalLabelMixin, ClassifierMixin, BaseEstimator):
    """Select columns by SDMR, encode them, project them by PCA, and classify by MetaCost over k-NN.

    Takes a Polars or pandas frame, with text columns and missing cells, or an array.

    Parameters
    ----------
    n_neighbors : int, default=5
    weights : {"rapidminer", "uniform", "distance"}, default="rapidminer"
        See `KNNClassifier`.
    scale : bool, default=True
        True takes a signed log1p of numbers, standardises them and makes text one-hot. False is the
        paper's recipe: numbers as they are, and text numbered by first appearance. The columns with
        the largest values then decide alone.
    variance : float, default=0.95
        The share of variance that the principal components keep.
    miss_cost, false_alarm_cost, cost_matrix, relabel, n_estimators, normal_label
        See `MetaCost`.
    random_state : int, RandomState or None, default=0
    n_jobs : int, optional
        Threads; all cores by default.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    normal_label_
        The class that is taken as normal.
    selector_ : SDMR
    encoder_ : Encoder
    projection_ : Projection
    classifier_ : MetaCost

    Examples
    --------
    >>> flows = pl.DataFrame({"state": ["SF", "S0"] * 20, "bytes": [900, 0] * 20})
    >>> model = EKMC().fit(flows, ["normal", "flood"] * 20)
    >>> model.predict(pl.DataFrame({"bytes": [1200, 0], "state": ["SF", "S0"]})).tolist()
    ['normal', 'flood']
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str = "rapidminer",
        scale: bool = True,
        variance: float = 0.95,
        miss_cost: float = 1.0,
        false_alarm_cost: float = 1.0,
        cost_matrix: Any = None,
        relabel: bool = False,
        n_estimators: int = 10,
        normal_label: object = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.scale = scale
        self.variance = variance
        self.miss_cost = miss_cost
        self.false_alarm_cost = false_alarm_cost
        self.cost_matrix = cost_matrix
        self.relabel = relabel
        self.n_estimators = n_estimators
        self.normal_label = normal_label
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Fit every step, on these rows alone."""
        check_flag("scale", self.scale)
        check_share("variance", self.variance)
        frame = frame_of(self, X, reset=True)
        self.classes_, codes = number_classes(y, frame.height)
        check_several_classes(self, self.classes_)
        self.selector_ = SDMR(
            text="keep",
            nominal_correlation="ratio" if self.scale else "codes",
            random_state=self.random_state,
            n_jobs=self.n_jobs,
        )
        chosen = self.selector_.fit_transform(frame, codes)
        self.encoder_ = fit_encoder(chosen, scale=self.scale)
        matrix = self.encoder_.transform(chosen)
        self.projection_ = Projection.fit(matrix, self.variance)
        self.classifier_ = self._metacost().fit(
            self.projection_.transform(matrix), self.classes_[codes]
        )
        return self

    def embed(self, X: Any) -> Floats:
        """Give the matrix that the k-NN searches."""
        check_is_fitted(self)
        return self.projection_.transform(self.encoder_.transform(frame_of(self, X, reset=False)))

    def predict(self, X: Any) -> Array:
        """Give each row the class of least expected cost."""
        matrix = self.embed(X)
        return self.classifier_.predict(matrix)

    def predict_proba(self, X: Any) -> Floats:
        """Give each class's probability, in the order of `classes_`."""
        matrix = self.embed(X)
        return self.classifier_.predict_proba(matrix)

    def anomaly_score(self, X: Any) -> Floats:
        """Give the probability of an attack. Higher is worse."""
        matrix = self.embed(X)
        return self.classifier_.anomaly_score(matrix)

    @property
    def index_(self) -> NeighborIndex:
        """The embedded training rows, in their original order."""
        bags = self.classifier_.bags_
        return (bags.model if isinstance(bags, SharedBags) else self.classifier_.estimator_).index_

    def _metacost(self) -> MetaCost:
        return MetaCost(
            KNNClassifier(self.n_neighbors, weights=self.weights, n_jobs=self.n_jobs),
            miss_cost=self.miss_cost,
            false_alarm_cost=self.false_alarm_cost,
            cost_matrix=self.cost_matrix,
            relabel=self.relabel,
            n_estimators=self.n_estimators,
            normal_label=self.normal_label,
            random_state=self.random_state,
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags


def fit_encoder(frame: pl.DataFrame, *, scale: bool) -> Encoder:
    """Fit EKMC's own encoding, or the paper's."""
    return Encoder.fit(frame) if scale else Encoder.fit(frame, scaling="none", text="codes")
