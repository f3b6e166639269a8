"""Turn cells into columns: numbers as they are, and texts as codes for the distinct ones.

A syntax gives the `edges` of each row's cells. A cell lies between the byte at its place in them
and the byte at the next place. One whose edges are equal is absent.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from oddflow.kernels.arrays import Array, Ints
from oddflow.kernels.bytewise import (
    PADDING,
    byte_at,
    equal,
    first_set,
    hash_of,
    lowest,
    put_word,
    word_at,
)
from oddflow.kernels.jit import inlined, kernel
from oddflow.readers.text.lines import Lines
from oddflow.readers.text.syntax import Cells, Coded

# Takes some text and its lines' offsets, and fills in the rows' edges and which lines are rows.
# Gives the number of rows, or -1 if the text is beyond it.
Finder = Callable[[Array, Ints, Array, Array], int]

_BLOCK_BYTES, _ROWS_AT_ONCE = 1 << 19, 128  # What fits the processor's larger and smaller cache.
_TEXT, _WHOLE, _DECIMAL, _NOT_A_NUMBER = range(4)
_SPACE, _DASH, _POINT, _NEWLINE = b" -.\n"
_NULL = -1  # No number that is read here is negative.
_POWERS = 10 ** np.arange(19)
_EACH_BYTE = 0x0101010101010101
_SLOT_BITS = 16


class _Columns(NamedTuple):
    """What has been read so far. The first four have an entry for each column."""

    kinds: Ints
    places: Ints
    values: Ints  # Each row's number, or the code of its text.
    counts: Ints  # Of its nulls if it holds numbers, or else of its codes.
    # For each column of text and each hash, the last text seen: some bits of its hash, and its code.
    slots: Array
    entries: Array  # For each column of text and each code, the line in `texts` and its start.
    texts: Array  # A line for each distinct text. The first stands for null.
    used: Ints  # The lines and the bytes in `texts`.


def read_columns(
    lines: Lines,
    find: Finder,
    places: Sequence[int],
    wanted: Mapping[str, pl.DataType],
    *,
    bare: bool,
) -> Cells | None:
    """Read the `wanted` columns, or give None if `find` gives up.

    A column of numbers comes as text if one is not plain. A `bare` cell that is empty or a dash
    is null.
    """
    kinds = [_WHOLE if t.is_integer() else _DECIMAL * t.is_float() for t in wanted.values()]
    columns, is_row = _room(lines, kinds, places), np.empty(len(lines), bool)
    firsts = np.unique(lines.offsets.searchsorted(np.arange(0, len(lines.data), _BLOCK_BYTES)))
    text, done = np.frombuffer(lines.data, np.uint8), 0
    for first, stop in pairwise([*firsts.tolist(), len(lines)]):
        offsets = lines.offsets[first : stop + 1]
        data = np.concatenate((text[offsets[0] : offsets[-1]], np.zeros(PADDING, np.uint8)))
        edges = np.empty((stop - first, max(places) + 2), np.int32)
        if (count := find(data, offsets - offsets[0], edges, is_row[first:stop])) < 0:
            return None
        _fill(data, edges[:count], done, bare, columns)
        done += count
        if (odd := columns.kinds == _NOT_A_NUMBER).any():
            texts = {name: pl.String() for name, is_odd in zip(wanted, odd, strict=True) if is_odd}
            return read_columns(lines, find, places, {**wanted, **texts}, bare=bare)
    numbers = np.flatnonzero(is_row)
    table = _as_series(columns, done)
    return Cells.of(dict(zip(wanted, table, strict=True)), numbers, lines.others(numbers))


def _room(lines: Lines, kinds: Sequence[int], places: Sequence[int]) -> _Columns:
    """Set aside the most that could be needed. Pages that are never written cost nothing."""
    width, height = len(kinds), len(lines)
    texts = np.empty(len(lines.data) + PADDING, np.uint8)
    texts[0] = _NEWLINE
    return _Columns(
        kinds=np.array(kinds),
        places=np.array(places),
        values=np.empty((width, height), np.int64),
        counts=np.zeros(width, np.int64),
        slots=np.zeros(
            (kinds.count(_TEXT), 1 << min(height.bit_length() + 2, _SLOT_BITS), 2), np.uint32
        ),
        entries=np.empty((kinds.count(_TEXT), height, 2), np.uint32),
        texts=texts,
        used=np.ones(2, np.int64),
    )


def _as_series(columns: _Columns, height: int) -> list[pl.Series | Coded]:
    texts = pl.read_lines(columns.texts[: columns.used[1]].tobytes()).to_series().rechunk()
    table, entries = list[pl.Series | Coded](), iter(columns.entries)
    for kind, values, count in zip(columns.kinds, columns.values, columns.counts, strict=True):
        values = values[:height]
        if kind == _TEXT:
            lines = next(entries)[:count, 0]
            distinct = texts.gather(lines).scatter(np.flatnonzero(lines == 0), None)
            table.append(Coded(distinct, pl.Series(values.astype(np.uint32))))
        elif kind == _DECIMAL:  # The bits of `_NULL` are those of a NaN.
            table.append(pl.Series(values.view(np.float64).copy(), nan_to_null=bool(count)))
        else:
            whole = pl.Series(values.copy())
            table.append(whole.cast(pl.UInt64, strict=False).cast(pl.Int64) if count else whole)
    return table


@kernel
def _fill(data: Array, edges: Array, done: int, bare: bool, columns: _Columns) -> None:
    """Read some rows a column at a time, since the cells of one column take the same branches."""
    for first in range(0, len(edges), _ROWS_AT_ONCE):
        rows, n_texts = edges[first : first + _ROWS_AT_ONCE], 0
        for column in range(len(columns.kinds)):
            kind, place = columns.kinds[column], columns.places[column]
            values, count = columns.values[column, done + first :], columns.counts[column]
            if kind == _TEXT:
                slots, entries = columns.slots[n_texts], columns.entries[n_texts]
                n_texts += 1
                for row in range(len(rows)):
                    at, stop = _cell(data, rows[row], place, bare)
                    code = _code(data, at, stop, slots, entries, columns, count)
                    values[row], count = code, count + (code == count)
            else:
                for row in range(len(rows)):
                    at, stop = _cell(data, rows[row], place, bare)
                    number = _NULL if stop < at else _number(data, at, stop, kind)
                    values[row], count = number, count + (stop < at)
                    if number < 0 and stop >= at:
                        columns.kinds[column] = _NOT_A_NUMBER
            columns.counts[column] = count


@inlined
def _cell(data: Array, edges: Array, place: int, bare: bool) -> tuple[int, int]:
    """Give a cell's start and stop. A null stops before it starts."""
    at, stop = edges[np.uint64(place)] + 1, edges[np.uint64(place + 1)] + 0
    return at, at - 1 if bare and stop - at == (byte_at(data, at) == _DASH) else stop


