"""Finds identical rows, and puts the distinct ones in an order that their content alone decides."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddflow.errors import OddflowError
from oddflow.kernels.arrays import Array, Floats, Ints
from oddflow.kernels.jit import kernel
from oddflow.kernels.parallel import run_blocks, spans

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
        return self.rows[self.starts]

    @cached_property
    def run_of_row(self) -> Ints:
        runs = np.empty(len(self.rows), np.int64)
        _number_rows(self.rows, self.starts, self.counts, runs)
        return runs

    def reordered(self, order: Ints) -> "Duplicates":
        return Duplicates(self.rows, self.starts[order], self.counts[order])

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
    hashes = keys >> row_bits
    rows = (keys - (hashes << row_bits)).view(np.int64)
    is_new = np.empty(n_rows, np.bool_)
    run_blocks(lambda b: _mark_new(matrix, rows, hashes, b.start, is_new[b]), blocks, n_jobs)
    for shared in set(hashes[1:][is_new[1:] & (hashes[1:] == hashes[:-1])]):
        # Different rows with one hash: their values decide the order.
        start, end = np.searchsorted(hashes, shared), np.searchsorted(hashes, shared, "right")
        rows[start:end] = rows[start:end][np.lexsort(matrix[rows[start:end]].T)]
        _mark_new(matrix, rows, hashes, int(start), is_new[start:end])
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
def _mark_new(matrix: Floats, rows: Ints, hashes: Array, first: int, is_new: Array) -> None:
    for place in range(first, first + len(is_new)):
        differs = place == 0 or hashes[place] != hashes[place - 1]
        if not differs:
            row, previous = matrix[rows[place]], matrix[rows[place - 1]]
            for column in range(len(row)):
                differs |= row[column] != previous[column]
        is_new[place - first] = differs


@kernel
def _number_rows(rows: Ints, starts: Ints, counts: Ints, runs: Ints) -> None:
    for run in range(len(starts)):
        for place in range(starts[run], starts[run] + counts[run]):
            runs[rows[place]] = run
