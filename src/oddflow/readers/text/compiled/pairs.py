"""Find the cells of key=value lines.

A pattern for each key would read a line many times, and could match inside a quoted value.
"""

from typing import Any

from oddflow.kernels.arrays import Array, Ints
from oddflow.kernels.bytewise import LANES, between, byte_at, equal, first_set, lowest
from oddflow.kernels.jit import inlined, kernel
from oddflow.readers.text.compiled.keys import Keys, note_cell

_SPACE, _COMMA, _EQUALS, _QUOTE, _BACKSLASH, _BAR, _RETURN = b' ,="\\|\r'


@kernel
def find_cells(
    keys: Keys,
    header_fields: int,
    has_quotes: bool,
    data: Array,
    lines: Ints,
    edges: Array,
    is_row: Array,
) -> int:
    """Take the lines whose quotes are all closed. Their control characters become spaces."""
    row = 0
    for line in range(len(lines) - 1):
        start, end = lines[line], lines[line + 1] - 1
        while end > start and byte_at(data, end - 1) in (_RETURN, _SPACE, _COMMA):
            end -= 1
        for _ in range(header_fields):
            start = _unescaped(data, start, end, _BAR) + 1
        edges[row] = 0
        is_row[line] = _find_values(keys, data, start, end, has_quotes, edges[row])
        row += is_row[line]
        for at in range(start, end, LANES):
            if lowest(between(data, at, 0, _SPACE - 1), end - at):
                for place in range(at, min(at + LANES, end)):
                    data[place] = max(data[place], _SPACE)
    return row


@inlined
def _find_values(
    keys: Keys, data: Array, at: int, end: int, has_quotes: bool, edges: Array
) -> bool:
    key_end = _end_of_key(data, at)
    while key_end < end:
        key, at = (at, key_end), key_end + 1
        if byte_at(data, key_end) != _EQUALS:
            key_end = _end_of_key(data, at)
        elif has_quotes and byte_at(data, at) == _QUOTE:
            stop = _unescaped(data, at + 1, end, _QUOTE)
            if stop >= end:
                return False
            note_cell(keys, data, key, (at + 1, stop), edges)
            at = stop + 1 + (byte_at(data, stop + 1) == _SPACE)
            key_end = _end_of_key(data, at)
        else:
            stop, key_end = _end_of_bare_value(data, at, end)
            has_comma = stop > at and byte_at(data, stop - 1) == _COMMA  # As in "a=1, b=2".
            note_cell(keys, data, key, (at, stop - has_comma), edges)
            at = stop + 1
    return True


@inlined
def _end_of_key(data: Array, at: int) -> int:
    size = LANES
    while size == LANES:
        size = first_set(~_key_bytes(data, at))
        at += size
    return at


@inlined
def _key_bytes(data: Array, at: int) -> Any:
    letters = between(data, at, ord("@"), ord("Z")) | between(data, at, ord("a"), ord("z"))
    marks = between(data, at, ord("-"), ord(".")) | equal(data, at, ord("_"))
    return letters | marks | between(data, at, ord("0"), ord("9"))


@inlined
def _unescaped(data: Array, at: int, end: int, byte: int) -> int:
    """Find the next such byte that no backslash escapes, or else the end."""
    while at < end:
        size = first_set(equal(data, at, byte) | equal(data, at, _BACKSLASH))
        at += size
        if size < LANES:
            if byte_at(data, at) == byte:
                break
            at += 2
    return min(at, end)


@inlined
def _end_of_bare_value(data: Array, at: int, end: int) -> tuple[int, int]:
    """Find the separator that the next key follows, and the end of that key."""
    while at < end:
        size = first_set(equal(data, at, _SPACE) | equal(data, at, _COMMA))
        at += size
        if size < LANES and at < end:
            key_end = _end_of_key(data, at + 1)
            if key_end > at + 1 and byte_at(data, key_end) == _EQUALS:
                return at, key_end
            at = key_end
    return end, end
