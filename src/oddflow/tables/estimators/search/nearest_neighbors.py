"""The exact search, behind scikit-learn's interface."""

from typing import Any, Self

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from oddflow.errors import OddflowError
from oddflow.kernels.arrays import Floats, Ints
from oddflow.neighbors.index import NeighborIndex
from oddflow.tables.estimators.inputs.validation import check_enough_rows, check_whole, matrix_of


class NearestNeighbors(BaseEstimator):
    """Exact nearest neighbours in float64, on all cores.

    Rows at the same distance come in an order that their values decide, and copies of one row by
    row number, so shuffling the training rows changes no distance and no neighbour's values.

    Parameters
    ----------
    n_neighbors : int, default=5
    metric : {"minkowski", "euclidean", "manhattan", "chebyshev", "hamming"}, default="minkowski"
    p : float, default=2
        The power of "minkowski", under scikit-learn's name.
    n_jobs : int, optional
        Threads; all cores by default.

    Attributes
    ----------
    index_ : NeighborIndex
    n_samples_fit_ : int

    Examples
    --------
    >>> search = NearestNeighbors(n_neighbors=2).fit([[0, 0], [3, 4], [6, 8]])
    >>> search.kneighbors([[0, 0]])
    (array([[0., 5.]]), array([[0, 1]]))
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        metric: str = "minkowski",
        p: float = 2,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.p = p
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: None = None) -> Self:
        """Index the rows of `X`, of shape (n_rows, n_columns)."""
        check_whole("n_neighbors", self.n_neighbors)
        matrix = matrix_of(self, X, reset=True)
        check_enough_rows(len(matrix), self.n_neighbors, f"n_neighbors={self.n_neighbors}")
        self.index_ = NeighborIndex(matrix, metric=self.metric, power=self.p, n_jobs=self.n_jobs)
        self.n_samples_fit_ = len(matrix)
        return self

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> tuple[Floats, Ints] | Ints:
        """Give distances and row numbers of shape (n_queries, n_neighbors), nearest first.

        Without `X`, the training rows are the queries, and each leaves itself out.
        """
        check_is_fitted(self)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        check_whole("n_neighbors", k)
        check_enough_rows(self.n_samples_fit_, k + (X is None), f"n_neighbors={k}")
        if X is None:
            search = self.index_.search_self(k)
        else:
            search = self.index_.search(matrix_of(self, X, reset=False), k)
        distances, rows = search.nearest_rows()
        return (distances, rows) if return_distance else rows

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """Give `kneighbors` as a sparse matrix of ones, or of distances with `mode="distance"`."""
        if mode not in ("connectivity", "distance"):
            raise OddflowError(f'mode is {mode!r}; choose "connectivity" or "distance".')
        distances, rows = self.kneighbors(X, n_neighbors)
        values = distances.ravel() if mode == "distance" else np.ones(rows.size)
        offsets = np.arange(0, rows.size + 1, rows.shape[1])
        return csr_matrix((values, rows.ravel(), offsets), shape=(len(rows), self.n_samples_fit_))
