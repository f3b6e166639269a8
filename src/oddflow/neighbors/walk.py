"""The kernel that answers queries: down the tree, nearest box first, until no box can help."""

from typing import NamedTuple

import numpy as np

from oddflow.kernels.arrays import Floats, Ints
from oddflow.kernels.jit import inlined, kernel
from oddflow.kernels.simd import Vector, larger, load, lowest_bit, smaller, smallest, splat, store
from oddflow.neighbors.metrics import Metric, add_column, distance_from
from oddflow.neighbors.screen import Screen
from oddflow.neighbors.splits import FAN_OUT, LEAF_SIZE
from oddflow.neighbors.top_k import (
    LANES,
    SLACK,
    TRACKED,
    Scratch,
    cut,
    drop_beyond,
    inserted,
    insertion_sort,
    new_scratch,
)
from oddflow.neighbors.tree import COLUMN_STEP, Tree

SHARED = -1  # The owner of a point or cell that no one group has to itself.
NO_GROUP = -2  # The group of a query that leaves nothing out.

LARGEST_TOTAL = np.finfo(np.float64).max
_MASK_WIDTH = 56  # Columns a mask; a multiple of COLUMN_STEP that leaves the sign bit alone.
COLUMN_PASSES_A_CALL = 1 << 21  # Hand control back to Python this often, for Ctrl-C.


class Owners(NamedTuple):
    """The group that owns each point and each cell. A query skips what its own group owns."""

    points: Ints
    cells: Ints


class Workspace(NamedTuple):
    query: Floats  # (padded width,)
    path: Ints  # (depth,): the nodes from the root down
    bounds: Floats  # (depth, FAN_OUT): totals to those nodes' children; infinite once visited
    leaf_bounds: Floats  # (n_queries, n_leaves or 0): a screen's bounds, used in place of boxes
    totals: Floats  # (LEAF_SIZE,)
    sorting: Scratch


def new_workspace(tree: Tree, leaf_bounds: Floats | None = None) -> Workspace:
    return Workspace(
        np.zeros(tree.fixed.shape[1]),
        np.empty(tree.depth, np.int64),
        np.empty((tree.depth, FAN_OUT)),
        np.empty((0, 0)) if leaf_bounds is None else leaf_bounds,
        np.empty(LEAF_SIZE),
        new_scratch(),
    )


class Answers(NamedTuple):
    offsets: Ints  # One more than the queries answered.
    points: Ints
    distances: Floats
    cells_opened: float  # On average, for one query.


def walk(
    tree: Tree,
    metric: Metric,
    owners: Owners,
    k: int,
    queries: Floats,
    groups: Ints,
    screen: Screen | None = None,
) -> Answers:
    """Find the k nearest points and their ties, for as many queries as fit in one short step."""
    if screen:
        queries = queries[: screen.queries_a_step]
    k = min(k, len(owners.points))
    room = 2 * k * len(queries)
    size = room + len(owners.points) + LANES  # The last query may find that every point ties.
    offsets, points = np.zeros(len(queries) + 1, np.int64), np.empty(size, np.int64)
    distances = np.empty(size)
    space = new_workspace(tree, screen.leaf_bounds(queries) if screen else None)
    done, opened = _walk(
        tree, metric, owners, queries, groups, k, space, room, offsets, points, distances
    )
    used = slice(offsets[done])
    return Answers(
        offsets[: done + 1], points[used].copy(), distances[used].copy(), opened / max(done, 1)
    )


@kernel
def _walk(
    tree: Tree,
    metric: Metric,
    owners: Owners,
    queries: Floats,
    groups: Ints,
    k: int,
    space: Workspace,
    room: int,
    offsets: Ints,
    points: Ints,
    distances: Floats,
) -> tuple[int, int]:
    opened = 0
    for number in range(len(queries)):
        start = offsets[number]
        if start > room or opened * queries.shape[1] > COLUMN_PASSES_A_CALL:
            return number, opened
        for column in range(queries.shape[1]):
            space.query[column] = queries[number, column]
        values, found = distances[start:], points[start:]
        length, cells = find_nearest(
            tree, metric, owners, number, groups[number], k, space, values, found
        )
        offsets[number + 1] = start + length
        opened += cells
    return len(queries), opened


