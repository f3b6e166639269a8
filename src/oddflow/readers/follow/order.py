"""Reads a backlog of logs in the order of their traffic, whatever their names and dates."""

import heapq
import math
import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, suppress

import numpy as np

from oddflow.errors import OddflowError
from oddflow.readers.follow.listing import Entry
from oddflow.readers.logs.exports import open_log
from oddflow.readers.logs.options import ReadOptions
from oddflow.readers.logs.parser import LogParser
from oddflow.readers.logs.small_logs import SmallLogs
from oddflow.readers.records import FLOW, Records
from oddflow.readers.schema import START_US

_PEEK_BYTES = 1 << 13
_MOST_WAITING = 250_000
_ROW = re.compile(rb"^[^#\n].*\n", re.MULTILINE)

Read = Callable[[Entry, SmallLogs], Generator[Records, None, None]]


def in_time_order(entries: Sequence[Entry], read: Read, options: ReadOptions) -> Iterator[Records]:
    """Read logs of different types side by side, so that flows meet the names that go with them.

    Logs of one type are read one after another, since one may be a copy of another.
    """
    by_name: dict[str, list[Entry]] = {}
    for entry in entries:
        by_name.setdefault(re.sub(r"\d", "", entry.name), []).append(entry)
    by_type: dict[str, list[tuple[float, Entry]]] = {}
    for alike in by_name.values():
        for entry, (type_name, start) in zip(alike, _beginnings(alike, options), strict=True):
            by_type.setdefault(type_name, []).append((start, entry))
    with ExitStack() as stack:
        steps = [
            stack.enter_context(closing(_steps(logs, read, options))) for logs in by_type.values()
        ]
        clocks = [(-math.inf, number) for number in range(len(steps))]
        batches, flow_time = list[Records](), -math.inf
        while clocks:
            _, number = heapq.heappop(clocks)
            if step := next(steps[number], None):
                heapq.heappush(clocks, (step[0], number))
                batches.append(step[1])
                flow_time = step[0] if len(step[1][FLOW]) else flow_time
            # Flows wait for the other logs of their time, or they could be judged without names.
            if not clocks or clocks[0][0] >= flow_time or sum(map(len, batches)) > _MOST_WAITING:
                yield Records.concat(batches)
                batches = []


def _steps(
    logs: list[tuple[float, Entry]], read: Read, options: ReadOptions
) -> Generator[tuple[float, Records], None, None]:
    """Give each batch with the time that has been reached, and an empty one before each log."""
    logs = sorted(logs, key=lambda log: log[0])
    ahead = SmallLogs({entry.path: entry.status.st_size for _, entry in logs}, options)
    for clock, entry in logs:
        yield clock, Records()
        with closing(read(entry, ahead)) as batches:
            for records in batches:
                for _, table in records.items():
                    clock = float(np.median(table["start"].tail(101).to_physical().to_numpy()))
                yield clock, records


def _beginnings(entries: list[Entry], options: ReadOptions) -> list[tuple[str, float]]:
    """Give the type and the time of an early record of each log, where one can be found.

    A parse has a fixed cost, so logs of one series are first tried together, a row from each.
    """
    tops = list(map(_top, entries))
    rows = [b"".join(_ROW.findall(top)[-1:]) for top in tops]
    with suppress(OddflowError):
        parser = LogParser(entries[0].name, options)
        records = parser.feed(tops[0])
        records = parser.feed(b"".join(rows)) if len(entries) > 1 else records
        for type_, table in records.items():
            if len(entries) in (1, len(table)):
                starts = table.head(len(entries)).select(START_US).to_series()
                return [(type_.name, start) for start in starts]
    if len(entries) == 1:
        return [("", -math.inf)]
    half = len(entries) // 2
    return _beginnings(entries[:half], options) + _beginnings(entries[half:], options)


def _top(entry: Entry) -> bytes:
    with suppress(OSError, OddflowError), open_log(entry.path) as stream:
        stream.require_text()
        text = stream.file.read(_PEEK_BYTES)
        return text[: text.rfind(b"\n") + 1]
    return b""
