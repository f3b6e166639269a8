"""How far each log has been read. A log is known by its content, whatever becomes of its name."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from oddflow.readers.follow.source import CHUNK_BYTES
from oddflow.readers.text.streams import Stream

HEAD_BYTES, TAIL_BYTES = 4096, 128
MOST_KEPT = 1_000


@dataclass(frozen=True)
class Cursor:
    """A place in the unpacked text of a log."""

    name: str  # Where it was last read.
    offset: int = 0
    head_size: int = 0
    head_digest: bytes = b""
    tail: bytes = b""  # What comes just before `offset`.
    parser: str = "null"  # The parser's state there, as JSON.
    is_foreign: bool = False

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


class Cursors:
    """The cursors that moved most recently."""

    def __init__(self, saved: pl.DataFrame | None) -> None:
        rows = () if saved is None else saved.iter_rows(named=True)
        self._cursors = [Cursor(**row) for row in rows]

    def matching(self, head: bytes) -> Iterator[Cursor]:
        """Give those of logs that begin with `head`, the furthest first."""
        digests = {size: _digest(head[:size]) for size in {c.head_size for c in self._cursors}}
        found = [c for c in self._cursors if c.head_digest == digests[c.head_size]]
        return iter(sorted(found, key=lambda cursor: -cursor.offset))

    def start_of(self, name: str) -> Cursor:
        """Begin a log. One that was emptied in place goes on under the header that it had."""
        earlier = [c for c in self._cursors if c.name == name and not c.is_foreign]
        state = json.loads(earlier[-1].parser) | {"lines": 0} if earlier else None
        return Cursor(name, parser=json.dumps(state))

    def move(self, old: Cursor, new: Cursor) -> None:
        self._cursors = [*(c for c in self._cursors if c is not old), new][-MOST_KEPT:]

    def table(self) -> pl.DataFrame:
        return pl.DataFrame([vars(cursor) for cursor in self._cursors])


def _digest(text: bytes) -> bytes:
    return hashlib.blake2b(text, digest_size=16).digest()
