"""Reads a backlog of logs in the order of their traffic, whatever their names and dates."""

import heapq
import math
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, suppress

from oddflow.errors import OddflowError
from oddflow.readers.follow.listing import Entry
from oddflow.readers.logs.options import ReadOptions
from oddflow.readers.logs.parser import LogParser
from oddflow.readers.records import Records
from oddflow.readers.schema import START_US
from oddflow.readers.text.streams import open_stream

_PEEK_BYTES = 1 << 13

Read = Callable[[Entry], Generator[Records, None, None]]


def in_time_order(entries: Sequence[Entry], read: Read, options: ReadOptions) -> Iterator[Records]:
    """Read logs of different types side by side, so that flows meet the names that go with them.

    Logs of one type are read one after another, since one may be a copy of another.
    """
    by_type: dict[str, list[tuple[float, Entry]]] = {}
    for entry in entries:
        type_name, start = _first_record(entry, options)
        by_type.setdefault(type_name, []).append((start, entry))
    with ExitStack() as stack:
        steps = [stack.enter_context(closing(_steps(logs, read))) for logs in by_type.values()]
        clocks = [(-math.inf, number) for number in range(len(steps))]
        while clocks:
            _, number = heapq.heappop(clocks)
            if step := next(steps[number], None):
                heapq.heappush(clocks, (step[0], number))
                yield step[1]


def _steps(
    logs: list[tuple[float, Entry]], read: Read
) -> Generator[tuple[float, Records], None, None]:
    """Give each batch with the time that has been reached, and an empty one before each log."""
    for clock, entry in sorted(logs, key=lambda log: log[0]):
        yield clock, Records()
        with closing(read(entry)) as batches:
            for records in batches:
                for _, table in records.items():
                    clock = table.tail(101).select(START_US.median()).item()
                yield clock, records


def _first_record(entry: Entry, options: ReadOptions) -> tuple[str, float]:
    """Give the type and the time of a text log's first record, if it is near the top."""
    with suppress(OSError, OddflowError), open_stream(entry.path) as stream:
        stream.require_text()
        text = stream.file.read(_PEEK_BYTES)
        records = LogParser(entry.name, options).feed(text[: text.rfind(b"\n") + 1])
        firsts = [(table.select(START_US.first()).item(), t.name) for t, table in records.items()]
        if firsts:
            return min(firsts)[::-1]
    return "", -math.inf
