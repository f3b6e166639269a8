"""The kernel that answers queries: down the tree, nearest box first, until no box can help."""

from typing import NamedTuple

import numpy as np

from oddflow.kernels.arrays import Floats, Ints
from oddflow.kernels.jit import inlined, kernel
from oddflow.kernels.simd import (
    Vector,
    item,
    larger,
    load,
    lowest_bit,
    padded,
    prefetch,
    put,
    replaced,
    smaller,
    smallest,
    splat,
    store,
)
from oddflow.neighbors.metrics import Metric, add_column, distance_from
from oddflow.neighbors.rows import COLUMN_STEP, fetch_row, load_columns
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
from oddflow.neighbors.tree import Tree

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
    path: Ints  # (depth,): the nodes above the current one, from place 1
    slots: Ints  # (depth,): the children that the last query took on its first way down
    bounds: Floats  # (depth, FAN_OUT): totals to those nodes' children; infinite once visited
    leaf_bounds: Floats  # (n_queries, n_leaves or 0): a screen's bounds, used in place of boxes
    totals: Floats  # (LEAF_SIZE,)
    sorting: Scratch


def new_workspace(tree: Tree, leaf_bounds: Floats | None = None) -> Workspace:
    return Workspace(
        np.zeros(tree.in_all_boxes.shape[2]),
        np.empty(tree.depth, np.int64),
        np.zeros(tree.depth, np.int64),
        np.empty((tree.depth, FAN_OUT)),
        np.empty((0, 0)) if leaf_bounds is None else leaf_bounds,
        np.empty(LEAF_SIZE),
        new_scratch(),
    )


class Answers(NamedTuple):
    offsets: Ints  # One more than the queries answered.
    points: Ints
    distances: Floats
    counts: Ints
    cells_opened: float  # On average, for one query.


class Queries(NamedTuple):
    """Query `i` is `matrix[rows[i]]`, and leaves out `groups[i]`."""

    matrix: Floats
    rows: Ints
    groups: Ints


def walk(
    tree: Tree,
    metric: Metric,
    owners: Owners,
    weights: Ints,
    k: int,
    queries: Queries,
    screen: Screen | None = None,
) -> Answers:
    """Find the nearest points up to a weight of k, with ties, for the queries of one short step."""
    leaf_bounds = None
    if screen:
        queries = queries._replace(rows=queries.rows[: screen.queries_a_step])
        leaf_bounds = screen.leaf_bounds(queries.matrix[queries.rows])
    room = 2 * min(k, len(weights)) * len(queries.rows)
    size = room + len(weights) + LANES  # The last query may find that every point ties.
    offsets = np.zeros(len(queries.rows) + 1, np.int64)
    (points, counts), distances = np.empty((2, size), np.int64), np.empty(size)
    entries = points, distances, counts
    space = new_workspace(tree, leaf_bounds)
    done, opened = _walk(tree, metric, owners, weights, k, queries, space, room, offsets, entries)
    used = slice(offsets[done])
    kept = points[used].copy(), distances[used].copy(), counts[used].copy()
    return Answers(offsets[: done + 1], *kept, opened / max(done, 1))


