"""Turn cells into columns: numbers as they are, and texts as codes for the distinct ones.

A syntax gives the `edges` of each row's cells. A cell lies between the byte at its place in them
and the byte at the next place. One whose edges are equal is absent.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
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
from oddflow.kernels.parallel import run_blocks
from oddflow.kernels.simd import prefetch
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
_SLOT_BITS = 15
_THREAD_BYTES = 4 << 20  # The least that is worth a thread, which finds the distinct texts anew.


class _Columns(NamedTuple):
    """What has been read of some lines. The first four arrays have an entry for each column."""

    kinds: Ints
    places: Ints
    values: Ints  # Each row's number, or the code of its text.
    counts: Ints  # Of its nulls if it holds numbers, or else of its codes.
    slots: Array  # For a column of text and a hash, the last text's mark, code and start.
    entries: Array  # For a column of text and a code, the line in `texts`.
    texts: Array  # A line for each distinct text. The first stands for null.
    used: Ints  # The lines and the bytes in `texts`.
    is_row: Array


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
    kinds = np.array(
        [_WHOLE if t.is_integer() else _DECIMAL * t.is_float() for t in wanted.values()]
    )
    n_threads = min(pl.thread_pool_size(), len(lines.data) // _THREAD_BYTES)
    read = partial(_read_part, lines.data, find, kinds, np.array(places), bare)
    tried = run_blocks(read, _cut(lines.offsets, n_threads))
    if len(parts := [part for part in tried if part]) < len(tried):
        return None
    if (odd := np.any([part.kinds != kinds for part in parts], axis=0)).any():
        texts = {name: pl.String() for name, is_odd in zip(wanted, odd, strict=True) if is_odd}
        return read_columns(lines, find, places, {**wanted, **texts}, bare=bare)
    numbers = np.flatnonzero(np.concatenate([part.is_row for part in parts]))
    return Cells.of(dict(zip(wanted, _joined(parts), strict=True)), numbers, lines.others(numbers))


def _cut(offsets: Ints, count: int) -> list[Ints]:
    """Give the offsets of one or more runs of lines, of about equal size."""
    cuts = offsets.searchsorted(np.linspace(offsets[0], offsets[-1], max(count, 1) + 1).astype(int))
    return [offsets[first : last + 1] for first, last in pairwise(cuts)]


def _read_part(
    text: bytes, find: Finder, kinds: Ints, places: Ints, bare: bool, offsets: Ints
) -> _Columns | None:
    """Read some lines, up to the block in which a column turns out not to hold numbers."""
    size = offsets[-1] - offsets[0]
    columns, n_lines, n_rows = _room(kinds, places, len(offsets) - 1, size), 0, 0
    for block in _cut(offsets, size // _BLOCK_BYTES):
        data = np.frombuffer(text, np.uint8)[block[0] : block[-1]]
        data = np.concatenate((data, np.zeros(PADDING, np.uint8)))
        edges = np.empty((len(block) - 1, places.max() + 2), np.int32)
        if (count := find(data, block - block[0], edges, columns.is_row[n_lines:])) < 0:
            return None
        _fill(data, edges[:count], n_rows, bare, columns)
        if _NOT_A_NUMBER in columns.kinds:
            break
        n_lines, n_rows = n_lines + len(edges), n_rows + count
    return columns._replace(values=columns.values[:, :n_rows])


def _room(kinds: Ints, places: Ints, n_lines: int, size: int) -> _Columns:
    """Set aside the most that could be needed. Pages that are never written cost nothing."""
    n_texts, n_slots = (
        np.count_nonzero(kinds == _TEXT),
        1 << min(n_lines.bit_length() + 1, _SLOT_BITS),
    )
    texts = np.empty(size + PADDING, np.uint8)
    texts[0] = _NEWLINE
    return _Columns(
        kinds=kinds.copy(),
        places=places,
        values=np.empty((len(kinds), n_lines), np.int64),
        counts=np.zeros(len(kinds), np.int64),
        slots=np.zeros((n_texts, n_slots, 3), np.uint32),
        entries=np.empty((n_texts, n_lines), np.uint32),
        texts=texts,
        used=np.ones(2, np.int64),
        is_row=np.empty(n_lines, bool),
    )


def _joined(parts: Sequence[_Columns]) -> Iterator[pl.Series | Coded]:
    texts = pl.read_lines(b"".join(part.texts[: part.used[1]].data for part in parts))
    distinct, n_texts = texts.to_series().rechunk(), 0
    for column, kind in enumerate(parts[0].kinds):
        if kind == _TEXT:
            yield _coded(parts, column, n_texts, distinct)
            n_texts += 1
            continue
        values = np.concatenate([part.values[column] for part in parts])
        has_nulls = any(part.counts[column] for part in parts)
        if kind == _DECIMAL:  # The bits of `_NULL` are those of a NaN.
            yield pl.Series(values.view(np.float64), nan_to_null=has_nulls)
        else:
            whole = pl.Series(values)
            yield whole.cast(pl.UInt64, strict=False).cast(pl.Int64) if has_nulls else whole


def _coded(parts: Sequence[_Columns], column: int, nth_text: int, texts: pl.Series) -> Coded:
    """Number each part's codes and lines on from those of the parts before it."""
    codes, lines, nulls, n_codes, n_lines = [], [], [], 0, 0
    for part in parts:
        own = part.entries[nth_text, : part.counts[column]]
        codes.append(np.add(part.values[column], n_codes, dtype=np.uint32, casting="unsafe"))
        lines.append(own + n_lines)
        nulls.append(own == 0)
        n_codes, n_lines = n_codes + len(own), n_lines + int(part.used[0])
    distinct = texts.gather(pl.Series(np.concatenate(lines)))
    if len(missing := np.flatnonzero(np.concatenate(nulls))):
        distinct.scatter(missing, None)
    return Coded(distinct, pl.Series(np.concatenate(codes)))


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
                    values[row] = hash_of(data, at, stop, np.uint64(0)) + np.uint64(stop - at)
                    prefetch(slots, 3 * (values[row] & len(slots) - 1))
                for row in range(len(rows)):
                    cell = _cell(data, rows[row], place, bare)
                    code = _code(data, cell, values[row], slots, entries, columns, count)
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
    data: Array,
    cell: tuple[int, int],
    hashed: int,
    slots: Array,
    entries: Array,
    into: _Columns,
    new: int,
) -> int:
    """Give the code of a text, or the `new` one. A text that lost its slot just gets another."""
    at, size, texts = cell[0], cell[1] - cell[0], into.texts
    slot, mark = slots[np.uint64(hashed & len(slots) - 1)], np.uint32(hashed >> 32 | 1)
    if slot[0] == mark and (_is_line(texts, slot[2] + 0, data, at, size) if slot[2] else size < 0):
        return slot[1] + 0  # type: ignore[no-any-return]
    line = start = 0
    if size >= 0:
        line, start = into.used[0], into.used[1]
        for offset in range(0, size, 8):
            put_word(texts, start + offset, word_at(data, at + offset))
        texts[np.uint64(start + size)] = _NEWLINE
        into.used[0], into.used[1] = line + 1, start + size + 1
    slot[0], slot[1], slot[2], entries[np.uint64(new)] = mark, new, start, line
    return new


@inlined
def _is_line(texts: Array, start: int, data: Array, at: int, size: int) -> bool:
    for offset in range(0, size, 8):
        if lowest(word_at(texts, start + offset) ^ word_at(data, at + offset), 8 * (size - offset)):
            return False
    return size >= 0 and byte_at(texts, start + size) == _NEWLINE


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
