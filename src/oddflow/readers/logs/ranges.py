"""Cut a large plain log into ranges of bytes that can be read apart."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from oddflow.readers.logs.parser import LogParser
from oddflow.readers.text.delimited import Dialect
from oddflow.readers.text.lines import MAX_LINE_BYTES
from oddflow.readers.text.streams import Stream

_SAMPLE_BYTES = 1 << 14


class Range(NamedTuple):
    """Whole lines of a file, and the parser's state after the file's first header."""

    offset: int
    size: int
    state: dict[str, Any]


class HeaderChangedError(Exception):
    """A range ended under another header than its file's first, so later ones were misread."""


def find_ranges(stream: Stream, parser: LogParser, size: int, count: int) -> Iterator[Range]:
    """Cut Zeek's TSV or JSON lines into about `count` ranges, without reading the file through.

    Other files give none, because a quoted cell may hold a line break.
    """
    if not stream.on_disk or not stream.head.startswith((b"#separator", b'{"')):
        return
    parser.feed(next(stream.chunks(_SAMPLE_BYTES)))
    header = parser.headers.header
    if not header or (isinstance(header.syntax, Dialect) and header.syntax.quote):
        return
    start, state = 0, parser.state() | {"lines": 0}
    while start < size:
        stream.file.seek(min(start + size // count, size - 1))
        stream.file.readline(MAX_LINE_BYTES + 1)
        stop = max(stream.file.tell(), start + 1)
        yield Range(start, stop - start, state)
        start = stop
