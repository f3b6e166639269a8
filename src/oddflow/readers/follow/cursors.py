"""How far each log has been read. A log is known by its content, whatever becomes of its name."""

import hashlib
import json
import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from oddflow.readers.text.lines import MAX_LINE_BYTES
from oddflow.readers.text.streams import Stream

CHUNK_BYTES = MAX_LINE_BYTES  # So only the last line of a chunk can be too long.
HEAD_BYTES, TAIL_BYTES = 4096, 128
MOST_KEPT = 5_000


@dataclass(frozen=True)
class Cursor:
    """A place in the unpacked text of a log."""

    name: str  # Where it was last read, as `storable` gives it.
    offset: int = 0
    head_size: int = 0
    head_digest: bytes = b""
    tail: bytes = b""  # What comes just before `offset`.
    parser: str = "null"  # The parser's state there, as JSON.
    is_foreign: bool = False
    origin: int = 0  # The number that tells its records from those of other logs.

    def after(self, text: bytes, head: bytes, parser: dict[str, Any]) -> "Cursor":
        """Move past some text of the log that begins with `head`."""
        offset = self.offset + len(text)
        return replace(
            self,
            offset=offset,
            head_size=len(head[:offset]),
            head_digest=_digest(head[:offset]),
            tail=(self.tail + text[-TAIL_BYTES:])[-TAIL_BYTES:],
            parser=json.dumps(parser),
        )

    def reach(self, stream: Stream) -> bool:
        """Go here in a stream, which if packed is at its start, and say if the text is the same."""
        left = self.offset - len(self.tail)
        if stream.on_disk:
            stream.file.seek(0, 2)  # Drops the buffer, which may be from before a truncation.
            stream.file.seek(left)
        else:
            while left and (passed := len(stream.file.read(min(left, CHUNK_BYTES)))):
                left -= passed
        return stream.file.read(len(self.tail)) == self.tail


@dataclass(frozen=True)
class ListingState:
    """Which of a path's files need no reading."""

    since: float  # Those last changed before this, in seconds since 1970.
    settled: list[int]  # Those with these stamps.


@dataclass
class Position:
    """What a source needs to carry on after the last record that it gave."""

    cursors: list[Cursor] = field(default_factory=list)
    listings: dict[str, ListingState] = field(default_factory=dict)  # By path.
    parser: dict[str, Any] | None = None  # Of a pipe.


class Cursors:
    """The cursors that moved most recently."""

    def __init__(self, saved: Iterable[Cursor]) -> None:
        self._cursors = list(saved)

    def __iter__(self) -> Iterator[Cursor]:
        return iter(self._cursors)

    def matching(self, head: bytes) -> Iterator[Cursor]:
        """Give those of logs that begin with `head`, the furthest first."""
        digests = {size: _digest(head[:size]) for size in {c.head_size for c in self._cursors}}
        found = [c for c in self._cursors if c.head_digest == digests[c.head_size]]
        return iter(sorted(found, key=lambda cursor: -cursor.offset))

    def start_of(self, name: str) -> Cursor:
        """Begin a log. One that was emptied in place goes on under the header that it had."""
        earlier = [c for c in self._cursors if c.name == name and not c.is_foreign]
        state = json.loads(earlier[-1].parser) | {"lines": 0} if earlier else None
        return Cursor(name, parser=json.dumps(state), origin=secrets.randbits(32))

    def move(self, old: Cursor, new: Cursor) -> None:
        self._cursors = [*(c for c in self._cursors if c is not old), new][-MOST_KEPT:]


def storable(name: object) -> str:
    """Give a file's name as valid Unicode."""
    return str(name).encode(errors="backslashreplace").decode()


def _digest(text: bytes) -> bytes:
    return hashlib.blake2b(text, digest_size=16).digest()
