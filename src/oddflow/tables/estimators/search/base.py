"""What the estimators that search share: scikit-learn's parameters, queries and graphs."""

from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from oddflow.errors import OddflowError
from oddflow.kernels.arrays import Array, Floats, Ints
from oddflow.neighbors.index import NeighborIndex
from oddflow.neighbors.radius import RowsWithin
from oddflow.tables.estimators.inputs.validation import (
    check_choice,
    check_enough_rows,
    check_whole,
    matrix_of,
)

MODES = ("connectivity", "distance")
_ALGORITHMS = ("auto", "ball_tree", "kd_tree", "brute")


class Indexed(BaseEstimator):
    """An estimator that holds an index of its training rows."""

    algorithm: str
    leaf_size: int
    metric: str
    p: float
    metric_params: dict[str, Any] | None
    n_jobs: int | None

    def _build_index(self, matrix: Floats, power: float) -> None:
        check_choice("algorithm", self.algorithm, _ALGORITHMS)
        check_whole("leaf_size", self.leaf_size)
        options = {} if self.metric_params is None else self.metric_params
        if not isinstance(options, dict) or any(
            options[name] is not None for name in {*options} - {"p"}
        ):
            raise OddflowError(
                f"metric_params is {options!r}, but takes only 'p'. Scale columns to weigh them."
            )
        self.index_ = NeighborIndex(
            matrix, metric=self.metric, power=options.get("p", power), n_jobs=self.n_jobs
        )
        self.n_samples_fit_ = len(matrix)

    @property
    def effective_metric_(self) -> str:
        metric, power = self.index_.metric, self.index_.power
        names = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}
        return names.get(power, metric) if metric == "minkowski" else metric

    @property
    def effective_metric_params_(self) -> dict[str, Any]:
        return {"p": self.index_.power} if self.effective_metric_ == "minkowski" else {}

    def _fitted_index(self) -> NeighborIndex:
        if not hasattr(self, "index_"):  # scikit-learn's check takes longer than one query.
            check_is_fitted(self, "index_")
        return self.index_

    def _graph(self, offsets: Ints, rows: Ints, distances: Floats, mode: str) -> Any:
        values = distances if mode == "distance" else np.ones(len(rows))
        as_array = get_config().get("sparse_interface") == "sparray"
        build = sparse.csr_array if as_array else sparse.csr_matrix
        return build((values, rows, offsets), shape=(len(offsets) - 1, self.n_samples_fit_))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class KNeighborsQueries(Indexed):
    """Queries for the k nearest rows."""

    n_neighbors: int

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Give distances and row numbers of shape (n_queries, n_neighbors), nearest first.

        Without `X`, the training rows are the queries, and each leaves itself out.
        """
        index = self._fitted_index()
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        if type(k) is not int or not 0 < k < index.n_rows:
            check_whole("n_neighbors", k)
            check_enough_rows(index.n_rows, k + (X is None), f"n_neighbors={k}")
        if X is None:
            distances, rows = index.search_self(k).nearest_rows()
        else:
            try:
                distances, rows = index.nearest_rows(matrix_of(self, X, finite=False), k)
            except OddflowError:
                matrix_of(self, X)  # This names the column of a NaN, where the index numbers it.
                raise
        rows = self._training_rows(rows)
        return (distances, rows) if return_distance else rows

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """Give `kneighbors` as a sparse matrix of ones, or of distances with `mode="distance"`."""
        check_choice("mode", mode, MODES)
        distances, rows = self.kneighbors(X, n_neighbors)
        offsets = np.arange(0, rows.size + 1, rows.shape[1])
        return self._graph(offsets, rows.ravel(), distances.ravel(), mode)

    def _training_rows(self, indexed_rows: Ints) -> Ints:
        """Turn the index's row numbers into those of the table given to `fit`."""
        return indexed_rows


class RadiusQueries(Indexed):
    """Queries for all the rows within a distance."""

    radius: float

    def radius_neighbors(
        self,
        X: Any = None,
        radius: float | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """Give an array of distances and one of row numbers for each query, the boundary included.

        Without `X`, the training rows are the queries, and each leaves itself out.
        """
        offsets, rows, distances = self._within(X, radius, sort_results)
        edges = offsets.tolist()
        parts = list(map(slice, edges, edges[1:]))

        def by_query(values: Array) -> Array:
            return np.fromiter(map(values.__getitem__, parts), object, len(parts))

        return (by_query(distances), by_query(rows)) if return_distance else by_query(rows)

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: float | None = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """Give `radius_neighbors` as a sparse matrix of ones, or of distances."""
        check_choice("mode", mode, MODES)
        return self._graph(*self._within(X, radius, sort_results), mode)

    def _within(self, X: Any, radius: float | None, sort: bool) -> RowsWithin:
        index, radius = self._fitted_index(), self.radius if radius is None else radius
        check_radius(radius)
        return index.rows_within(None if X is None else matrix_of(self, X), radius, sort=sort)


def check_radius(radius: object) -> None:
    if not isinstance(radius, Real) or not float(radius) >= 0:
        raise OddflowError(f"radius is {radius!r}; use a number from 0 up.")
