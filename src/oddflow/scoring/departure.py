"""How far a row lies from its neighbours, and along which coordinates.

A row's mean squared distance to its neighbours is its squared distance to their centre plus their
own scatter. The scatter says more about the neighbours than about the row, so most of it is left
out. A little is kept, or a row in the gap between two groups would seem to be at home.
"""

from oddflow.neighbors.arrays import Floats
from oddflow.neighbors.index import NeighborIndex
from oddflow.neighbors.neighborhoods import Neighborhoods

SCATTER_KEPT = 0.1


def departures(found: Neighborhoods, index: NeighborIndex, queries: Floats) -> Floats:
    """Give each coordinate's part of each query's squared departure."""
    gaps = index.values_of(found.points) - queries[found.rows[found.owners]]
    return (1 - SCATTER_KEPT) * found.mean(gaps) ** 2 + SCATTER_KEPT * found.mean(gaps * gaps)
