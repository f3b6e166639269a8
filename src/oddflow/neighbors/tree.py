"""The tree as the walk reads it: leaves and boxes, both stored column by column."""

import math
import threading
from typing import NamedTuple

import numpy as np

from oddflow.kernels.arrays import Array, Floats, Ints
from oddflow.kernels.jit import inlined, kernel
from oddflow.kernels.parallel import run_blocks, spans
from oddflow.kernels.simd import item, larger, load, padded, put, smaller, smallest, splat, store
from oddflow.neighbors.rows import COLUMN_STEP, fetch_row, load_columns
from oddflow.neighbors.splits import FAN_OUT, LEAF_SIZE, Splits

_CELLS_A_BLOCK = 1 << 20
_CACHE_LINE = 64


class Tree(NamedTuple):
    """Cells are numbered nodes first, then leaves. Points are numbered leaf by leaf.

    A leaf's column is read as LEAF_SIZE values, of which those past its last point mean nothing.
    Leaves share the copy of a column that has one and the same value in them.
    """

    children: Ints  # (n_nodes, FAN_OUT): cell numbers, then -1
    sizes: Ints  # (n_cells,): how many children a node has, or points a leaf
    boxes: Floats  # (n_nodes, n_columns, 2, FAN_OUT): each child's least and greatest value
    leaves: Ints  # (n_leaves, n_columns): where the column starts in `values`
    values: Floats
    # (n_nodes, 2, padded width): the range of a column that adds nothing to a total, or NaN.
    in_all_boxes: Floats  # The values inside every child's box.
    in_all_points: Floats  # The one value of all the node's points.
    starts: Ints  # (n_cells,): a cell's first point
    ends: Ints  # (n_cells,)
    depth: int


