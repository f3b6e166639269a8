"""How far a row lies from its neighbours, and along which coordinates.

A row's mean squared distance to its neighbours is its squared distance to their centre plus their
own scatter. The scatter says more about the neighbours than about the row, so most of it is left
out. A little is kept, or a row in the gap between two groups would score as normal.
"""

import numpy as np

from oddflow.kernels.arrays import Floats, Ints
from oddflow.kernels.jit import kernel
from oddflow.neighbors.index import NeighborIndex
from oddflow.neighbors.neighborhoods import Neighborhoods

SCATTER_KEPT = 0.1


def distance_by_column(found: Neighborhoods, index: NeighborIndex, queries: Floats) -> Floats:
    """Give each coordinate's part of each query's squared distance."""
    parts = np.zeros((len(found), index.n_columns))
    _add_gaps(
        found.offsets, found.counts, index.values_of(found.points), queries[found.rows], parts
    )
    return parts


@kernel
def _add_gaps(
    offsets: Ints, counts: Ints, neighbors: Floats, queries: Floats, parts: Floats
) -> None:
    for query in range(len(queries)):
        for column in range(queries.shape[1]):
            n_rows = gaps = squares = 0.0
            for entry in range(offsets[query], offsets[query + 1]):
                gap = neighbors[entry, column] - queries[query, column]
                n_rows += counts[entry]
                gaps += gap * counts[entry]
                squares += gap * gap * counts[entry]
            to_center, to_each = (gaps / n_rows) ** 2, squares / n_rows
            parts[query, column] = (1 - SCATTER_KEPT) * to_center + SCATTER_KEPT * to_each
