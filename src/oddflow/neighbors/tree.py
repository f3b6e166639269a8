"""The tree as the walk reads it: leaves and boxes, both stored column by column."""

import math
from typing import NamedTuple

import numpy as np

from oddflow.kernels.arrays import Array, Floats, Ints
from oddflow.kernels.jit import inlined, kernel
from oddflow.kernels.parallel import run_blocks, spans
from oddflow.kernels.simd import prefetch, splat, store
from oddflow.neighbors.splits import FAN_OUT, LEAF_SIZE, Splits

COLUMN_STEP = 8
_CELLS_A_BLOCK = 1 << 19
_CACHE_LINE = 64


class Tree(NamedTuple):
    """Cells are numbered nodes first, then leaves. Points are numbered leaf by leaf."""

    children: Ints  # (n_nodes, FAN_OUT): cell numbers, or -1
    vacant: Floats  # (n_nodes, FAN_OUT): 0 for a child, infinity for none
    boxes: Floats  # (n_nodes, n_columns, 2, FAN_OUT): each child's least and greatest value
    leaves: Floats  # (n_leaves, n_columns, LEAF_SIZE)
    fixed: Floats  # (n_cells, padded width): a column's one value in a cell; NaN where it varies
    starts: Ints  # (n_cells,): a cell's first point
    ends: Ints  # (n_cells,)
    depth: int


def padded_width(n_columns: int) -> int:
    return -(-n_columns // COLUMN_STEP) * COLUMN_STEP


def build_tree(matrix: Floats, rows: Ints, splits: Splits, n_jobs: int | None) -> Tree:
    """Lay out the points, of which number `i` is `matrix[rows[i]]`."""
    children, starts, ends = _number_cells(splits.cuts, len(rows))
    n_nodes, n_columns = len(children), matrix.shape[1]
    leaves = aligned_empty(len(starts) - n_nodes, n_columns, LEAF_SIZE)
    boxes = aligned_empty(n_nodes, n_columns, 2, FAN_OUT)
    low, high = np.zeros((2, len(starts), padded_width(n_columns)))

    def fill(block: slice) -> None:
        cells = slice(n_nodes + block.start, n_nodes + block.stop)
        _fill_leaves(
            matrix, rows, starts[cells], ends[cells], leaves[block], low[cells], high[cells]
        )

    run_blocks(fill, spans(len(leaves), _CELLS_A_BLOCK // leaves[0].size), n_jobs)
    _fill_boxes(children, low, high, boxes)
    fixed = np.where(low == high, low, np.nan)
    vacant = np.where(children < 0, np.inf, 0.0)
    return Tree(children, vacant, boxes, leaves, fixed, starts, ends, splits.depth)


def read_points(tree: Tree, points: Ints) -> Floats:
    """Copy points out of the leaves, as rows."""
    rows = np.empty((len(points), tree.leaves.shape[1]))
    leaf_starts = tree.starts[len(tree.children) :]
    leaves = np.searchsorted(leaf_starts, points, "right") - 1
    _read_points(tree.leaves, leaves, points - leaf_starts[leaves], rows)
    return rows


def _number_cells(cuts: Ints, n_points: int) -> tuple[Ints, Ints, Ints]:
    child_starts, sizes = cuts[:, :-1], cuts[:, 1:] - cuts[:, :-1]
    is_leaf = (sizes > 0) & (sizes <= LEAF_SIZE)
    leaf_starts = np.sort(child_starts[is_leaf])
    children = np.full(sizes.shape, -1)
    children[sizes > LEAF_SIZE] = np.arange(1, len(cuts))
    children[is_leaf] = len(cuts) + np.searchsorted(leaf_starts, child_starts[is_leaf])
    starts = np.concatenate([cuts[:, 0], leaf_starts])
    return children, starts, np.concatenate([cuts[:, -1], leaf_starts[1:], [n_points]])


def aligned_empty(*shape: int, dtype: type = np.float64) -> Array:
    """Allocate on a cache line, since a vector load across two lines costs double."""
    size = math.prod(shape)
    room: Array = np.empty(size + _CACHE_LINE, dtype)
    skipped = -room.ctypes.data % _CACHE_LINE // room.itemsize
    return room[skipped : skipped + size].reshape(shape)


@inlined
def fetch_row(matrix: Array, row: int) -> None:
    """Ask for a row ahead of its use. Rows are met in an order that the CPU cannot guess."""
    width = matrix.shape[1]
    for column in range(0, width + COLUMN_STEP - 1, COLUMN_STEP):
        prefetch(matrix, row * width + column)


@kernel
def _fill_leaves(
    matrix: Floats, rows: Ints, starts: Ints, ends: Ints, leaves: Floats, low: Floats, high: Floats
) -> None:
    for leaf in range(len(leaves)):
        start, last = starts[leaf], ends[leaf] - 1
        least, most, columns = low[leaf], high[leaf], leaves[leaf]
        for column in range(len(columns)):
            least[column], most[column] = np.inf, -np.inf
        for point in range(start, last + 1):
            fetch_row(matrix, rows[min(point + LEAF_SIZE, len(rows) - 1)])
            row = matrix[rows[point]]
            for column in range(len(row)):
                least[column] = min(least[column], row[column])
                most[column] = max(most[column], row[column])
        for column in range(len(columns)):
            # Spare lanes repeat the first point, so the least total in a leaf is a real point's.
            store(columns, column * LEAF_SIZE, splat(matrix[rows[start], column] + 0.0, LEAF_SIZE))
            if least[column] != most[column]:
                for lane in range(last + 1 - start):
                    columns[column, lane] = matrix[rows[start + lane], column] + 0.0


@kernel
def _fill_boxes(children: Ints, low: Floats, high: Floats, boxes: Floats) -> None:
    """Work up from the leaves. A missing child gets the first child's box."""
    for node in range(len(children) - 1, -1, -1):
        for column in range(boxes.shape[1]):
            least, most = np.inf, -np.inf
            for slot in range(FAN_OUT):
                child = children[node, slot if children[node, slot] >= 0 else 0]
                boxes[node, column, 0, slot] = low[child, column]
                boxes[node, column, 1, slot] = high[child, column]
                least, most = min(least, low[child, column]), max(most, high[child, column])
            low[node, column], high[node, column] = least, most


@kernel
def _read_points(stored: Floats, leaves: Ints, lanes: Ints, rows: Floats) -> None:
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            rows[row, column] = stored[leaves[row], column, lanes[row]]