def build_tree(matrix: Floats, rows: Ints, splits: Splits, n_jobs: int | None) -> Tree:
    """Lay out the points, of which number `i` is `matrix[rows[i]]`."""
    children, starts, ends = _number_cells(splits.cuts, len(rows))
    n_nodes, n_columns = len(children), matrix.shape[1]
    n_leaves, leaf_room = len(starts) - n_nodes, n_columns * LEAF_SIZE
    padded_width = -(-n_columns // COLUMN_STEP) * COLUMN_STEP
    tree = Tree(
        children,
        np.concatenate([(children >= 0).sum(axis=1), (ends - starts)[n_nodes:]]),
        aligned_empty(n_nodes, n_columns, 2, FAN_OUT),
        np.empty((n_leaves, n_columns), np.int64),
        aligned_empty(n_leaves * leaf_room + LEAF_SIZE),  # What stays unused takes no memory.
        aligned_empty(n_nodes, 2, padded_width),
        aligned_empty(n_nodes, 2, padded_width),
        starts,
        ends,
        splits.depth,
    )
    places = np.empty(len(starts), np.int64)  # Each cell's place in `children`, read as flat.
    places[children[children >= 0]] = np.flatnonzero(children >= 0)
    used, claiming = 0, threading.Lock()

    def fill(block: slice) -> None:
        nonlocal used
        values = np.empty((block.stop - block.start) * leaf_room + LEAF_SIZE)
        lows, highs, constants = np.full((3, padded_width), np.nan)
        notes = lows, highs, constants, np.empty(n_columns, np.int64)
        size = _fill_leaves(tree, matrix, rows, places, (block.start, block.stop), notes, values)
        with claiming:
            first, used = used, used + size
        tree.values[first : first + size] = values[:size]
        tree.leaves[block] += first

    run_blocks(fill, spans(n_leaves, _CELLS_A_BLOCK // leaf_room), n_jobs)
    _fill_nodes(tree, places)
    tree.values[used : used + LEAF_SIZE] = 0
    return tree._replace(values=tree.values[: used + LEAF_SIZE])


def read_points(tree: Tree, points: Ints) -> Floats:
    """Copy points out of the leaves, as rows."""
    rows = np.empty((len(points), tree.leaves.shape[1]))
    leaf_starts = tree.starts[len(tree.children) :]
    leaves = np.searchsorted(leaf_starts, points, "right") - 1
    _read_points(tree.leaves, tree.values, leaves, points - leaf_starts[leaves], rows)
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


@kernel
def _fill_leaves(
    tree: Tree,
    matrix: Floats,
    rows: Ints,
    places: Ints,
    leaves: tuple[int, int],
    notes: tuple[Floats, Floats, Floats, Ints],
    values: Floats,
) -> int:
    """Write some leaves into `values`, and their boxes into their parents. Give the room used."""
    width, used = matrix.shape[1], 0
    lows, highs, last_constant, last_start = notes  # Each has an entry a column.
    for leaf in range(leaves[0], leaves[1]):
        cell = len(tree.children) + leaf
        start, size = tree.starts[cell], tree.sizes[cell]
        for later in range(start + size, min(start + size + LEAF_SIZE, len(rows))):
            fetch_row(matrix, item(rows, later))
        for column in range(0, width, COLUMN_STEP):
            low = high = load_columns(matrix, item(rows, start), column)
            for point in range(start + 1, start + size):
                cells = load_columns(matrix, item(rows, point), column)
                low, high = smaller(low, cells), larger(high, cells)
            store(lows, column, low + 0.0)
            store(highs, column, high + 0.0)
        for column in range(width):
            least, most = item(lows, column), item(highs, column)
            _set_box(tree, places[cell], column, least, most)
            if least == most:
                if least != item(last_constant, column):
                    store(values, used, splat(least, LEAF_SIZE))
                    put(last_constant, column, least)
                    put(last_start, column, used)
                    used += LEAF_SIZE
                put(tree.leaves, leaf * width + column, item(last_start, column))
                continue
            put(tree.leaves, leaf * width + column, used)
            store(values, used, splat(0.0, LEAF_SIZE))
            for lane in range(size):
                value = item(matrix, item(rows, start + lane) * width + column)
                put(values, used + lane, value + 0.0)
            used += -(-size // COLUMN_STEP) * COLUMN_STEP
    return used


@kernel
def _fill_nodes(tree: Tree, places: Ints) -> None:
    """Work up from the leaves. A missing child gets the first child's box."""
    width = tree.boxes.shape[1]
    for node in range(len(tree.children) - 1, -1, -1):
        for column in range(width):
            box = (node * width + column) * 2 * FAN_OUT
            for side in box, box + FAN_OUT:
                given = load(tree.boxes, side, FAN_OUT)
                store(tree.boxes, side, padded(given, tree.sizes[node], item(tree.boxes, side)))
            lows, highs = load(tree.boxes, box, FAN_OUT), load(tree.boxes, box + FAN_OUT, FAN_OUT)
            low, high = smallest(lows), -smallest(0.0 - highs)
            if node:
                _set_box(tree, places[node], column, low, high)
            _set_range(tree.in_all_boxes, node, column, -smallest(0.0 - lows), smallest(highs))
            _set_range(tree.in_all_points, node, column, high, low)
        for column in range(width, tree.in_all_boxes.shape[2]):
            _set_range(tree.in_all_boxes, node, column, 0.0, 0.0)
            _set_range(tree.in_all_points, node, column, 0.0, 0.0)


@inlined
def _set_box(tree: Tree, place: int, column: int, low: float, high: float) -> None:
    box = (place // FAN_OUT * tree.boxes.shape[1] + column) * 2 * FAN_OUT + place % FAN_OUT
    put(tree.boxes, box, low)
    put(tree.boxes, box + FAN_OUT, high)


@inlined
def _set_range(ranges: Floats, node: int, column: int, low: float, high: float) -> None:
    ranges[node, 0, column], ranges[node, 1, column] = low, high if low <= high else np.nan


@kernel
def _read_points(columns: Ints, values: Floats, leaves: Ints, lanes: Ints, rows: Floats) -> None:
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            rows[row, column] = item(values, columns[leaves[row], column] + lanes[row])
