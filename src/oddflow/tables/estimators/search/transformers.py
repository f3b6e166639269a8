"""The search as a step of a pipeline, for estimators that take `metric="precomputed"`."""

from typing import Any, Self

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from oddflow.tables.estimators.inputs.validation import check_choice, check_whole, matrix_of
from oddflow.tables.estimators.search.base import (
    MODES,
    Indexed,
    KNeighborsQueries,
    RadiusQueries,
    check_radius,
)


class _GraphTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Indexed):
    mode: str

    def _fit(self, X: Any) -> Self:
        check_choice("mode", self.mode, MODES)
        self._build_index(matrix_of(self, X, reset=True), self.p)
        return self

    @property
    def _n_features_out(self) -> int:
        return self.n_samples_fit_


class KNeighborsTransformer(_GraphTransformer, KNeighborsQueries):
    """Turns rows into a sparse graph of their nearest training rows, for LOF, t-SNE or Isomap.

    `mode` is "distance" or "connectivity". As in scikit-learn, "distance" gives one neighbour more
    than `n_neighbors`, since a training row is its own nearest. The rest is as `NearestNeighbors`.

    Examples
    --------
    >>> KNeighborsTransformer(n_neighbors=1).fit_transform([[0], [1], [5]]).toarray().tolist()
    [[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 4.0, 0.0]]
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.mode = mode
        self.n_neighbors = n_neighbors
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: None = None) -> Self:
        """Index the rows of `X`."""
        check_whole("n_neighbors", self.n_neighbors)
        return self._fit(X)

    def transform(self, X: Any) -> Any:
        """Give a sparse matrix of shape (n_queries, n_samples_fit_), each row nearest first."""
        return self.kneighbors_graph(X, self.n_neighbors + (self.mode == "distance"), self.mode)


class RadiusNeighborsTransformer(_GraphTransformer, RadiusQueries):
    """Turns rows into a sparse graph of the training rows within `radius`, for DBSCAN.

    `mode` is "distance" or "connectivity". See `NearestNeighbors` for the rest.

    Examples
    --------
    >>> RadiusNeighborsTransformer(radius=2).fit_transform([[0], [2], [5]]).toarray().tolist()
    [[0.0, 2.0, 0.0], [2.0, 0.0, 0.0], [0.0, 0.0, 0.0]]
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.mode = mode
        self.radius = radius
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: None = None) -> Self:
        """Index the rows of `X`."""
        check_radius(self.radius)
        return self._fit(X)

    def transform(self, X: Any) -> Any:
        """Give a sparse matrix of shape (n_queries, n_samples_fit_), each row nearest first."""
        return self.radius_neighbors_graph(X, mode=self.mode, sort_results=True)
