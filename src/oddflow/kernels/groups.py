"""Grouping by 64-bit keys, which is several times faster than grouping by addresses.

Keys come from Polars' hash, which changes between its versions. They only ever tell equal from
unequal within one run: nothing is stored under a key, or ordered by one.
"""

from functools import reduce

import numpy as np
import polars as pl

from oddflow.kernels.arrays import Array, frozen
from oddflow.kernels.jit import inlined, kernel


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
        self.of_row, first_row = np.empty((2, len(keys)), np.int32)
        count = _number(frozen(keys.to_numpy()), _slots(len(keys)), self.of_row, first_row)
        self.first_row = first_row[:count]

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


class Lookup:
    """Values by key. A join would hash the table again for each partition, and sort its result.

    Examples
    --------
    >>> table = pl.DataFrame({"key": pl.Series([7, 3], dtype=pl.UInt64), "users": [20, 5]})
    >>> Lookup(table, "key", users=1)[pl.Series([3, 4], dtype=pl.UInt64)]["users"].to_list()
    [5, 1]
    """

    def __init__(self, table: pl.DataFrame, key: str, **defaults: object) -> None:
        self._keys = table[key].to_numpy()
        self._slots = _slots(2 * len(table))
        _number(frozen(self._keys), self._slots, *np.empty((2, len(table)), np.int32))
        values = table.select(list(defaults))
        self._values = pl.concat([pl.DataFrame([defaults], values.schema), values], rechunk=True)

    def __getitem__(self, keys: pl.Series) -> pl.DataFrame:
        rows = np.empty(len(keys), np.uint32)
        _find(frozen(self._keys), frozen(self._slots), frozen(keys.to_numpy()), rows)
        return self._values[rows]


def is_among(keys: pl.Series, known: pl.Series) -> pl.Series:
    """Tell which keys are known."""
    return Lookup(known.to_frame("key").with_columns(found=True), "key", found=False)[keys]["found"]


def per_key(values: pl.Series, keys: pl.Series, *facts: pl.Expr) -> pl.DataFrame:
    """Give facts about each value, looking only at the first one of each key."""
    groups = Groups(keys)
    return values.gather(groups.first_row).to_frame().select(facts)[groups.of_row]


def _slots(n_keys: int) -> Array:
    """Make an open-addressing table. A slot holds one more than a key's first row, or zero."""
    return np.zeros(1 << (3 * n_keys // 2).bit_length(), np.int32)


@inlined
def _slot_of(key: np.uint64, keys: Array, slots: Array) -> np.int64:
    mask = len(slots) - 1
    slot = np.int64((key * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)) & mask
    while slots[slot] and keys[slots[slot] - 1] != key:
        slot = (slot + 1) & mask
    return slot


@kernel
def _find(keys: Array, slots: Array, wanted: Array, rows: Array) -> None:
    for place, key in enumerate(wanted):
        rows[place] = slots[_slot_of(key, keys, slots)]


@kernel
def _number(keys: Array, slots: Array, of_row: Array, first_row: Array) -> int:
    count = 0
    for row in range(len(keys)):
        slot = _slot_of(keys[row], keys, slots)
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
