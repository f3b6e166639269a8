"""The candidates of one query, kept as two arrays that are sorted and cut from time to time."""

from typing import NamedTuple

import numpy as np

from oddflow.kernels.arrays import Floats, Ints
from oddflow.kernels.jit import inlined
from oddflow.kernels.simd import (
    Vector,
    item,
    larger,
    load,
    lowest_bit,
    one_if_less,
    padded,
    put,
    shifted,
    smaller,
    splat,
    store,
)

LANES = 16
TRACKED = 32  # Up to this k, the least totals so far are kept sorted in one vector.
_MOST_RANKED = 768

# Totals this close to the k-th stay in the list, since a root may round them to the same distance.
SLACK = 1 + 2.0**-36


class Scratch(NamedTuple):
    ranks: Floats
    taken: Ints
    values: Floats
    points: Ints


def new_scratch() -> Scratch:
    size = _MOST_RANKED + LANES
    return Scratch(
        np.empty(size), np.empty(size, np.int64), np.empty(size), np.empty(size, np.int64)
    )


@inlined
def inserted(least: Vector, total: float) -> Vector:
    """Put a total in its place in a sorted vector, dropping the greatest, without a branch."""
    return larger(shifted(least), smaller(least, total))


@inlined
def drop_beyond(values: Floats, points: Ints, length: int, limit: float) -> int:
    kept = 0
    for first in range(0, length, LANES):
        near = padded(load(values, first, LANES), length - first, np.inf) <= limit
        while near:
            entry = first + lowest_bit(near)
            near &= near - 1
            put(values, kept, item(values, entry))
            put(points, kept, item(points, entry))
            kept += 1
    return kept


@inlined
def cut(values: Floats, points: Ints, length: int, k: int, scratch: Scratch) -> int:
    """Sort the list by value, and give its length up to the k-th entry and those tied with it."""
    if length <= _MOST_RANKED:
        _rank_sort(values, points, length, scratch)
    else:
        gap = length
        while gap > 1:  # Shell's sort
            gap = max(gap * 5 // 11, 1)
            insertion_sort(values, points, length, gap)
    kept = min(k, length)
    while kept < length and values[kept] <= values[k - 1] * SLACK:
        kept += 1
    return kept


@inlined
def insertion_sort(values: Floats, points: Ints, length: int, gap: int) -> None:
    """Sort by value and then by point. Quick when the list is nearly in order."""
    for end in range(gap, length):
        value, point, place = item(values, end), item(points, end), end
        while place >= gap:
            other, other_point = item(values, place - gap), item(points, place - gap)
            if not (other > value) | ((other == value) & (other_point > point)):
                break
            put(values, place, other)
            put(points, place, other_point)
            place -= gap
        put(values, place, value)
        put(points, place, point)


@inlined
def _rank_sort(values: Floats, points: Ints, length: int, scratch: Scratch) -> None:
    """Place each value by counting the smaller ones: quadratic, but free of branches."""
    for first in range(0, length, LANES):
        these, ranks = load(values, first, LANES), splat(0.0, LANES)
        for other in range(length):
            ranks = ranks + one_if_less(values[other], these)
        store(scratch.ranks, first, ranks)
        store(scratch.values, first, these)
        store(scratch.points, first, load(points, first, LANES))
        store(scratch.taken, first, splat(np.int64(0), LANES))
    for entry in range(length):
        rank = int(item(scratch.ranks, entry))
        taken = item(scratch.taken, rank)
        put(scratch.taken, rank, taken + 1)
        put(values, rank + taken, item(scratch.values, entry))
        put(points, rank + taken, item(scratch.points, entry))