@inlined
def find_nearest(
    tree: Tree,
    metric: Metric,
    owners: Owners,
    number: int,
    group: int,
    k: int,
    space: Workspace,
    values: Floats,
    points: Ints,
) -> tuple[int, int]:
    """Leave a query's nearest points and distances. Give their number, and the cells opened."""
    limit, length, next_cut = LARGEST_TOTAL, 0, k
    least = splat(np.inf, TRACKED)
    level, cell, opened = -1, 0, 0
    while True:
        opened += 1
        if cell < 0:
            length = drop_beyond(values, points, length, limit)
        elif owners.cells[cell] == group:
            pass
        elif cell < len(tree.children):
            level += 1
            space.path[level] = cell
            store(space.bounds, level * FAN_OUT, box_totals(tree, metric, cell, space.query))
        else:
            totals = leaf_totals(tree, metric, cell, space.query)
            if k == 1 and group == NO_GROUP:
                limit = min(limit, smallest(totals) * SLACK)
            store(space.totals, 0, totals)
            first = tree.starts[cell]
            near = (totals <= limit) & ((1 << (tree.ends[cell] - first)) - 1)
            while near:
                lane = lowest_bit(near)
                near &= near - 1
                if group == NO_GROUP or owners.points[first + lane] != group:
                    values[length], points[length] = space.totals[lane], first + lane
                    least = inserted(least, values[length])
                    length += 1
            if k <= TRACKED:
                store(space.totals, 0, least)
                limit = min(limit, space.totals[k - 1] * SLACK)
        if cell < 0 or (k > TRACKED and length >= next_cut):
            length = cut(values, points, length, k, space.sorting) if length > 1 else length
            if cell < 0:
                return _finish(metric, values, points, length, k), opened
            limit = values[k - 1] * SLACK
            next_cut = length + 1 + min(length * length // 512, length)
        if space.leaf_bounds.size:
            cell = _next_leaf(tree, space.leaf_bounds[number], limit)
        else:
            level, cell = _next_cell(tree, space, level, limit)


@inlined
def _next_cell(tree: Tree, space: Workspace, level: int, limit: float) -> tuple[int, int]:
    """Climb to the nearest child still within the limit. Both are -1 when none is left."""
    while level >= 0:
        bounds = load(space.bounds, level * FAN_OUT, FAN_OUT)
        if bounds <= limit:
            slot = lowest_bit(bounds <= smallest(bounds))
            space.bounds[level, slot] = np.inf
            return level, tree.children[space.path[level], slot]
        level -= 1
    return -1, -1


@inlined
def _next_leaf(tree: Tree, bounds: Floats, limit: float) -> int:
    """Take the leaf with the least bound, or -1 if that is beyond the limit."""
    least = splat(np.inf, FAN_OUT)
    for first in range(0, len(bounds), FAN_OUT):
        least = smaller(least, load(bounds, first, FAN_OUT))
    best = min(smallest(least), limit)
    for first in range(0, len(bounds), FAN_OUT):
        matches = load(bounds, first, FAN_OUT) <= best
        if matches:
            leaf: int = first + lowest_bit(matches)
            bounds[leaf] = np.inf
            return len(tree.children) + leaf
    return -1


@inlined
def leaf_totals(tree: Tree, metric: Metric, cell: int, query: Floats) -> Vector:
    n_columns, leaf = tree.leaves.shape[1], cell - len(tree.children)
    totals = splat(0.0, LEAF_SIZE)
    for first in range(0, n_columns, _MASK_WIDTH):
        columns = _differing_columns(tree, cell, query, first)
        while columns:
            column = first + lowest_bit(columns)
            columns &= columns - 1
            values = load(tree.leaves, (leaf * n_columns + column) * LEAF_SIZE, LEAF_SIZE)
            totals = add_column(metric, totals, query[np.uint64(column)] - values)
    return totals


@inlined
def box_totals(tree: Tree, metric: Metric, node: int, query: Floats) -> Vector:
    n_columns = tree.leaves.shape[1]
    totals = load(tree.vacant, node * FAN_OUT, FAN_OUT)
    for first in range(0, n_columns, _MASK_WIDTH):
        columns = _differing_columns(tree, node, query, first)
        while columns:
            column = first + lowest_bit(columns)
            columns &= columns - 1
            place, value = (node * n_columns + column) * 2 * FAN_OUT, query[np.uint64(column)]
            low, high = load(tree.boxes, place, FAN_OUT), load(tree.boxes, place + FAN_OUT, FAN_OUT)
            totals = add_column(metric, totals, value - smaller(larger(value, low), high))
    return totals


@inlined
def _differing_columns(tree: Tree, cell: int, query: Floats, first: int) -> int:
    """Give a bit for each column in which the cell can differ from the query: often few."""
    mask, width = 0, len(query)
    for column in range(first, min(first + _MASK_WIDTH, width), COLUMN_STEP):
        fixed = load(tree.fixed, cell * width + column, COLUMN_STEP)
        mask |= (load(query, column, COLUMN_STEP) != fixed) << (column - first)
    return mask


@inlined
def _finish(metric: Metric, values: Floats, points: Ints, length: int, k: int) -> int:
    """Turn totals into distances, and settle the ties on those."""
    for entry in range(length):
        values[entry] = distance_from(metric, values[entry])
    insertion_sort(values, points, length, 1)
    while length > k and values[length - 1] > values[k - 1]:
        length -= 1
    return length
