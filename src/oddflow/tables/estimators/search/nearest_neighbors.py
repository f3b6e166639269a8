"""The exact search, behind scikit-learn's interface."""

from typing import Any, Self

from oddflow.errors import OddflowError
from oddflow.tables.estimators.inputs.validation import check_whole, matrix_of
from oddflow.tables.estimators.search.base import KNeighborsQueries, RadiusQueries, check_radius


class NearestNeighbors(KNeighborsQueries, RadiusQueries):
    """Exact nearest neighbours in float64, on all cores.

    Rows at the same distance come in an order that their values decide, and copies of one row by
    row number, so shuffling the training rows changes no distance and no neighbour's values.

    Parameters
    ----------
    n_neighbors : int, default=5
    radius : float, default=1.0
    algorithm, leaf_size
        Accepted for scikit-learn's sake. They change nothing.
    metric : str, default="minkowski"
        Or "euclidean", "sqeuclidean", "manhattan", "chebyshev", "hamming" or "cosine".
    p : float, default=2
        The power of "minkowski".
    metric_params : dict, optional
        May hold `p`.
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
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: None = None) -> Self:
        """Index the rows of `X`, of shape (n_rows, n_columns)."""
        if self.n_neighbors is not None:
            check_whole("n_neighbors", self.n_neighbors)
        if self.radius is not None:
            check_radius(self.radius)
        try:
            self._build_index(matrix_of(self, X, reset=True, finite=False), self.p)
        except OddflowError:
            matrix_of(self, X, reset=True)  # This names the column of a NaN.
            raise
        return self
