"""Finds identical rows, and puts the distinct ones in an order that their content alone decides."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddflow.errors import OddflowError
from oddflow.kernels.arrays import Array, Floats, Ints
from oddflow.kernels.jit import kernel
from oddflow.kernels.parallel import run_blocks, spans
from oddflow.neighbors.rows import COLUMN_STEP, fetch_row, load_columns

_AHEAD = 16
_CELLS_A_BLOCK = 1 << 19
_MIX = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


@dataclass(frozen=True)
class Duplicates:
    """Row numbers in runs of identical rows: run `i` is `rows[starts[i]:][:counts[i]]`, rising."""

    rows: Ints
    starts: Ints
    counts: Ints

    @cached_property
    def first_rows(self) -> Ints:
        return self.rows.take(self.starts)

    @cached_property
    def run_of_row(self) -> Ints:
        runs = np.empty(len(self.rows), np.int64)
        _number_rows(self.rows, self.starts, self.counts, runs)
        return runs

    def reordered(self, order: Ints) -> "Duplicates":
        return Duplicates(self.rows, self.starts.take(order), self.counts.take(order))

    def divided(self, groups: Ints) -> "Duplicates":
        """Cut the runs further, so that each lies in one group."""
        rows = np.lexsort((groups, self.run_of_row))
        changes = np.diff(self.run_of_row[rows], prepend=-1) | np.diff(groups[rows], prepend=0)
        return _runs(rows, changes != 0)


def _runs(rows: Ints, is_new: Array) -> Duplicates:
    edges = np.concatenate([is_new, [True]]).nonzero()[0]
    return Duplicates(rows, edges[:-1], edges[1:] - edges[:-1])


def find_duplicates(matrix: Floats, largest: float, n_jobs: int | None) -> Duplicates:
    """Group the rows, refusing any cell beyond `largest`. The runs come shuffled, by their hash."""
    n_rows, n_columns = matrix.shape
    blocks = spans(n_rows, _CELLS_A_BLOCK // n_columns)
    # With the row number in its low bits, sorting a hash is much quicker than an argsort.
    row_bits = np.uint64(n_rows.bit_length())
    keys = np.empty(n_rows, np.uint64)
    usable = run_blocks(
        lambda b: _hash(matrix, b.start, largest, row_bits, keys[b]), blocks, n_jobs
    )
    if not all(usable):
        raise refusal(matrix, largest)
    keys.sort()
    rows = (keys & ((np.uint64(1) << row_bits) - np.uint64(1))).view(np.int64)
    is_new = np.empty(n_rows, np.bool_)

    def mark(block: slice) -> bool:
        return _mark_new(matrix, rows, keys, row_bits, block.start, is_new[block])

    if any(run_blocks(mark, blocks, n_jobs)):
        # Different rows with one hash: their values decide the order.
        hashes = keys >> row_bits
        for shared in set(hashes[1:][is_new[1:] & (hashes[1:] == hashes[:-1])]):
            start, end = np.searchsorted(hashes, shared), np.searchsorted(hashes, shared, "right")
            rows[start:end] = rows[start:end][np.lexsort(matrix[rows[start:end]].T)]
            mark(slice(int(start), end))
    return _runs(rows, is_new)


def refusal(matrix: Floats, largest: float) -> OddflowError:
    row, column = np.argwhere(~(np.abs(matrix) <= largest))[0]
    value = matrix[row, column]
    if np.isfinite(value):
        remedy = f"distances overflow beyond {largest:.3g}. Scale the column down"
    else:
        remedy = "distances cannot use NaN or infinity. Fill or drop such cells"
    return OddflowError(f"Row {row}, column {column} is {value}, but {remedy}.")


@kernel
def _hash(matrix: Floats, first: int, largest: float, row_bits: np.uint64, keys: Array) -> bool:
    """Fill `keys` for the rows from `first`, and say whether all their cells are usable."""
    usable = True
    for place in range(len(keys)):
        row = matrix[first + place]
        total = np.uint64(0)
        for column in range(len(row)):
            value = np.float64(row[column] + 0.0)  # The addition turns -0.0 into 0.0.
            usable &= bool(abs(value) <= largest)
            bits = value.view(np.uint64) + np.uint64(column + 1) * _MIX
            bits = (bits ^ (bits >> _HALF)) * _MIX
            total += (bits ^ (bits >> _HALF)) * _MIX
        keys[place] = (total >> row_bits << row_bits) + np.uint64(first + place)
    return usable


@kernel
def _mark_new(
    matrix: Floats, rows: Ints, keys: Array, row_bits: np.uint64, first: int, is_new: Array
) -> bool:
    """Mark the rows that differ from the one before, and say whether any has the same hash."""
    collides = False
    for place in range(first, first + len(is_new)):
        later = min(place + _AHEAD, len(keys) - 1)
        if keys[later] >> row_bits == keys[later - 1] >> row_bits:
            fetch_row(matrix, rows[later - 1])
            fetch_row(matrix, rows[later])
        differs = place == 0 or keys[place] >> row_bits != keys[place - 1] >> row_bits
        if not differs:
            for column in range(0, matrix.shape[1], COLUMN_STEP):
                cells = load_columns(matrix, rows[place], column)
                differs |= bool(cells != load_columns(matrix, rows[place - 1], column))
            collides |= differs
        is_new[place - first] = differs
    return collides


@kernel
def _number_rows(rows: Ints, starts: Ints, counts: Ints, runs: Ints) -> None:
    for run in range(len(starts)):
        for place in range(starts[run], starts[run] + counts[run]):
            runs[rows[place]] = run
