"""Bounds for Euclidean data that boxes cannot prune, such as noise in many columns.

A float32 product of many queries with every point estimates each squared distance. Less its
greatest possible rounding error, the estimate bounds each leaf from below, as a box would, but
tightly. The walk still measures every neighbour itself, so the screen changes only the time.
"""

from dataclasses import dataclass

import numpy as np

from oddflow.kernels.arrays import Array, Floats, Ints
from oddflow.kernels.jit import kernel
from oddflow.kernels.parallel import run_blocks, spans
from oddflow.kernels.simd import load, multiply_add, smaller, splat, store
from oddflow.neighbors.splits import FAN_OUT
from oddflow.neighbors.tree import Tree, aligned_empty, read_points

BATCH = 32  # Queries a vector.
_CELLS_A_BLOCK = 1 << 19
_PRODUCTS_A_STEP = 1 << 31
_UNDERFLOW = 1e-30  # More than float32 can lose to underflow on values up to 1.
_FAR = 1e15  # A query beyond this is pulled in, which only lowers its bounds.


@dataclass(frozen=True)
class Screen:
    """The points, centred and scaled to at most 1, in float32."""

    points: Array
    squares: Array  # Each point's squared length, less its share of the error.
    edges: Ints  # Where each leaf starts, and where the last ends.
    center: Floats
    scale: float

    @property
    def queries_a_step(self) -> int:
        return BATCH * min(max(_PRODUCTS_A_STEP // (BATCH * self.points.size), 1), 8)

    def leaf_bounds(self, queries: Floats) -> Floats:
        """Give a row a query: a total that no point of each leaf is below, padded with infinity."""
        scaled = ((queries - self.center) / self.scale).clip(-_FAR, _FAR)
        n_leaves = len(self.edges) - 1
        bounds = np.full((len(queries), -(-n_leaves // FAN_OUT) * FAN_OUT), np.inf)
        columns = aligned_empty(queries.shape[1], BATCH, dtype=np.float32)
        least = np.empty((n_leaves, BATCH), np.float32)
        for batch in spans(len(queries), BATCH):
            size = batch.stop - batch.start
            columns[:, :size], columns[:, size:] = -2 * scaled[batch].T, 0
            _least_by_leaf(self.points, self.squares, self.edges, columns, least)
            bounds[batch, :n_leaves] = least.T[:size]
        bounds += (_safe_squares(scaled) - _UNDERFLOW)[:, None]
        bounds *= self.scale**2
        return bounds


def build_screen(tree: Tree, n_jobs: int | None) -> Screen | None:
    """Give None for data so small or large that the error bound would not hold."""
    low, high = tree.boxes[0, :, 0].min(axis=1), tree.boxes[0, :, 1].max(axis=1)
    center, scale = (low + high) / 2, float((high - low).max())
    if not 1e-100 < scale < 1e100:
        return None
    points = np.empty((tree.ends[0], len(center)), np.float32)
    squares = np.empty(len(points), np.float32)

    def fill(block: slice) -> None:
        scaled = (read_points(tree, np.arange(block.start, block.stop)) - center) / scale
        points[block], squares[block] = scaled, _safe_squares(scaled)

    run_blocks(fill, spans(len(points), _CELLS_A_BLOCK // len(center)), n_jobs)
    edges = np.append(tree.starts[len(tree.children) :], len(points))
    return Screen(points, squares, edges, center, scale)


def _safe_squares(rows: Floats) -> Floats:
    # In n columns, |x|^2 - 2 q.x errs by under 2 (n + 4) 2^-24 (|x|^2 + |q|^2). Allow twice that.
    squares: Floats = np.einsum("ij,ij->i", rows, rows) * (1 - (rows.shape[1] + 4) * 2.0**-22)
    return squares


@kernel
def _least_by_leaf(points: Array, squares: Array, edges: Ints, queries: Array, out: Array) -> None:
    """Take four points at a time, so that the CPU has independent sums to work on."""
    for leaf in range(len(out)):
        least, last = splat(np.float32(np.inf), BATCH), edges[leaf + 1] - 1
        for a in range(edges[leaf], last + 1, 4):
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            row_a, row_b, row_c, row_d = points[a], points[b], points[c], points[d]
            sum_a, sum_b = splat(squares[a], BATCH), splat(squares[b], BATCH)
            sum_c, sum_d = splat(squares[c], BATCH), splat(squares[d], BATCH)
            for column in range(len(queries)):
                values = load(queries, column * BATCH, BATCH)
                sum_a = multiply_add(values, row_a[column], sum_a)
                sum_b = multiply_add(values, row_b[column], sum_b)
                sum_c = multiply_add(values, row_c[column], sum_c)
                sum_d = multiply_add(values, row_d[column], sum_d)
            least = smaller(least, smaller(smaller(sum_a, sum_b), smaller(sum_c, sum_d)))
        store(out, leaf * BATCH, least)
