"""Find the cells of JSON objects that are flat, with at most a space after a comma or a colon.

Each step gives the place after what it passed over, or `_UNUSUAL`.
"""

from oddflow.kernels.arrays import Array, Ints
from oddflow.kernels.bytewise import LANES, between, byte_at, equal, first_set, lowest, word_at
from oddflow.kernels.jit import inlined, kernel
from oddflow.readers.text.compiled.keys import Keys, note_cell

_QUOTE, _BACKSLASH, _COMMA, _COLON, _OPEN, _CLOSE, _OPEN_LIST, _CLOSE_LIST = b'"\\,:{}[]'
_RETURN, _MINUS, _PLUS, _POINT, _ZERO, _NINE, _N, _SPACE = b"\r-+.09n "
_TRUE, _FALSE, _NULL = (int.from_bytes(word, "little") for word in (b"true", b"false", b"null"))
_SHORT_ESCAPES, _EXPONENTS = tuple(b'"\\/bfnrt'), tuple(b"eE")
_UNUSUAL = 0


@kernel
def find_cells(keys: Keys, data: Array, lines: Ints, edges: Array, is_row: Array) -> int:
    """Give up at any other line. A cell is the inside of a string, or a value as it is written."""
    for line in range(len(lines) - 1):
        at, end, found = lines[line], lines[line + 1] - 1, edges[line]
        found[:] = 0
        opening = _OPEN
        while byte_at(data, at) == opening:
            key_start = _after(data, at)
            key_end = _string(data, key_start)
            if key_end == _UNUSUAL or byte_at(data, key_end) != _COLON:
                return -1
            start = _after(data, key_end)
            first = byte_at(data, start)
            at = _list(data, start) if first == _OPEN_LIST else _scalar(data, start)
            if at == _UNUSUAL:
                return -1
            cell = (
                (start + 1, at - 1)
                if first == _QUOTE
                else (start, start - 1 if first == _N else at)
            )
            note_cell(keys, data, (key_start + 1, key_end - 1), cell, found)
            opening = _COMMA
        end -= byte_at(data, at + 1) == _RETURN
        if opening == _OPEN or byte_at(data, at) != _CLOSE or at + 1 != end:
            return -1
        is_row[line] = True
    return len(edges)


@inlined
def _after(data: Array, at: int) -> int:
    return at + 2 if byte_at(data, at + 1) == _SPACE else at + 1


@inlined
def _list(data: Array, at: int) -> int:
    if byte_at(data, at + 1) == _CLOSE_LIST:
        return at + 2
    while True:
        at = _scalar(data, _after(data, at))
        if at == _UNUSUAL or byte_at(data, at) != _COMMA:
            return at + 1 if at != _UNUSUAL and byte_at(data, at) == _CLOSE_LIST else _UNUSUAL


@inlined
def _scalar(data: Array, at: int) -> int:
    if byte_at(data, at) == _QUOTE:
        return _string(data, at)
    if byte_at(data, at) <= _NINE:
        return _number(data, at)
    if lowest(word_at(data, at), 32) == _TRUE or lowest(word_at(data, at), 32) == _NULL:
        return at + 4
    return at + 5 if lowest(word_at(data, at), 40) == _FALSE else _UNUSUAL


@inlined
def _string(data: Array, at: int) -> int:
    if byte_at(data, at) != _QUOTE:
        return _UNUSUAL
    at += 1
    while True:
        marks = equal(data, at, _QUOTE) | equal(data, at, _BACKSLASH) | between(data, at, 0, 31)
        size: int = first_set(marks)
        at += size
        if size == LANES:
            continue
        if byte_at(data, at) == _QUOTE:
            return at + 1
        if byte_at(data, at) != _BACKSLASH or byte_at(data, at + 1) not in _SHORT_ESCAPES:
            return _UNUSUAL
        at += 2


@inlined
def _number(data: Array, at: int) -> int:
    at += byte_at(data, at) == _MINUS
    at = at + 1 if byte_at(data, at) == _ZERO else _digits(data, at)
    if at != _UNUSUAL and byte_at(data, at) == _POINT:
        at = _digits(data, at + 1)
    if at != _UNUSUAL and byte_at(data, at) in _EXPONENTS:
        at = _digits(data, at + 1 + (byte_at(data, at + 1) in (_MINUS, _PLUS)))
    return at


@inlined
def _digits(data: Array, at: int) -> int:
    size: int = first_set(~between(data, at, _ZERO, _NINE))
    return at + size if size else _UNUSUAL
