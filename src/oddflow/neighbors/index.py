"""The way in to the search."""

from collections.abc import Callable
from functools import cached_property
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from oddflow.errors import OddflowError
from oddflow.kernels.arrays import Floats, Ints, frozen
from oddflow.kernels.parallel import check_jobs, spans, thread_count
from oddflow.neighbors import leaving_out
from oddflow.neighbors.dedupe import Duplicates, find_duplicates, refusal
from oddflow.neighbors.few_queries import MAX_QUERIES, FewQueries
from oddflow.neighbors.metrics import Euclidean, Squared, choose_metric, largest_value, unit_rows
from oddflow.neighbors.neighborhoods import Neighborhoods
from oddflow.neighbors.radius import RowsWithin, rows_within
from oddflow.neighbors.screen import BATCH, Screen, build_screen
from oddflow.neighbors.search import Search
from oddflow.neighbors.splits import split, split_in_order
from oddflow.neighbors.tree import build_tree, read_points
from oddflow.neighbors.walk import NO_GROUP, Answers, Queries, walk

_ENTRIES_A_BLOCK = 1 << 15
_QUERIES_WORTH_ORDERING = 1 << 10
_LEAF_COLUMNS_WORTH_A_THREAD = 1 << 22


class NeighborIndex:
    """Reference rows, arranged for exact search. Identical rows are stored once, as a *point*.

    Parameters
    ----------
    rows : array-like of shape (n_rows, n_columns)
    metric : str
        "euclidean", "sqeuclidean", "manhattan", "minkowski", "chebyshev", "hamming" or "cosine".
    power : float
        The exponent of "minkowski".
    duplicates : {"count", "collapse"}
        Whether a point counts toward k once for each of its rows, or once.
    groups : array-like of shape (n_rows,), optional
        A non-negative whole number a row, for queries that leave out their own group.
    n_jobs : int, optional
        Threads; all cores by default.

    Examples
    --------
    >>> index = NeighborIndex([[0.0], [1.0], [1.0], [3.0]])
    >>> found = index.search([[2.0]], 1).gather()
    >>> found.distances.tolist(), sorted(found.counts.tolist())
    ([1.0, 1.0], [1, 2])
    """

    def __init__(
        self,
        rows: ArrayLike,
        *,
        metric: str = "euclidean",
        power: float = 2.0,
        duplicates: str = "count",
        groups: ArrayLike | None = None,
        n_jobs: int | None = None,
    ) -> None:
        matrix = _as_matrix(rows)
        if not matrix.size:
            raise OddflowError(f"The reference has shape {matrix.shape}; give rows and columns.")
        if duplicates not in ("count", "collapse"):
            raise OddflowError(f'duplicates is {duplicates!r}; choose "count" or "collapse".')
        self.metric, self.power, self.duplicates, self.n_jobs = metric, power, duplicates, n_jobs
        self.n_rows, self.n_columns = matrix.shape
        self.groups = None if groups is None else _as_groups(groups, self.n_rows, least=0).copy()
        check_jobs(n_jobs)
        self._metric = choose_metric(metric, power, self.n_columns)
        self._largest = largest_value(self._metric, self.n_columns)
        self._unscaled = matrix.copy() if metric == "cosine" else None
        matrix = self._placed(matrix)
        runs = find_duplicates(matrix, self._largest, n_jobs)
        splits = split(matrix, runs.first_rows, n_jobs)
        self._duplicates = runs.reordered(splits.order)
        self._tree = build_tree(matrix, self.first_row, splits, n_jobs)

    @property
    def counts(self) -> Ints:
        """How many rows each point has."""
        return self._duplicates.counts

    @property
    def first_row(self) -> Ints:
        """The earliest row of each point."""
        return self._duplicates.first_rows

    @property
    def point_of_row(self) -> Ints:
        return self._duplicates.run_of_row

    @property
    def points(self) -> Floats:
        """A copy of the distinct rows. Their order depends only on their values."""
        return self.values_of(np.arange(len(self.counts)))

    @cached_property
    def weights(self) -> Ints:
        """How much each point counts toward k."""
        return self.counts if self.duplicates == "count" else np.ones_like(self.counts)

    def values_of(self, points: Ints) -> Floats:
        """Give the values of some points, as rows."""
        return read_points(self._tree, points)

    def rows(self) -> Floats:
        """Give back the matrix that the index was made from."""
        return self.values_of(self.point_of_row) if self._unscaled is None else self._unscaled

    def renumber(self, first_row: Ints) -> None:
        """Number the points of a new index as an earlier one of these rows did, by its `first_row`.

        Stored arrays are indexed by point, so they stay right if a release builds another tree.
        """
        if np.array_equal(first_row, self.first_row):
            return
        if not np.array_equal(np.sort(first_row), np.sort(self.first_row)):
            raise OddflowError("its index does not match its rows")
        order = self.point_of_row[first_row]
        self._duplicates = self._duplicates.reordered(order)
        self._tree = build_tree(
            _as_matrix(self.points), order, split_in_order(len(order)), self.n_jobs
        )

    def search(
        self, queries: ArrayLike, n_neighbors: int, *, groups: ArrayLike | None = None
    ) -> Search:
        """Find each query's neighbourhood, outside its own group if it has one; -1 is no group."""
        matrix = self._placed(queries)
        runs = self._distinct_queries(matrix)
        if groups is None or self.groups is None:
            asked, rule = np.full(len(runs.counts), NO_GROUP), self._leave_out_nothing
        else:
            row_groups = _as_groups(groups, len(matrix), least=-1)
            runs, rule = runs.divided(row_groups), self._leave_out_group()
            asked = np.where(row_groups < 0, NO_GROUP, row_groups)[runs.first_rows]
        return self._search(runs, matrix, asked, rule, n_neighbors)

    def search_self(self, n_neighbors: int) -> Search:
        """Find each row's neighbourhood without the row itself, or without its group.

        Under "collapse", a row's copies are the row itself.
        """
        if self.groups is None:
            runs, asked = self._duplicates, np.arange(len(self.counts))
            rule = leaving_out.itself(self._tree, self.weights)
        else:
            runs, rule = self._duplicates.divided(self.groups), self._leave_out_group()
            asked = self.groups[runs.first_rows]
        return self._search(runs, None, asked, rule, n_neighbors)

    def nearest_rows(self, queries: Floats, n_neighbors: int) -> tuple[Floats, Ints]:
        """Give `search(...).nearest_rows()`, with less overhead where the queries are few."""
        if (
            len(queries) <= MAX_QUERIES
            and queries.shape[1:] == (self.n_columns,)
            and 0 < n_neighbors <= self.n_rows
            and self.duplicates == "count"
        ):
            placed = queries if self._unscaled is None else self._placed(queries)
            if found := self._few_queries.nearest_rows(placed, n_neighbors):
                return found
        return self.search(queries, n_neighbors).nearest_rows()

    def rows_within(
        self, queries: ArrayLike | None, radius: float, *, sort: bool = False
    ) -> RowsWithin:
        """Find all rows within `radius` of each query, or of each row other than itself."""
        matrix = None if queries is None else self._placed(queries)
        return rows_within(
            self._tree,
            self._metric,
            float(radius),
            self._duplicates,
            self._duplicates if matrix is None else self._distinct_queries(matrix),
            self._values_of_rows if matrix is None else lambda rows: matrix.take(rows, 0),
            skips_own_row=matrix is None,
            sort=sort,
            n_jobs=self.n_jobs,
        )

    @cached_property
    def _leave_out_nothing(self) -> leaving_out.Exclusion:
        return leaving_out.nothing(self._tree)

    def _leave_out_group(self) -> leaving_out.Exclusion:
        assert self.groups is not None
        counted = self.duplicates == "count"
        return leaving_out.own_group(
            self._tree, self._duplicates, self.groups, count_copies=counted
        )

    @cached_property
    def _few_queries(self) -> FewQueries:
        owners = self._leave_out_nothing.owners
        return FewQueries(self._tree, self._metric, owners, self._duplicates, self._largest)

    def __getstate__(self) -> dict[str, object]:
        """Leave out the buffers, which joblib could map as read-only."""
        return {name: held for name, held in vars(self).items() if name != "_few_queries"}

    def _placed(self, rows: ArrayLike) -> Floats:
        """Give rows as the tree holds them."""
        matrix = _as_matrix(rows)
        if matrix.shape[1] != self.n_columns:
            raise OddflowError(
                f"The queries have {matrix.shape[1]} columns; the reference has {self.n_columns}."
            )
        if self._unscaled is None:
            return matrix
        if not (np.abs(matrix) <= self._largest).all():
            raise refusal(matrix, self._largest)
        return frozen(unit_rows(matrix))

    def _distinct_queries(self, matrix: Floats) -> Duplicates:
        """Put queries that are alike together, so that they find their leaves in the cache."""
        runs, stored = find_duplicates(matrix, self._largest, self.n_jobs), self._duplicates
        if np.array_equal(runs.rows, stored.rows) and np.array_equal(
            runs.starts, np.sort(stored.starts)
        ):
            return stored  # They repeat as the index's own rows do, and almost surely are those.
        if len(runs.counts) <= _QUERIES_WORTH_ORDERING:
            return runs
        return runs.reordered(split(matrix, runs.first_rows, self.n_jobs).order)

    def _values_of_rows(self, rows: Ints) -> Floats:
        return self.values_of(self.point_of_row[rows])

    def _search(
        self,
        queries: Duplicates,
        matrix: Floats | None,
        groups: Ints,
        rule: leaving_out.Exclusion,
        k: int,
    ) -> Search:
        """Search for rows of `matrix`, or without one for the index's own."""
        if not isinstance(k, Integral) or k < 1:
            raise OddflowError(f"n_neighbors is {k!r}; use a whole number of at least 1.")
        rows, k = queries.first_rows, int(k)
        rank = min(k, self.n_rows)
        has_copies = self.duplicates == "count" and self.n_rows > len(self.counts)
        own_rows = rule.own_rows if has_copies else None
        # Where a point may lose rows to the query's group, only one of them is sure to count.
        weights = np.ones_like(self.counts) if own_rows else self.weights

        def walk_from(which: slice, screen: Screen | None) -> Answers:
            values, places = matrix, rows[which].copy()
            if values is None:
                values, places = frozen(self._values_of_rows(places)), np.arange(len(places))
            asked = Queries(values, places, groups[which].copy())
            return walk(self._tree, self._metric, rule.owners, weights, rank, asked, screen)

        screen = self._screen_if_quicker(walk_from, len(rows), k)

        def answer(block: slice) -> Neighborhoods:
            offsets, points, distances, counts, _ = walk_from(block, screen)
            done = slice(block.start, block.start + len(offsets) - 1)
            found = Neighborhoods(offsets, points, distances, counts, rows[done])
            if not own_rows:
                return found
            counts[:] = self.counts[points] - own_rows(points, groups[done].repeat(found.lengths))
            return found.within(rank)

        blocks = self._blocks(len(rows), k)
        return Search(answer, blocks, queries, self._duplicates, matrix is None, k, self.n_jobs)

    @cached_property
    def _screen(self) -> Screen | None:
        return build_screen(self._tree, self.n_jobs)

    def _screen_if_quicker(
        self, walk_from: Callable[[slice, Screen | None], Answers], n_queries: int, k: int
    ) -> Screen | None:
        """Try a few queries, to see whether boxes fail to prune where a screen does not."""
        # A screen costs about as much as opening one leaf in ten, and k leaves are still opened.
        break_even = len(self._tree.leaves) / 10 + 4 * k + 32
        if not isinstance(self._metric, Euclidean | Squared) or n_queries < BATCH:
            return None
        if len(self._tree.starts) < break_even:
            return None
        sample = slice(None, None, n_queries // 8)
        by_boxes = walk_from(sample, None).cells_opened
        if by_boxes < break_even or not self._screen:
            return None
        return self._screen if walk_from(sample, self._screen).cells_opened < by_boxes / 4 else None

    def _blocks(self, n_queries: int, k: int) -> list[slice]:
        """Make blocks that stay in the cache, and enough of them to keep every thread busy."""
        size = max(_ENTRIES_A_BLOCK // k, 16)
        shares = n_queries * self._tree.leaves.size // _LEAF_COLUMNS_WORTH_A_THREAD
        if shares:
            n_blocks = min(shares, 4) * thread_count(self.n_jobs)
            size = min(size, max(-(-n_queries // n_blocks), 64))
        return spans(n_queries, size) or [slice(0, 0)]


def _as_matrix(rows: ArrayLike) -> Floats:
    matrix = np.require(rows, np.float64, ["C", "A", "E"])
    if matrix.ndim != 2:
        raise OddflowError(f"Expected rows and columns, but the array has shape {matrix.shape}.")
    return frozen(matrix)


def _as_groups(groups: ArrayLike, n_rows: int, *, least: int) -> Ints:
    numbers = np.asarray(groups)
    if numbers.shape != (n_rows,) or (
        n_rows and (numbers.dtype.kind not in "iub" or numbers.min() < least)
    ):
        raise OddflowError(f"groups must be {n_rows} whole numbers, one a row, from {least} up.")
    return numbers.astype(np.int64, copy=False)
