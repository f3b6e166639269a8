"""JSON that is not one object to a line: arrays, indented objects, and rows inside a wrapper."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from oddflow.errors import OddflowError

MAX_OBJECT_BYTES = 64 << 20

_START = rb"(?:\xef\xbb\xbf)?\s*"
# Where Azure, CloudWatch and Elasticsearch put their rows.
_WRAPPER = re.compile(
    _START + rb'(?:\[\s*)?\{(?:\s*"(?:records|events)"|.*?"(?:logEvents|hits)")\s*:\s*\[', re.DOTALL
)
_ARRAY = re.compile(_START + rb"\[(?=\s*[]{])")
_INDENTED = re.compile(_START + rb'(?=\{\s*\n\s*")')


def depth_of_rows(top: bytes) -> int | None:
    """Tell from a file's first bytes how many brackets its rows lie in. None for any other text."""
    found = _WRAPPER.match(top) or _ARRAY.match(top) or _INDENTED.match(top)
    return int(_brackets(found[0])[1].sum()) if found else None


def objects_as_lines(blocks: Iterable[bytes], depth: int) -> Iterator[bytes]:
    """Yield each object that lies in `depth` brackets on a line. `EOFError` if the text breaks off.

    >>> b"".join(objects_as_lines([b'[{"a": "}"},\\n {"b":', b'\\n [1]}]'], 1))
    b'{"a": "}"}\\n{"b": [1]}\\n'
    """
    rest, outside, level = b"", 0, 0  # `rest` is not used up, and starts in `outside` brackets.
    blocks = iter(blocks)
    for block in blocks:
        # Taking as much again as is left keeps a large object from being scanned many times.
        more = islice(blocks, len(rest) // max(len(block), 1))
        text = rest + b"".join((block, *more)).translate(None, b"\r\n")
        places, steps = _brackets(text)
        levels = outside + np.cumsum(steps)
        marks = np.frombuffer(text, np.uint8)[places]
        starts = places[(levels == depth + 1) & (marks == ord("{"))].tolist()
        stops = (places[(levels == depth) & (marks == ord("}"))] + 1).tolist()
        if stops:
            yield b"\n".join(map(text.__getitem__, map(slice, starts, stops))) + b"\n"
        level = int(levels[-1]) if len(levels) else outside
        rest, outside = (text[stops[-1] :], depth) if stops else (text, outside)
        if len(rest) > MAX_OBJECT_BYTES:
            raise OddflowError(
                f"a JSON object is larger than the limit of {MAX_OBJECT_BYTES >> 20} MiB. "
                "Write one record on each line"
            )
    if level:
        raise EOFError


def _brackets(text: bytes) -> tuple[NDArray[np.int64], NDArray[np.int8]]:
    """Give the places of the brackets outside strings, with 1 for each that opens and else -1."""
    if b"\\" in text:
        text = text.replace(b"\\\\", b"..").replace(b'\\"', b"..")
    array = np.frombuffer(text, np.uint8)
    folded = array | 32  # Square brackets become curly ones.
    places = np.flatnonzero((folded == ord("{")) | (folded == ord("}")))
    quotes = np.flatnonzero(array == ord('"'))
    places = places[quotes.searchsorted(places) % 2 == 0]
    return places, np.where(folded[places] == ord("{"), np.int8(1), np.int8(-1))
