"""Finds every row within a distance of each query."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from oddflow.errors import OddflowError
from oddflow.kernels.arrays import Floats, Ints
from oddflow.kernels.jit import kernel
from oddflow.kernels.parallel import run_blocks, run_steps, spans
from oddflow.kernels.simd import item, lowest_bit, store
from oddflow.neighbors.dedupe import Duplicates
from oddflow.neighbors.metrics import Metric, distance_from, total_at
from oddflow.neighbors.neighborhoods import Neighborhoods, offsets_of
from oddflow.neighbors.splits import FAN_OUT
from oddflow.neighbors.top_k import LANES, SLACK, Scratch, cut, insertion_sort, new_scratch
from oddflow.neighbors.tree import Tree
from oddflow.neighbors.walk import (
    COLUMN_PASSES_A_CALL,
    LARGEST_TOTAL,
    Workspace,
    box_totals,
    leaf_totals,
    new_workspace,
)

MAX_PAIRS = 1 << 30  # 16 GB of row numbers and distances.
_QUERIES_A_BLOCK = 1 << 10
_ENTRIES_A_STEP = 1 << 16


class RowsWithin(NamedTuple):
    """Query `i` has the entries from `offsets[i]` up to `offsets[i + 1]`."""

    offsets: Ints
    rows: Ints
    distances: Floats


def rows_within(
    tree: Tree,
    metric: Metric,
    radius: float,
    stored: Duplicates,
    asked: Duplicates,
    values_of_rows: Callable[[Ints], Floats],
    *,
    skips_own_row: bool,
    sort: bool,
    n_jobs: int | None,
) -> RowsWithin:
    """Search once for each distinct query, then give all its copies the rows of those points."""
    limit = min(total_at(metric, radius) * SLACK + 1e-300, LARGEST_TOTAL)
    sizes = np.zeros(len(asked.counts), np.int64)
    n_pairs: list[int] = []

    def steps(block: slice) -> Iterator[tuple[slice, Neighborhoods]]:
        while block.start < block.stop:
            rows = asked.first_rows[block]
            offsets, points, distances = _step(tree, metric, radius, limit, values_of_rows(rows))
            done = slice(block.start, block.start + len(offsets) - 1)
            if sort:
                _sort_each(offsets, points, distances, new_scratch())
            points, distances = points[: offsets[-1]].copy(), distances[: offsets[-1]].copy()
            found = Neighborhoods(
                offsets, points, distances, stored.counts[points], asked.first_rows[done]
            )
            sizes[done] = found.sum(found.counts) - skips_own_row
            n_pairs.append(int((sizes[done] * asked.counts[done]).sum()))
            if sum(n_pairs) > MAX_PAIRS:
                raise OddflowError(
                    f"Over {MAX_PAIRS:,} pairs of rows lie within radius {radius}. Use a smaller "
                    "radius, drop identical rows, or ask for fewer rows at a time."
                )
            yield done, found
            block = slice(done.stop, block.stop)

    parts = run_steps(steps, spans(len(sizes), _QUERIES_A_BLOCK), n_jobs)
    offsets = offsets_of(sizes[asked.run_of_row])
    within = RowsWithin(offsets, np.empty(offsets[-1], np.int64), np.empty(offsets[-1]))

    def fill(part: tuple[slice, Neighborhoods]) -> None:
        done, found = part
        _list_rows(
            (found.offsets, found.points, found.distances, found.counts),
            (asked.rows, asked.starts[done], asked.counts[done]),
            (stored.rows, stored.starts),
            skips_own_row,
            within,
        )

    run_blocks(fill, parts, n_jobs)
    return within


def _step(
    tree: Tree, metric: Metric, radius: float, limit: float, queries: Floats
) -> tuple[Ints, Ints, Floats]:
    """Answer as many queries as fit in one short step. The last may find every point."""
    size = _ENTRIES_A_STEP + tree.ends[0] + LANES
    offsets = np.zeros(len(queries) + 1, np.int64)
    found = offsets, np.empty(size, np.int64), np.empty(size)
    pending = np.empty(tree.depth * FAN_OUT + 1, np.int64)
    done = _collect(tree, metric, radius, limit, queries, new_workspace(tree), pending, found)
    return offsets[: done + 1], found[1], found[2]


@kernel
def _collect(
    tree: Tree,
    metric: Metric,
    radius: float,
    limit: float,
    queries: Floats,
    space: Workspace,
    pending: Ints,
    found: tuple[Ints, Ints, Floats],
) -> int:
    offsets, points, distances = found
    opened = length = 0
    for number in range(len(queries)):
        if length > _ENTRIES_A_STEP or opened * queries.shape[1] > COLUMN_PASSES_A_CALL:
            return number
        for column in range(queries.shape[1]):
            space.query[column] = queries[number, column]
        pending[0], n_pending = -1, 1  # Places in `tree.children`, read as flat; -1 is the root.
        while n_pending:
            n_pending -= 1
            opened += 1
            place = pending[n_pending]
            cell = item(tree.children, place) if place >= 0 else 0
            if cell >= len(tree.children):
                totals = leaf_totals(tree, metric, place // FAN_OUT, cell, space.query)
                store(space.totals, 0, totals)
                near = totals <= limit
                while near:
                    lane = lowest_bit(near)
                    near &= near - 1
                    distance = distance_from(metric, space.totals[lane])
                    points[length], distances[length] = tree.starts[cell] + lane, distance
                    length += distance <= radius
                continue
            near = box_totals(tree, metric, cell, space.query) <= limit
            while near:
                pending[n_pending] = cell * FAN_OUT + lowest_bit(near)
                n_pending += 1
                near &= near - 1
        offsets[number + 1] = length
    return len(queries)


@kernel
def _sort_each(offsets: Ints, points: Ints, distances: Floats, scratch: Scratch) -> None:
    for query in range(len(offsets) - 1):
        start, length = offsets[query], offsets[query + 1] - offsets[query]
        cut(distances[start:], points[start:], length, length, scratch)
        insertion_sort(distances[start:], points[start:], length, 1)


@kernel
def _list_rows(
    found: tuple[Ints, Ints, Floats, Ints],
    queries: tuple[Ints, Ints, Ints],
    reference: tuple[Ints, Ints],
    skips_own_row: bool,
    out: RowsWithin,
) -> None:
    offsets, points, distances, counts = found
    query_rows, query_starts, query_counts = queries
    stored_rows, stored_starts = reference
    for query in range(len(query_starts)):
        for row in query_rows[query_starts[query] : query_starts[query] + query_counts[query]]:
            filled = out.offsets[row]
            for entry in range(offsets[query], offsets[query + 1]):
                start = stored_starts[points[entry]]
                for place in range(start, start + counts[entry]):
                    if not skips_own_row or stored_rows[place] != row:
                        out.rows[filled] = stored_rows[place]
                        out.distances[filled] = distances[entry]
                        filled += 1
