"""What a search finds: for each query, its nearest points and their distances."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from oddflow.kernels.arrays import Floats, Ints
from oddflow.kernels.jit import kernel


@dataclass(frozen=True)
class Neighborhoods:
    """Neighbourhood `i` is the entries from `offsets[i]` up to `offsets[i + 1]`.

    Entries are sorted by distance and then by point, and include every tie with the last.

    Attributes
    ----------
    offsets : ndarray of shape (n + 1,)
    points, distances : ndarray of shape (n_entries,)
    counts : ndarray of shape (n_entries,)
        How many rows an entry stands for.
    rows : ndarray of shape (n,)
        A query row that each neighbourhood answers.
    """

    offsets: Ints
    points: Ints
    distances: Floats
    counts: Ints
    rows: Ints

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def lengths(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def owners(self) -> Ints:
        """The neighbourhood that each entry belongs to."""
        return np.repeat(np.arange(len(self)), self.lengths)

    def distance_at(self, rank: int) -> Floats:
        """Give the distance to the `rank`-th row, from 1, or to the last; infinite if none."""
        lengths = self._lengths_to(rank)
        distances = np.full(len(self), np.inf)
        filled = lengths > 0
        distances[filled] = self.distances[(self.offsets[:-1] + lengths - 1)[filled]]
        return distances

    def within(self, rank: int) -> "Neighborhoods":
        """Give what a search for `rank` neighbours would have found."""
        lengths = self._lengths_to(rank)
        if lengths.sum() == len(self.points):
            return self
        return self._select(self.offsets[:-1], lengths, self.rows)

    def take(self, which: Ints, rows: Ints | None = None) -> "Neighborhoods":
        """Pick neighbourhoods by position, optionally as the answers to other rows."""
        rows = self.rows[which] if rows is None else rows
        return self._select(self.offsets[which], self.lengths[which], rows)

    def sum(self, values: ArrayLike) -> Floats:
        """Add up one value, or one row of values, an entry, always in the same order."""
        table = np.ascontiguousarray(values, np.float64)
        sums = np.zeros((len(self), *table.shape[1:]))
        if table.size:
            _add_up(self.offsets, table.reshape(len(table), -1), sums.reshape(len(self), -1))
        return sums

    def mean(self, values: ArrayLike) -> Floats:
        """Average over the rows of each neighbourhood. An empty one gives NaN."""
        with np.errstate(invalid="ignore"):
            return (self.sum((np.asarray(values).T * self.counts).T).T / self.sum(self.counts)).T

    @staticmethod
    def joined(parts: Sequence["Neighborhoods"]) -> "Neighborhoods":
        return Neighborhoods(
            offsets_of(np.concatenate([part.lengths for part in parts])),
            np.concatenate([part.points for part in parts]),
            np.concatenate([part.distances for part in parts]),
            np.concatenate([part.counts for part in parts]),
            np.concatenate([part.rows for part in parts]),
        )

    def _lengths_to(self, rank: int) -> Ints:
        lengths = np.empty(len(self), np.int64)
        _measure(self.offsets, self.distances, self.counts, rank, lengths)
        return lengths

    def _select(self, starts: Ints, lengths: Ints, rows: Ints) -> "Neighborhoods":
        offsets = offsets_of(lengths)
        kept = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)
        return Neighborhoods(
            offsets, self.points[kept], self.distances[kept], self.counts[kept], rows
        )


def offsets_of(lengths: Ints) -> Ints:
    return np.concatenate([[0], np.cumsum(lengths)])


@kernel
def _measure(offsets: Ints, distances: Floats, counts: Ints, rank: int, lengths: Ints) -> None:
    for query in range(len(lengths)):
        end, n_rows = offsets[query], 0
        while end < offsets[query + 1] and (n_rows < rank or distances[end] == distances[end - 1]):
            n_rows += counts[end]
            end += 1
        lengths[query] = end - offsets[query]


@kernel
def _add_up(offsets: Ints, values: Floats, sums: Floats) -> None:
    for query in range(len(sums)):
        for column in range(sums.shape[1]):
            total = 0.0
            for entry in range(offsets[query], offsets[query + 1]):
                total += values[entry, column]
            sums[query, column] = total
