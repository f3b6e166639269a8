"""The compiled pass that rewrites key=value lines as a table.

A pattern for each key would read a line many times, and could match inside a quoted value.
"""

from collections.abc import Sequence

import numpy as np

from oddflow.kernels.arrays import Array, Ints, frozen
from oddflow.kernels.jit import inlined, kernel
from oddflow.readers.text.lines import Lines

_SPACE, _COMMA, _EQUALS, _QUOTE, _BACKSLASH, _BAR, _RETURN, _NEWLINE, _GAP = b' ,="\\|\r\n\x1f'
_MULTIPLIER, _MASK = 1_000_003, (1 << 42) - 1
# Each character that a key may have, in lower case. The rest are zero.
_KEY_BYTES = np.array(
    [ord(c.lower()) * (c.isascii() and (c.isalnum() or c in "_.@-")) for c in map(chr, range(256))]
)
_IS_SEPARATOR = np.isin(np.arange(256), (_SPACE, _COMMA))


def tabulate(lines: Lines, keys: Sequence[str], header_fields: int, has_quotes: bool) -> Lines:
    """Give each line as the values of these keys, separated by ``\\x1f``. A broken one is empty."""
    data = np.frombuffer(lines.data, np.uint8)
    hashes = np.array([_hash(key) for key in keys], np.int64)
    table = np.empty(len(data) + len(lines) * len(keys), np.uint8)
    offsets, spans = np.zeros(len(lines) + 1, np.int64), np.empty((len(keys), 2), np.int64)
    source = data, frozen(lines.offsets)
    _rewrite(*source, hashes, header_fields, has_quotes, spans, table, offsets)
    return Lines(table[: offsets[-1]].tobytes(), offsets)


def _hash(key: str) -> int:
    number = 0
    for byte in key.lower().encode():
        number = (number * _MULTIPLIER + byte) & _MASK
    return number


@inlined
def _byte(data: Array, at: int) -> int:
    """An index that cannot be negative spares a test."""
    return data[np.uint64(at)]  # type: ignore[no-any-return]


@inlined
def _skip_header(data: Array, at: int, end: int, fields: int) -> int:
    while fields and at < end:
        fields -= _byte(data, at) == _BAR
        at += 2 if _byte(data, at) == _BACKSLASH else 1
    return at


@inlined
def _closing_quote(data: Array, at: int, end: int) -> int:
    while at < end and _byte(data, at) != _QUOTE:
        at += 2 if _byte(data, at) == _BACKSLASH else 1
    return at


@inlined
def _end_of_bare_value(data: Array, at: int, end: int) -> int:
    """Find the separator that the next key follows."""
    separator = -1
    while at < end:
        byte = _byte(data, at)
        if _IS_SEPARATOR[byte]:
            separator = at
        elif byte == _EQUALS and 0 <= separator < at - 1:
            return separator
        elif not _KEY_BYTES[byte]:
            separator = -1
        at += 1
    return end


@inlined
def _find_values(
    data: Array, at: int, end: int, hashes: Ints, has_quotes: bool, spans: Ints
) -> bool:
    """Note where each key's first value lies, and say whether all quotes were closed."""
    while at < end:
        number = 0
        while at < end and _KEY_BYTES[_byte(data, at)]:
            number = (number * _MULTIPLIER + _KEY_BYTES[_byte(data, at)]) & _MASK
            at += 1
        at += 1
        if at > end or _byte(data, at - 1) != _EQUALS:
            continue
        is_quoted = has_quotes and at < end and _byte(data, at) == _QUOTE
        at += is_quoted
        stop = _closing_quote(data, at, end) if is_quoted else _end_of_bare_value(data, at, end)
        if is_quoted and stop >= end:
            return False
        # As in "a=1, b=2".
        has_comma = not is_quoted and stop > at and _byte(data, stop - 1) == _COMMA
        for place in range(len(hashes)):
            if hashes[place] == number and spans[place, 0] < 0:
                spans[place, 0], spans[place, 1] = at, stop - has_comma
                break
        at = stop + 1
    return True


@kernel
def _rewrite(
    data: Array,
    lines: Ints,
    hashes: Ints,
    header_fields: int,
    has_quotes: bool,
    spans: Ints,
    table: Array,
    offsets: Ints,
) -> None:
    size = 0
    for line in range(len(lines) - 1):
        start, end = lines[line], lines[line + 1] - 1
        while end > start and _byte(data, end - 1) in (_RETURN, _SPACE, _COMMA):
            end -= 1
        for place in range(len(hashes)):
            spans[place, 0] = spans[place, 1] = -1
        start = _skip_header(data, start, end, header_fields)
        if _find_values(data, start, end, hashes, has_quotes, spans):
            for place in range(len(hashes)):
                for at in range(spans[place, 0], spans[place, 1]):
                    table[np.uint64(size)] = (
                        _byte(data, at) if _byte(data, at) >= _SPACE else _SPACE
                    )
                    size += 1
                table[np.uint64(size)] = _GAP
                size += 1
            size -= 1
        table[np.uint64(size)] = _NEWLINE
        size += 1
        offsets[line + 1] = size
