"""Cut a large plain log into ranges of bytes that can be read apart."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from oddflow.readers.formats.zeek import ZEEK
from oddflow.readers.lines import MAX_LINE_BYTES
from oddflow.readers.parser import LogParser
from oddflow.readers.streams import Stream

_SAMPLE_BYTES = 1 << 14
_STEP_BYTES = 1 << 18


class Range(NamedTuple):
    """Whole lines of a file, and the parser's state before them."""

    offset: int
    size: int
    state: dict[str, Any] | None


def find_ranges(stream: Stream, parser: LogParser, size: int, count: int) -> Iterator[Range]:
    """Cut Zeek's TSV or JSON lines into about `count` ranges.

    Other files give none, because only parsing them would show where a new header starts.
    """
    if not stream.on_disk or not stream.head.startswith((b"#separator", b'{"')):
        return
    parser.feed(next(stream.chunks(_SAMPLE_BYTES)))
    layout = parser.headers.layout
    if not layout or (layout.dialect and layout.format is not ZEEK):
        return
    start, state = stream.file.seek(0), None
    while start < size:
        goal = min(start + size // count + 1, size)
        if not layout.dialect:
            stream.file.seek(goal - 1)
        _follow_headers(stream, parser, goal)
        stop = max(stream.file.tell(), goal)
        yield Range(start, stop - start, state)
        start, state = stop, parser.state() | {"lines": 0}


def _follow_headers(stream: Stream, parser: LogParser, goal: int) -> None:
    """Read on to a line's end at or after `goal`, showing the parser only Zeek's headers."""
    while (left := goal - stream.file.tell()) > 0:
        if not (block := stream.file.read(min(left, _STEP_BYTES))):
            return
        rest = b"" if block.endswith(b"\n") else stream.file.readline(MAX_LINE_BYTES + 1)
        if b"#" in block or b"#" in rest:
            parser.feed(b"\n".join(re.findall(rb"\n(#.*)", b"\n" + block + rest)))
