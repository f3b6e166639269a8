"""Nearest Neighbour Distance Variance.

With d(x) the distance from x to its `distance_rank`-th neighbour, NNDV(x) is the mean of
(d(x) - d(o))^2 over the neighbourhood of x: its `n_neighbors` nearest rows o, and their ties.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from oddflow.kernels.arrays import Floats
from oddflow.neighbors.index import NeighborIndex
from oddflow.neighbors.neighborhoods import Neighborhoods


def nndv(
    found: Neighborhoods,
    rank_distances: Floats,
    *,
    n_neighbors: int,
    distance_rank: int,
    signed: bool = False,
) -> Floats:
    """Score each neighbourhood, given d(o) for every point of the index.

    `found` may come from a wider search, so one search serves a whole grid of settings. The square
    hides whether a row is sparser or denser than its neighbours; `signed` negates the denser.
    """
    own = found.distance_at(distance_rank)
    near = found.within(n_neighbors)
    gaps = np.repeat(own, near.lengths) - rank_distances[near.points]
    scores = near.mean(gaps * gaps)
    return np.where(near.mean(gaps) < 0, -scores, scores) if signed else scores


@dataclass(init=False)
class NNDVReference:
    """An index with what NNDV needs of it, from one search.

    Attributes
    ----------
    rank_distances : ndarray of shape (n_points,)
        Each point's distance to its `distance_rank`-th neighbour.
    training_scores : ndarray of shape (n_rows,)
        Each row's score with itself left out.
    """

    index: NeighborIndex
    n_neighbors: int
    distance_rank: int
    rank_distances: Floats
    training_scores: Floats

    def __init__(self, index: NeighborIndex, *, n_neighbors: int, distance_rank: int) -> None:
        self.index, self.n_neighbors, self.distance_rank = index, n_neighbors, distance_rank
        search = index.search_self(max(n_neighbors, distance_rank))
        by_row = search.map(lambda found: found.distance_at(distance_rank))
        # Copies in different groups may disagree; the least does not depend on their order.
        self.rank_distances = np.full(len(index.counts), np.inf)
        np.minimum.at(self.rank_distances, index.point_of_row, by_row)
        self.training_scores = search.map(self.score_found)

    def score(self, queries: ArrayLike) -> Floats:
        """Score new rows against the reference alone."""
        width = max(self.n_neighbors, self.distance_rank)
        return self.index.search(queries, width).map(self.score_found)

    def score_found(self, found: Neighborhoods) -> Floats:
        """Score the result of a search of this index."""
        k, rank = self.n_neighbors, self.distance_rank
        return nndv(found, self.rank_distances, n_neighbors=k, distance_rank=rank)
