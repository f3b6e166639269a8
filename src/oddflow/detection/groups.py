"""Grouping by 64-bit keys, which is several times faster than grouping by addresses.

Keys come from Polars' hash, which changes between its versions. They only ever tell equal from
unequal within one run: nothing is stored under a key, or ordered by one.
"""

from functools import reduce
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddflow.neighbors.jit import kernel

Array = NDArray[Any]


def key_of(*columns: str | pl.Expr) -> pl.Expr:
    """Combine columns into one key."""
    hashes = [(pl.col(c) if isinstance(c, str) else c).hash() for c in columns]
    return reduce(lambda key, more: key * pl.lit(0x9E3779B97F4A7C15, pl.UInt64) + more, hashes)


class Groups:
    """The rows that share a key, numbered in order of appearance.

    Examples
    --------
    >>> groups = Groups(pl.Series([7, 3, 7], dtype=pl.UInt64))
    >>> groups.of_row.tolist(), groups.first_row.tolist(), groups.total().tolist()
    ([0, 1, 0], [0, 1], [2, 1])
    """

    def __init__(self, keys: pl.Series) -> None:
        slots = np.zeros(1 << (3 * len(keys) // 2).bit_length(), np.int32)
        self.of_row, first_row = np.empty((2, len(keys)), np.int32)
        self.first_row = first_row[
            : _number(frozen(keys.to_numpy()), slots, self.of_row, first_row)
        ]

    def __len__(self) -> int:
        return len(self.first_row)

    def total(self, counts: Array | None = None) -> Array:
        """Add up whole numbers by group, or count rows. Whole numbers add alike in any order."""
        return np.bincount(self.of_row, counts, len(self)).astype(np.int64, copy=False)

    def sort(self, rows: Array) -> tuple[Array, Array]:
        """Bring `rows` together by group, otherwise in order, and say where each group begins."""
        offsets = np.concatenate([[0], np.cumsum(self.total())])
        together = np.empty(len(rows), np.int64)
        _deal(rows, self.of_row, offsets.copy(), together)
        return together, offsets


def frozen(values: Array) -> Array:
    """View as read-only, as Polars' own arrays are, so that a kernel compiles for one type."""
    view = np.ascontiguousarray(values).view()
    view.flags.writeable = False
    return view


@kernel
def _number(keys: Array, slots: Array, of_row: Array, first_row: Array) -> int:
    """Fill an open-addressing table whose slots hold one more than a key's first row."""
    mask, count = len(slots) - 1, 0
    for row in range(len(keys)):
        key = keys[row]
        slot = np.int64((key * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)) & mask
        while slots[slot] and keys[slots[slot] - 1] != key:
            slot = (slot + 1) & mask
        if slots[slot]:
            of_row[row] = of_row[slots[slot] - 1]
        else:
            slots[slot], of_row[row], first_row[count] = row + 1, count, row
            count += 1
    return count


@kernel
def _deal(rows: Array, of_row: Array, places: Array, together: Array) -> None:
    for row in rows:
        together[places[of_row[row]]] = row
        places[of_row[row]] += 1
