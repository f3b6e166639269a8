"""Decides the shape of the tree: which rows share a leaf, and which cells share a node."""

from dataclasses import dataclass

import numpy as np

from oddflow.kernels.arrays import Floats, Ints
from oddflow.kernels.jit import inlined, kernel
from oddflow.kernels.parallel import run_blocks, thread_count
from oddflow.kernels.simd import item, load, prefetch, splat, store
from oddflow.neighbors.rows import COLUMN_STEP, fetch_row, load_columns

LEAF_SIZE = 32
FAN_OUT = 16
_SMALLEST_LEAF = 4
_BATCH = 60  # Points whose sides are kept as the bits of one number.
_ROWS_A_BLOCK = 1 << 18
_ROWS_WORTH_A_THREAD = 1 << 14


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
    """Split the given rows, which must be distinct and shuffled."""
    # A point moves as a pair: its row of the matrix, and its place in `rows`.
    points, spare = np.empty((2, len(rows), 2), np.int64)
    points[:, 0], points[:, 1] = rows, np.arange(len(rows))
    # A branch up to this size is finished in one call, while its rows are in the cache.
    whole = min(max(len(rows) // (4 * thread_count(n_jobs)), _ROWS_WORTH_A_THREAD), _ROWS_A_BLOCK)

    def work(branch: tuple[int, int, int]) -> tuple[Ints, list[tuple[int, int, int]]]:
        _, start, end = branch
        is_whole = end - start <= whole
        room = (end - start) // _SMALLEST_LEAF + 1 if is_whole else FAN_OUT + 1
        nodes = np.empty((room, FAN_OUT + 2), np.int64)
        nodes[0, :3] = branch
        moments = np.empty(2 * COLUMN_STEP)
        done, listed = _split_nodes(matrix, points, spare, nodes, room if is_whole else 1, moments)
        return nodes[:done].copy(), nodes[done:listed, :3].tolist()

    branches, parts = [(0, 0, len(rows))], []
    while branches:
        results = run_blocks(work, branches, n_jobs)
        parts += [nodes for nodes, _ in results]
        branches = [branch for _, left in results for branch in left]
    nodes = np.concatenate(parts)
    nodes = nodes[np.lexsort((nodes[:, 1], nodes[:, 0]))]
    return Splits(points[:, 1].copy(), nodes[:, 1:], int(nodes[-1, 0]) + 1)


def split_in_order(n_points: int) -> Splits:
    """Cut the points evenly where they stand, for an order that already keeps like with like."""
    size = LEAF_SIZE
    while size * FAN_OUT < n_points:
        size *= FAN_OUT
    starts, ends, levels = np.array([0]), np.array([n_points]), []
    while len(starts):
        levels.append(np.minimum(starts[:, None] + size * np.arange(FAN_OUT + 1), ends[:, None]))
        too_large = np.diff(levels[-1]) > LEAF_SIZE
        starts, ends = levels[-1][:, :-1][too_large], levels[-1][:, 1:][too_large]
        size //= FAN_OUT
    return Splits(np.arange(n_points), np.concatenate(levels), len(levels))


@kernel
def _split_nodes(
    matrix: Floats, points: Ints, spare: Ints, nodes: Ints, most: int, moments: Floats
) -> tuple[int, int]:
    """Split up to `most` nodes of a list that starts with one, and that their children join.

    A row of `nodes` is a level and then the cuts, of which a new node has only its start and end.
    Give how many are split, and how many are listed.
    """
    done, listed = 0, 1
    while done < min(listed, most):
        level, cuts = nodes[done, 0], nodes[done, 1:]
        _split_node(matrix, points, spare, cuts, moments)
        done += 1
        for child in range(FAN_OUT):
            if cuts[child + 1] - cuts[child] > LEAF_SIZE:
                nodes[listed, 0] = level + 1
                nodes[listed, 1], nodes[listed, 2] = cuts[child], cuts[child + 1]
                listed += 1
    return done, listed


@inlined
def _split_node(matrix: Floats, points: Ints, spare: Ints, cuts: Ints, moments: Floats) -> None:
    """Halve the largest child until the node is full or its children are small enough."""
    for child in range(2, FAN_OUT + 1):
        cuts[child] = cuts[1]
    # Leave a large node's children big enough to fill a node each with leaves.
    enough = LEAF_SIZE if cuts[FAN_OUT] - cuts[0] <= 12 * LEAF_SIZE else 10 * LEAF_SIZE
    for n_children in range(1, FAN_OUT):
        largest = 0
        for child in range(1, n_children):
            if cuts[child + 1] - cuts[child] > cuts[largest + 1] - cuts[largest]:
                largest = child
        start, end = cuts[largest], cuts[largest + 1]
        if end - start <= enough:
            break
        for child in range(n_children, largest, -1):
            cuts[child + 1] = cuts[child]
        cuts[largest + 1] = start + _halve(matrix, points[start:end], spare[start:], moments)


@inlined
def _halve(matrix: Floats, points: Ints, spare: Ints, moments: Floats) -> int:
    """Move the points below the mean of the widest column to the front; give the cut."""
    column, mean = _widest_column(matrix, points, moments)
    size, width = len(points), matrix.shape[1]
    n_below = n_above = 0
    for first in range(0, size, _BATCH):
        # Reading a batch before moving it lets the CPU wait for many cache misses at once.
        end, below = min(first + _BATCH, size), 0
        for place in range(first, end):
            prefetch(matrix, item(points, 2 * min(place + _BATCH, size - 1)) * width + column)
            value = item(matrix, item(points, 2 * place) * width + column)
            below |= int(value <= mean) << (place - first)
        for place in range(first, end):
            point = load(points, 2 * place, 2)
            store(points, 2 * n_below, point)
            store(spare, 2 * n_above, point)
            n_below += below & 1
            n_above += ~below & 1
            below >>= 1
    for place in range(n_above):
        store(points, 2 * (n_below + place), load(spare, 2 * place, 2))
    # The search is exact wherever the cut falls, so move it to avoid an empty or tiny side.
    if not n_below or not n_above:
        return size // 2
    return min(max(n_below, _SMALLEST_LEAF), size - _SMALLEST_LEAF)


@inlined
def _widest_column(matrix: Floats, points: Ints, moments: Floats) -> tuple[int, float]:
    """Estimate the column of greatest variance, and its mean, from the first few points."""
    n_sampled, width = min(len(points), 24 + len(points) // 64, 512), matrix.shape[1]
    for place in range(n_sampled):
        fetch_row(matrix, item(points, 2 * place))
    widest, most, shift = 0, -1.0, 0.0
    for first in range(0, width, COLUMN_STEP):
        origin = load_columns(matrix, item(points, 0), first)
        sums = squares = splat(0.0, COLUMN_STEP)
        for place in range(1, n_sampled):
            gaps = load_columns(matrix, item(points, 2 * place), first) - origin
            sums, squares = sums + gaps, squares + gaps * gaps
        store(moments, 0, sums)
        store(moments, COLUMN_STEP, squares * float(n_sampled) - sums * sums)
        for lane in range(COLUMN_STEP):
            spread = moments[COLUMN_STEP + lane]
            spread = spread if spread > 0 else 0.0
            if spread > most:
                widest, most, shift = first + lane, spread, moments[lane]
    return widest, matrix[points[0, 0], widest] + shift / n_sampled
