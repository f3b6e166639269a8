"""Exact leave-one-out NNDV for a whole grid of settings, from one search."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from oddflow.kernels.arrays import Array, Floats, Ints
from oddflow.kernels.jit import kernel
from oddflow.neighbors.index import NeighborIndex
from oddflow.neighbors.neighborhoods import Neighborhoods


class NNDVGrid:
    """Scores of shape (n_rows, len(neighbor_counts), len(distance_ranks)); both lists ascend.

    Examples
    --------
    >>> grid = NNDVGrid(NeighborIndex([[0.0], [1.0], [3.0], [7.0]]), [1, 2], [1])
    >>> grid.score(np.array([[12.0]]))[0].tolist()
    [[1.0], [5.0]]
    >>> grid.leave_one_out()[3].tolist()
    [[4.0], [6.5]]
    """

    def __init__(
        self, index: NeighborIndex, neighbor_counts: Sequence[int], distance_ranks: Sequence[int]
    ) -> None:
        self._index = index
        self._counts, self._ranks = np.array(neighbor_counts), np.array(distance_ranks)
        self._width = max(neighbor_counts[-1], distance_ranks[-1] + 1)
        # Each point finds itself first, so its ranks are all one further on.
        self._search = index.search(index.points, self._width + 1)
        self._distances = self._search.map(partial(_distances_at, self._ranks + 1))

    def score(self, queries: Floats) -> Floats:
        """Score new rows."""

        def score_found(found: Neighborhoods) -> Floats:
            own, lost = _distances_at(self._ranks, found), np.zeros(len(found), bool)
            return self._score(found, own, lost, self._distances)

        return self._index.search(queries, self._width).map(score_found)

    def training_scores(self) -> Floats:
        """Score each row of the index as `NNDVReference` does: its neighbours still count on it."""
        return self._score_points(np.ones(len(self._distances), bool), self._distances)

    def leave_one_out(self) -> Floats:
        """Score each row of the index as a reference built from all the others would."""
        # A collapsed point stays whole in the reference as long as one of its copies does.
        lost = (self._index.counts == 1) | (self._index.duplicates == "count")
        return self._score_points(lost, self._search.map(partial(_distances_at, self._ranks + 2)))

    def _score_points(self, lost: Array, further: Floats) -> Floats:
        def score_found(found: Neighborhoods) -> Floats:
            points = found.rows
            kept = _distances_at(self._ranks, found)
            own = np.where(lost[points, None], self._distances[points], kept)
            return self._score(found, own, lost[points], further)

        return self._search.map(score_found)[self._index.point_of_row]

    def _score(self, found: Neighborhoods, own: Floats, lost: Array, further: Floats) -> Floats:
        scores = np.empty((len(found), len(self._counts), len(self._ranks)))
        entries = found.offsets, found.points, found.distances, found.counts
        totals = np.empty(len(self._ranks))
        _fill_grid(entries, lost, own, self._distances, further, self._counts, totals, scores)
        return scores


def _distances_at(ranks: Ints, found: Neighborhoods) -> Floats:
    reached = found.counts.cumsum()
    before = (reached - found.counts)[found.offsets[:-1]]
    entries: Ints = np.searchsorted(reached, before[:, None] + ranks)
    return found.distances[entries]


@kernel
def _fill_grid(
    entries: tuple[Ints, Ints, Floats, Ints],
    lost: Array,
    own: Floats,
    rank_distances: Floats,
    further: Floats,
    neighbor_counts: Ints,
    totals: Floats,
    scores: Floats,
) -> None:
    """Walk outward once, and read off the running means as each k is reached."""
    offsets, points, distances, counts = entries
    for query in range(len(own)):
        entry, n_rows = offsets[query], 0
        for rank in range(len(totals)):
            totals[rank] = 0
        for step, k in enumerate(neighbor_counts):
            while entry < offsets[query + 1] and (
                n_rows < k or distances[entry] == distances[entry - 1]
            ):
                count = counts[entry] - (lost[query] and entry == offsets[query])
                for rank in range(len(totals)):
                    theirs = rank_distances[points[entry], rank]
                    # A neighbour that counted on the lost row has to reach one row further.
                    if lost[query] and distances[entry] <= theirs:
                        theirs = further[points[entry], rank]
                    gap = own[query, rank] - theirs
                    totals[rank] += gap * gap * count
                n_rows += count
                entry += 1
            for rank in range(len(totals)):
                scores[query, step, rank] = totals[rank] / n_rows
