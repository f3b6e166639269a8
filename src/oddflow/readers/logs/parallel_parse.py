"""Parse the chunks of one log side by side, with the same result as one after another."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

from oddflow.readers.logs.parser import LogParser
from oddflow.readers.records import Records

_AT_ONCE = 2


class _Attempt(NamedTuple):
    """A chunk that a copy of the parser is reading, assuming that the header stays the same."""

    chunk: bytes
    state: dict[str, Any]
    copy: LogParser
    records: Future[Records]


def feed_overlapped(parser: LogParser, chunks: Iterable[bytes]) -> Iterator[Records]:
    """Yield what `parser.feed` would give for each chunk, and keep its report."""
    attempts, state = deque[_Attempt](), _state(parser)
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        for chunk in chunks:
            if attempts or parser.headers.header:
                copy = LogParser(parser.report.name, parser.options, state)
                attempts.append(_Attempt(chunk, state, copy, pool.submit(copy.feed, chunk)))
            else:
                # Once the header is known, the next chunks need not wait for this one's rows.
                found, state = parser.find_rows(chunk), _state(parser)
                attempts.append(
                    _Attempt(chunk, state, parser, pool.submit(parser.read_found, *found))
                )
            if len(attempts) > _AT_ONCE or not state["headers"]["header"]:
                yield _settle(parser, attempts.popleft())
                state = _state(parser)
        while attempts:
            yield _settle(parser, attempts.popleft())


def _settle(parser: LogParser, attempt: _Attempt) -> Records:
    """Take the copy's work if neither parser has learnt anything since, or else do it again."""
    if attempt.copy is parser:
        return attempt.records.result()
    if attempt.records.exception() or not _state(parser) == attempt.state == _state(attempt.copy):
        return parser.feed(attempt.chunk)
    parser.report.extend(attempt.copy.report)
    parser.report.refuse_filler()
    return attempt.records.result()


def _state(parser: LogParser) -> dict[str, Any]:
    state = parser.state()  # A whole chunk shows enough with no tallies from before it.
    return state | {"lines": 0, "headers": state["headers"] | {"tallies": {}}}