@inlined
def _code(
    data: Array, at: int, stop: int, slots: Array, entries: Array, into: _Columns, new: int
) -> int:
    """Give the code of a text, or the `new` one. A text that lost its slot just gets another."""
    texts, size = into.texts, stop - at
    number = hash_of(data, at, stop, np.uint64(0)) + np.uint64(size)
    slot, mark = number & np.uint64(len(slots) - 1), number >> np.uint64(32) | np.uint64(1)
    if slots[slot, 0] == mark:
        start = entries[slots[slot, 1], 1] + 0
        if start == 0 if size < 0 else start > 0 and _is_line(texts, start, data, at, size):
            return slots[slot, 1] + 0  # type: ignore[no-any-return]
    slots[slot, 0], slots[slot, 1] = mark, new
    entry = entries[np.uint64(new)]
    entry[0] = entry[1] = 0
    if size >= 0:
        line, start = into.used[0], into.used[1]
        for offset in range(0, size, 8):
            put_word(texts, start + offset, word_at(data, at + offset))
        texts[np.uint64(start + size)] = _NEWLINE
        entry[0], entry[1], into.used[0], into.used[1] = line, start, line + 1, start + size + 1
    return new


@inlined
def _is_line(texts: Array, start: int, data: Array, at: int, size: int) -> bool:
    for offset in range(0, size, 8):
        if lowest(word_at(texts, start + offset) ^ word_at(data, at + offset), 8 * (size - offset)):
            return False
    return byte_at(texts, start + size) == _NEWLINE  # type: ignore[no-any-return]


@inlined
def _number(data: Array, at: int, stop: int, kind: int) -> int:
    """Give a whole number, or the bits of a decimal one. Negative unless it is plainly written."""
    if byte_at(data, at) == _SPACE:
        at += first_set(~equal(data, at, _SPACE))
    if not 0 < stop - at <= len(_POWERS):
        return -1
    if kind == _WHOLE:
        return _digits(data, at, stop, 0)
    point = min(at + first_set(equal(data, at, _POINT)), stop)
    digits = _digits(data, point + 1, stop, _digits(data, at, point, 0))
    # The quotient is rounded correctly if a float holds all of the digits.
    if digits < 0 or point == at or (point < stop and digits > 1 << 53):
        return -1
    return np.float64(digits / _POWERS[max(stop - point - 1, 0)]).view(np.int64)  # type: ignore[return-value]


@inlined
def _digits(data: Array, at: int, stop: int, number: int) -> int:
    """Append digits to a number, eight at a time."""
    while at < stop and number >= 0:
        size = min(stop - at, 8)
        word = (word_at(data, at) ^ np.uint64(0x30 * _EACH_BYTE)) << np.uint64(64 - 8 * size)
        if (word | word + np.uint64(0x76 * _EACH_BYTE)) & np.uint64(0x80 * _EACH_BYTE):
            return -1
        # Join neighbours into pairs, those into fours, and those into eight.
        word = (word * np.uint64(10 << 8 | 1)) >> np.uint64(8) & np.uint64(0x00FF00FF00FF00FF)
        word = (word * np.uint64(100 << 16 | 1)) >> np.uint64(16) & np.uint64(0x0000FFFF0000FFFF)
        word = (word * np.uint64(10_000 << 32 | 1)) >> np.uint64(32)
        number = np.int64(np.uint64(number * _POWERS[size]) + word)  # type: ignore[assignment]
        at += size
    return number