@kernel
def _walk(
    tree: Tree,
    metric: Metric,
    owners: Owners,
    weights: Ints,
    k: int,
    queries: Queries,
    space: Workspace,
    room: int,
    offsets: Ints,
    entries: tuple[Ints, Floats, Ints],
) -> tuple[int, int]:
    matrix, rows, groups = queries
    points, distances, counts = entries
    opened = 0
    for number in range(len(rows)):
        start = offsets[number]
        if start > room or opened * matrix.shape[1] > COLUMN_PASSES_A_CALL:
            return number, opened
        fetch_row(matrix, rows[min(number + 2, len(rows) - 1)])
        for column in range(0, matrix.shape[1], COLUMN_STEP):
            store(space.query, column, load_columns(matrix, rows[number], column))
        length, cells = find_nearest(
            tree, metric, owners, number, groups[number], min(k, len(weights)), space,
            distances[start:], points[start:],
        )  # fmt: skip
        end, weight = start, 0
        while end < start + length and (
            weight < k or item(distances, end) == item(distances, end - 1)
        ):
            put(counts, end, item(weights, item(points, end)))
            weight += item(counts, end)
            end += 1
        offsets[number + 1] = end
        opened += cells
    return len(rows), opened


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
    """Leave a query's k nearest points, and any that may tie with the last, with their distances.

    Give their number, and the cells opened.
    """
    limit, length, next_cut = LARGEST_TOTAL, 0, k
    least = splat(np.inf, TRACKED)
    level = node = cell = opened = 0
    bounds = splat(np.inf, FAN_OUT)  # Totals to the children of `node`; infinite once visited.
    while True:
        opened += 1
        is_open = cell >= 0 and (group == NO_GROUP or owners.cells[cell] != group)
        is_leaf = cell >= len(tree.children)
        if is_open and not is_leaf:
            put(space.path, level, node)
            store(space.bounds, level * FAN_OUT, bounds)
            level, node, bounds = level + 1, cell, box_totals(tree, metric, cell, space.query)
            if not length and not space.leaf_bounds.size:
                # Like queries come together, so take the last one's way down while its boxes hold
                # this one. The CPU then starts on each level without waiting for the one above.
                slot = item(space.slots, level - 1)
                if not (bounds <= 0.0) >> slot & 1:
                    slot = lowest_bit(bounds <= smallest(bounds))
                    put(space.slots, level - 1, slot)
                cell = item(tree.children, node * FAN_OUT + slot)
                bounds = replaced(bounds, slot, np.inf)
                continue
        # Choosing the next cell before this leaf is read lets the CPU work on both.
        bound, following, bounds = _take_nearest(tree, node, bounds)
        if is_open and is_leaf:
            prefetch(tree.leaves, (following - len(tree.children)) * tree.leaves.shape[1])
            totals = leaf_totals(tree, metric, node, cell, space.query)
            if k == 1 and group == NO_GROUP:
                limit = min(limit, smallest(totals) * SLACK)
            near = totals <= limit
            if near:
                store(space.totals, 0, totals)
                first = item(tree.starts, cell)
                while near:
                    lane = lowest_bit(near)
                    near &= near - 1
                    if group == NO_GROUP or item(owners.points, first + lane) != group:
                        total = item(space.totals, lane)
                        put(values, length, total)
                        put(points, length, first + lane)
                        least = inserted(least, total)
                        length += 1
                if k <= TRACKED:
                    store(space.totals, 0, least)
                    limit = min(limit, item(space.totals, k - 1) * SLACK)
        if cell < 0 or (k > TRACKED and length >= next_cut):
            length = drop_beyond(values, points, length, limit)
            length = cut(values, points, length, k, space.sorting) if length > 1 else length
            if cell < 0:
                for entry in range(length):
                    put(values, entry, distance_from(metric, item(values, entry)))
                insertion_sort(values, points, length, 1)  # Ties are settled on the distances.
                return length, opened
            limit = values[k - 1] * SLACK
            next_cut = length + 1 + min(length * length // 512, length)
        if space.leaf_bounds.size:
            node, cell = 0, _next_leaf(tree, space.leaf_bounds[number], limit)
        elif bound <= limit:
            cell = following
        else:
            cell = -1
            while level > 1:
                level -= 1
                node, bounds = item(space.path, level), load(space.bounds, level * FAN_OUT, FAN_OUT)
                if bounds <= limit:
                    _, cell, bounds = _take_nearest(tree, node, bounds)
                    break


@inlined
def _take_nearest(tree: Tree, node: int, bounds: Vector) -> tuple[float, int, Vector]:
    """Give the least bound, its child, and the bounds without it."""
    bound = smallest(bounds)
    slot = lowest_bit(bounds <= bound)
    return bound, item(tree.children, node * FAN_OUT + slot), replaced(bounds, slot, np.inf)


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
def leaf_totals(tree: Tree, metric: Metric, node: int, cell: int, query: Floats) -> Vector:
    """Give each point's total, and infinity in the other lanes.

    `node` is any above the leaf. Reading the same columns for all its leaves beats reading fewer
    for each, since the CPU can then predict the loop.
    """
    first, n_columns = 0, tree.leaves.shape[1]
    leaf, totals = (cell - len(tree.children)) * n_columns, splat(0.0, LEAF_SIZE)
    while first < n_columns:
        columns = _columns_outside(tree.in_all_points, node, query, first)
        while columns:
            column = first + lowest_bit(columns)
            columns &= columns - 1
            values = load(tree.values, item(tree.leaves, leaf + column), LEAF_SIZE)
            totals = add_column(metric, totals, item(query, column) - values)
        first += _MASK_WIDTH
    return padded(totals, item(tree.sizes, cell), np.inf)


@inlined
def box_totals(tree: Tree, metric: Metric, node: int, query: Floats) -> Vector:
    first, n_columns, totals = 0, tree.leaves.shape[1], splat(0.0, FAN_OUT)
    while first < n_columns:
        columns = _columns_outside(tree.in_all_boxes, node, query, first)
        while columns:
            column = first + lowest_bit(columns)
            columns &= columns - 1
            place, value = (node * n_columns + column) * 2 * FAN_OUT, item(query, column)
            low, high = load(tree.boxes, place, FAN_OUT), load(tree.boxes, place + FAN_OUT, FAN_OUT)
            totals = add_column(metric, totals, value - smaller(larger(value, low), high))
        first += _MASK_WIDTH
    return padded(totals, item(tree.sizes, node), np.inf)


@inlined
def _columns_outside(ranges: Floats, node: int, query: Floats, first: int) -> int:
    """Give a bit for each column in which the query is outside the node's range: often few."""
    mask, width = 0, len(query)
    for column in range(first, first + _MASK_WIDTH, COLUMN_STEP):
        low = load(ranges, 2 * node * width + column, COLUMN_STEP)
        high = load(ranges, (2 * node + 1) * width + column, COLUMN_STEP)
        values = load(query, column, COLUMN_STEP)
        mask |= (smaller(larger(values, low), high) != values) << (column - first)
        if column + COLUMN_STEP == width:
            break
    return mask
