"""The vote of the nearest rows, in which every row tied with the k-th takes part."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from oddflow.kernels.arrays import Array, Floats, Ints
from oddflow.kernels.jit import kernel
from oddflow.neighbors.neighborhoods import Neighborhoods
from oddflow.scoring.costs import least

WEIGHTINGS = ("uniform", "distance", "rapidminer")
_DISTANCE, _RAPIDMINER = 1, 2
Weighting = str | Callable[[Floats], Floats] | None
"""One of `WEIGHTINGS`, None for "uniform", or a function of distances of shape (n_queries, k)."""


@dataclass(frozen=True)
class Ballots:
    """The classes of the rows at each point of an index: one ballot for each point and class."""

    offsets: Ints
    """Point `i` has the ballots from `offsets[i]` up to `offsets[i + 1]`."""
    classes: Ints
    weights: Floats
    copies: Floats
    """How many places among the k each point takes."""
    n_classes: int

    @classmethod
    def count(
        cls,
        point_of_row: Ints,
        classes: Ints,
        n_classes: int,
        *,
        weights: Floats | None = None,
    ) -> Self:
        """Gather each row's class, numbered from 0, at its point."""
        return cls.count_each(point_of_row, classes, n_classes, weights=[weights])[0]

    @classmethod
    def count_each(
        cls, point_of_row: Ints, classes: Ints, n_classes: int, *, weights: Iterable[Array | None]
    ) -> list[Self]:
        """Count the same rows under several sets of weights."""
        keys, ballot_of_row = np.unique(point_of_row * n_classes + classes, return_inverse=True)
        points, names = np.divmod(keys, n_classes)
        offsets = np.concatenate([[0], np.bincount(points).cumsum()])
        return [
            cls(
                offsets,
                names,
                sum_by(ballot_of_row, each),
                count_copies(point_of_row, each),
                n_classes,
            )
            for each in weights
        ]

    def shares(
        self, found: Neighborhoods, n_neighbors: int, weighting: Weighting = "uniform"
    ) -> Floats:
        """Give each class's share of the vote: NaN where fewer than k rows were found."""
        votes = self._tally(found, vote_weights(found, self.copies, n_neighbors, weighting))
        # Summed in order of size, so that the classes' names cannot move the last bit.
        total = np.sort(votes, axis=1).sum(axis=1, keepdims=True)
        shares: Floats = votes / np.where(total > 0, total, np.nan)
        return shares

    def winners(
        self, found: Neighborhoods, n_neighbors: int, weighting: Weighting, *, precedence: Floats
    ) -> Ints:
        """Pick the class with most votes; a tie goes to the nearer voters, then by `precedence`."""
        weights = vote_weights(found, self.copies, n_neighbors, weighting)
        votes = self._tally(found, weights)
        return least(-votes, self._tally(found, weights * found.distances), precedence)

    def _tally(self, found: Neighborhoods, weights: Floats) -> Floats:
        votes = np.zeros((len(found), self.n_classes))
        _add_ballots(
            found.offsets, found.points, weights, self.offsets, self.classes, self.weights, votes
        )
        return votes


def sum_by(groups: Ints, values: Array | None) -> Floats:
    """Sum values (or count rows) by group, to the same last bit whatever the order of the rows."""
    if values is None or np.array_equal(values, values.round()):
        return np.bincount(groups, values).astype(np.float64)
    order = np.argsort(values)
    return np.bincount(groups[order], values[order]).astype(np.float64)


def count_copies(point_of_row: Ints, weights: Array | None) -> Floats:
    """Count each point's places among the k: a row takes its weight, or one if it is lighter."""
    return sum_by(point_of_row, None if weights is None else np.maximum(weights, weights > 0))


def vote_weights(
    found: Neighborhoods, copies: Floats, n_neighbors: int, weighting: Weighting
) -> Floats:
    """Weigh a row at each entry of `found`: 0 past the k-th, and throughout if there is no k-th."""
    weights = np.zeros(len(found.points))
    rule = WEIGHTINGS.index(weighting) if isinstance(weighting, str) else 0
    _weigh(found.offsets, found.points, found.distances, copies, n_neighbors, rule, weights)
    if callable(weighting) and len(weights):
        weights *= _by_function(found, copies[found.points], n_neighbors, weighting)
    return weights


def _by_function(
    found: Neighborhoods, copies: Floats, k: int, function: Callable[[Floats], Floats]
) -> Floats:
    """Show the function exactly k distances a query. Rows tied with the k-th take its weight."""
    ends = np.concatenate([[0], copies.cumsum()])
    firsts = ends[found.offsets[:-1]]
    entries = np.searchsorted(ends[1:], firsts[:, None] + np.arange(k), "right")
    table = np.asarray(function(found.distances.take(entries, mode="clip")), np.float64)
    is_infinite = np.isinf(table)  # As 1 / 0 is. Those rows outvote all others.
    table = np.where(is_infinite.any(axis=1, keepdims=True), is_infinite, table)
    ranks = np.minimum(ends[:-1] - firsts[found.owners], k - 1).astype(np.int64)
    return np.asarray(table[found.owners, ranks])


@kernel
def _weigh(
    offsets: Ints,
    points: Ints,
    distances: Floats,
    copies: Floats,
    n_neighbors: int,
    rule: int,
    weights: Floats,
) -> None:
    for query in range(len(offsets) - 1):
        start = stop = offsets[query]
        voters, total, nearest = 0.0, 0.0, np.inf
        while stop < offsets[query + 1] and (
            voters < n_neighbors or distances[stop] == distances[stop - 1]
        ):
            if copies[points[stop]] > 0:
                voters += copies[points[stop]]
                total += copies[points[stop]] * distances[stop]
                nearest = min(nearest, distances[stop])
            stop += 1
        if voters < n_neighbors:
            continue
        # The weights become shares later, so a factor common to all voters is left out.
        for entry in range(start, stop):
            distance = distances[entry]
            if rule == _DISTANCE and distance > nearest:
                weights[entry] = nearest / distance
            elif rule == _RAPIDMINER and voters > 1 and total > 0:
                weights[entry] = 1 - distance / total
            else:
                weights[entry] = 1


@kernel
def _add_ballots(
    offsets: Ints,
    points: Ints,
    weights: Floats,
    ballot_offsets: Ints,
    ballot_classes: Ints,
    ballot_weights: Floats,
    votes: Floats,
) -> None:
    for query in range(len(offsets) - 1):
        for entry in range(offsets[query], offsets[query + 1]):
            if weights[entry] > 0:
                point = points[entry]
                for ballot in range(ballot_offsets[point], ballot_offsets[point + 1]):
                    votes[query, ballot_classes[ballot]] += weights[entry] * ballot_weights[ballot]
