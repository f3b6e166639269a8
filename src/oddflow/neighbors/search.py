"""One search, run in blocks on all cores and reduced block by block."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from oddflow.kernels.arrays import Array, Floats, Ints
from oddflow.kernels.jit import kernel
from oddflow.kernels.parallel import run_steps
from oddflow.kernels.simd import item, put
from oddflow.neighbors.dedupe import Duplicates
from oddflow.neighbors.neighborhoods import Neighborhoods
from oddflow.neighbors.rows import fetch_row

Result = TypeVar("Result")
_KEPT_PER_NEIGHBOR = 8
_AHEAD = 8


@dataclass(frozen=True)
class Search:
    """The neighbourhoods of some rows, found when first asked for. `NeighborIndex` makes these.

    Ties can make every neighbourhood as long as the index, so results are handed over a block at
    a time, and only blocks of ordinary length are kept for the next use.
    """

    answer: Callable[[slice], Neighborhoods]  # Answers the first of a span of distinct queries.
    blocks: list[slice]
    queries: Duplicates
    reference: Duplicates  # The rows that each point may be named by.
    skips_own_row: bool
    n_neighbors: int
    n_jobs: int | None
    _kept: dict[int, Neighborhoods] = field(default_factory=dict)

    def map(self, summarize: Callable[[Neighborhoods], Array]) -> Array:
        """Give each query row its entry of `summarize(found)`, which sees identical rows once."""
        parts = self._each(lambda _, found: summarize(found))
        return np.concatenate(parts).take(self.queries.run_of_row, axis=0)

    def gather(self) -> Neighborhoods:
        """Give one neighbourhood a query row, in row order."""
        found = Neighborhoods.joined(self._each(lambda _, found: found))
        return found.take(self.queries.run_of_row, np.arange(len(self.queries.rows)))

    def nearest_rows(self) -> tuple[Floats, Ints]:
        """Give exactly `n_neighbors` distances and row numbers a query row; inf and -1 if short.

        A point is named by its earliest rows, whatever their group.
        """
        shape = len(self.queries.rows), self.n_neighbors
        distances, rows = np.empty(shape), np.empty(shape, np.int64)
        asked, stored = self.queries, self.reference

        def fill(first: int, found: Neighborhoods) -> None:
            _name_rows(
                (found.offsets, found.points, found.distances, found.counts, found.rows),
                (asked.rows, asked.starts[first:], asked.counts[first:]),
                (stored.rows, stored.starts, stored.first_rows),
                self.skips_own_row,
                distances,
                rows,
            )

        self._each(fill, keep=False)
        return distances, rows

    def _each(self, use: Callable[[int, Neighborhoods], Result], keep: bool = True) -> list[Result]:
        def steps(block: slice) -> Iterator[Result]:
            first = block.start
            while True:  # At least once, so that no queries still give a result of the right type.
                found = self._kept.get(first) or self.answer(slice(first, block.stop))
                if keep and len(found.points) <= _KEPT_PER_NEIGHBOR * self.n_neighbors * len(found):
                    self._kept[first] = found
                yield use(first, found)
                first += len(found)
                if first == block.stop:
                    return

        return run_steps(steps, self.blocks, self.n_jobs)


@kernel
def _name_rows(
    found: tuple[Ints, Ints, Floats, Ints, Ints],
    queries: tuple[Ints, Ints, Ints],
    reference: tuple[Ints, Ints, Ints],
    skips_own_row: bool,
    out_distances: Floats,
    out_rows: Ints,
) -> None:
    offsets, points, distances, counts, answered = found
    query_rows, query_starts, query_counts = queries
    stored_rows, stored_starts, first_rows = reference
    k = out_rows.shape[1]
    for query in range(len(offsets) - 1):
        later = answered[min(query + _AHEAD, len(answered) - 1)]
        fetch_row(out_distances, later)
        fetch_row(out_rows, later)
        for copy in range(query_counts[query]):
            row, filled = query_rows[query_starts[query] + copy] if copy else answered[query], 0
            for entry in range(offsets[query], offsets[query + 1]):
                first_row = item(first_rows, item(points, entry))
                if (
                    item(counts, entry) == 1
                    and filled < k
                    and not (skips_own_row and first_row == row)
                ):
                    put(out_distances, row * k + filled, item(distances, entry))
                    put(out_rows, row * k + filled, first_row)
                    filled += 1
                    continue
                place = stored_starts[points[entry]]
                for _ in range(min(counts[entry], k - filled)):
                    place += skips_own_row and stored_rows[place] == row
                    out_distances[row, filled] = distances[entry]
                    out_rows[row, filled] = stored_rows[place]
                    place += 1
                    filled += 1
            for rest in range(filled, k):
                out_distances[row, rest], out_rows[row, rest] = np.inf, -1
