"""The training rows that a detector keeps, and the spaces in which it searches them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddflow.kernels.arrays import Floats, Ints
from oddflow.neighbors.index import NeighborIndex
from oddflow.neighbors.search import Search
from oddflow.tables.encoding.encoder import Encoder

N_NEIGHBORS = 5


@dataclass(frozen=True)
class TrainingRows:
    """Some of the training table, with the row numbers that it had there."""

    frame: pl.DataFrame
    numbers: Ints
    copy_of: Ints  # Identical rows share a number, which their content decides.

    @classmethod
    def pick(cls, table: pl.DataFrame, wanted: NDArray[np.bool_]) -> Self:
        frame = table.filter(wanted)
        copy_of = frame.hash_rows().rank("dense").cast(pl.Int64).to_numpy() - 1
        return cls(frame, np.flatnonzero(wanted), copy_of)

    def shuffled(self, random: np.random.Generator) -> Ints:
        """Give one place for each distinct row, in an order that ignores the table's own."""
        return random.permutation(np.unique(self.copy_of, return_index=True)[1])


@dataclass(frozen=True)
class Space:
    """An encoding, and a weight for each of its coordinates."""

    encoder: Encoder
    weights: Floats

    def place(self, frame: pl.DataFrame) -> Floats:
        matrix = self.encoder.transform(frame)
        return np.multiply(matrix, self.weights, out=matrix)


@dataclass(frozen=True)
class IndexedRows:
    """Rows in a space. Only the rows are stored: the index is quicker to build than to read."""

    rows: TrainingRows
    space: Space
    n_jobs: int | None = None

    @cached_property
    def index(self) -> NeighborIndex:
        matrix = self.space.place(self.rows.frame)
        return NeighborIndex(matrix, groups=self.rows.copy_of, n_jobs=self.n_jobs)

    def search(self, queries: Floats, *, without: Ints | None = None) -> Search:
        """Find each query's neighbours, other than the copies of the row that `without` names."""
        return self.index.search(queries, N_NEIGHBORS, groups=without)

    def nearest_numbers(self, search: Search) -> pl.Series:
        """List the training table's numbers for the rows that a search of the index found."""
        _, nearest = search.nearest_rows()
        return pl.Series(self.rows.numbers[nearest[:, : self.index.n_rows]]).arr.to_list()
