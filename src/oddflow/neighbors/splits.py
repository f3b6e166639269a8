"""Decides the shape of the tree: which rows share a leaf, and which cells share a node."""

from dataclasses import dataclass

import numpy as np

from oddflow.kernels.arrays import Floats, Ints
from oddflow.kernels.jit import inlined, kernel
from oddflow.kernels.parallel import run_blocks, spans, thread_count
from oddflow.kernels.simd import prefetch

LEAF_SIZE = 32
FAN_OUT = 16
_SMALLEST_LEAF = 4
_AHEAD = 48
_ROWS_A_BLOCK = 1 << 18
_ROWS_WORTH_A_THREAD = 1 << 13


@dataclass(frozen=True)
class Splits:
    """`order` lists the points leaf by leaf. `cuts` has a row a node, parents before children.

    A node's child `i` is `order[cuts[i]:cuts[i + 1]]`: a leaf if that has at most LEAF_SIZE
    points, or nothing if it is empty.
    """

    order: Ints
    cuts: Ints
    depth: int


def split(matrix: Floats, rows: Ints, n_jobs: int | None) -> Splits:
    """Split the given rows, which must be distinct and shuffled, a level of nodes at a time."""
    order, spare = np.arange(len(rows)), np.empty(len(rows), np.int64)
    starts, ends = np.array([0]), np.array([len(rows)])
    levels = []
    while len(starts):
        cuts = np.repeat(ends[:, None], FAN_OUT + 1, axis=1)
        cuts[:, 0] = starts
        _split_level(matrix, rows, order, spare, cuts, n_jobs)
        levels.append(cuts)
        starts, ends = _inner_children(cuts)
    return Splits(order, np.concatenate(levels), len(levels))


def split_in_order(n_points: int) -> Splits:
    """Cut the points evenly where they stand, for an order that already keeps like with like."""
    size = LEAF_SIZE
    while size * FAN_OUT < n_points:
        size *= FAN_OUT
    starts, ends, levels = np.array([0]), np.array([n_points]), []
    while len(starts):
        levels.append(np.minimum(starts[:, None] + size * np.arange(FAN_OUT + 1), ends[:, None]))
        starts, ends = _inner_children(levels[-1])
        size //= FAN_OUT
    return Splits(np.arange(n_points), np.concatenate(levels), len(levels))


def _inner_children(cuts: Ints) -> tuple[Ints, Ints]:
    too_large = cuts[:, 1:] - cuts[:, :-1] > LEAF_SIZE
    return cuts[:, :-1][too_large], cuts[:, 1:][too_large]


def _split_level(
    matrix: Floats, rows: Ints, order: Ints, spare: Ints, cuts: Ints, n_jobs: int | None
) -> None:
    def work(nodes: slice) -> None:
        _split_nodes(matrix, rows, order, spare, cuts[nodes], np.empty((2, matrix.shape[1])))

    n_rows = int((cuts[:, -1] - cuts[:, 0]).sum())
    n_blocks = min(8 * thread_count(n_jobs), n_rows // _ROWS_WORTH_A_THREAD)
    n_blocks = max(n_blocks, n_rows // _ROWS_A_BLOCK, 1)
    run_blocks(work, spans(len(cuts), -(-len(cuts) // n_blocks)), n_jobs)


@kernel
def _split_nodes(
    matrix: Floats, rows: Ints, order: Ints, spare: Ints, cuts: Ints, moments: Floats
) -> None:
    """Halve each node's largest child until the node is full or its children are small enough."""
    for node in range(len(cuts)):
        edges = cuts[node]
        # Leave a large node's children big enough to fill a node each with leaves.
        enough = LEAF_SIZE if edges[FAN_OUT] - edges[0] <= 12 * LEAF_SIZE else 10 * LEAF_SIZE
        for n_children in range(1, FAN_OUT):
            largest = 0
            for child in range(1, n_children):
                if edges[child + 1] - edges[child] > edges[largest + 1] - edges[largest]:
                    largest = child
            start, end = edges[largest], edges[largest + 1]
            if end - start <= enough:
                break
            for child in range(n_children, largest, -1):
                edges[child + 1] = edges[child]
            edges[largest + 1] = start + _halve(
                matrix, rows, order[start:end], spare[start:end], moments
            )


@inlined
def _halve(matrix: Floats, rows: Ints, order: Ints, spare: Ints, moments: Floats) -> int:
    """Move the points below the mean of the widest column to the front; give the cut."""
    column, mean = _widest_column(matrix, rows, order, moments)
    # A pass of its own lets the CPU wait for many cache misses at once.
    for place, point in enumerate(order):
        later = rows[order[min(place + _AHEAD, len(order) - 1)]]
        prefetch(matrix, later * matrix.shape[1] + column)
        spare[place] = matrix[rows[point], column] <= mean
    n_below = n_above = 0
    for place, point in enumerate(order):
        is_below = spare[place]
        order[n_below] = spare[n_above] = point
        n_below += is_below
        n_above += 1 - is_below
    for place in range(n_above):
        order[n_below + place] = spare[place]
    # The search is exact wherever the cut falls, so move it to avoid an empty or tiny side.
    if not n_below or not n_above:
        return len(order) // 2
    return min(max(n_below, _SMALLEST_LEAF), len(order) - _SMALLEST_LEAF)


@inlined
def _widest_column(matrix: Floats, rows: Ints, order: Ints, moments: Floats) -> tuple[int, float]:
    """Estimate the column of greatest variance, and its mean, from the first few points."""
    n_sampled = min(len(order), 24 + len(order) // 64, 512)
    origin, sums, squares = matrix[rows[order[0]]], moments[0], moments[1]
    for column in range(len(origin)):
        sums[column] = squares[column] = 0.0
    for place in range(1, n_sampled):
        row = matrix[rows[order[place]]]
        for column in range(len(origin)):
            gap = row[column] - origin[column]
            sums[column] += gap
            squares[column] += gap * gap
    widest, most = 0, 0.0
    for column in range(len(origin)):
        spread = squares[column] * n_sampled - sums[column] * sums[column]
        if spread > most:
            widest, most = column, spread
    return widest, origin[widest] + sums[widest] / n_sampled
