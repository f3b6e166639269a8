"""Answers a handful of queries in one call of one kernel, where preparing a search costs more."""

from typing import NamedTuple

import numpy as np

from oddflow.kernels.arrays import Floats, Ints
from oddflow.kernels.jit import kernel, specialized
from oddflow.neighbors.dedupe import Duplicates
from oddflow.neighbors.metrics import Metric
from oddflow.neighbors.top_k import LANES
from oddflow.neighbors.tree import Tree
from oddflow.neighbors.walk import NO_GROUP, Owners, Workspace, find_nearest, new_workspace

MAX_QUERIES = 16


class _Kit(NamedTuple):
    """All that the kernel needs besides the queries."""

    tree: Tree
    metric: Metric
    owners: Owners
    rows: Ints
    starts: Ints
    counts: Ints
    largest: float
    space: Workspace
    values: Floats
    points: Ints


class FewQueries:
    """Keeps its buffers between calls: one set for each thread that is searching at the time."""

    def __init__(
        self, tree: Tree, metric: Metric, owners: Owners, stored: Duplicates, largest: float
    ) -> None:
        self._index = tree, metric, owners, stored.rows, stored.starts, stored.counts, largest
        self._idle = [self._new_kit()]
        floats, rows = np.empty((1, 1)), np.empty((1, 1), np.int64)
        self._answer = specialized(_answer, self._idle[0], floats, floats, rows)

    def nearest_rows(self, queries: Floats, k: int) -> tuple[Floats, Ints] | None:
        """Give what `Search.nearest_rows` would, or None if a cell is beyond the largest."""
        try:
            kit = self._idle.pop()
        except IndexError:
            kit = self._new_kit()
        shape = len(queries), k
        distances, rows = np.empty(shape), np.empty(shape, np.int64)
        usable = self._answer(kit, np.ascontiguousarray(queries, np.float64), distances, rows)
        self._idle.append(kit)
        return (distances, rows) if usable else None

    def _new_kit(self) -> _Kit:
        tree = self._index[0]
        size = tree.ends[0] + LANES
        return _Kit(*self._index, new_workspace(tree), np.empty(size), np.empty(size, np.int64))


@kernel
def _answer(kit: _Kit, queries: Floats, out_distances: Floats, out_rows: Ints) -> bool:
    k = out_rows.shape[1]
    for number in range(len(queries)):
        for column in range(queries.shape[1]):
            if not abs(queries[number, column]) <= kit.largest:
                return False
            kit.space.query[column] = queries[number, column]
        length, _ = find_nearest(
            kit.tree, kit.metric, kit.owners, number, NO_GROUP, min(k, len(kit.counts)),
            kit.space, kit.values, kit.points,
        )  # fmt: skip
        filled = 0
        for entry in range(length):
            point = kit.points[entry]
            for copy in range(min(kit.counts[point], k - filled)):
                out_distances[number, filled] = kit.values[entry]
                out_rows[number, filled] = kit.rows[kit.starts[point] + copy]
                filled += 1
    return True
