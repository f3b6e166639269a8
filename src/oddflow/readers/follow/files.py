"""Following a log or a folder through growth, rotation, compression and truncation."""

import json
import logging
import sys
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from oddflow.errors import OddflowError
from oddflow.readers.capture.files import CAPTURE_MAGIC
from oddflow.readers.follow.cursors import (
    CHUNK_BYTES,
    HEAD_BYTES,
    Cursor,
    Cursors,
    Position,
    storable,
)
from oddflow.readers.follow.listing import Entry, Listing
from oddflow.readers.follow.order import in_time_order
from oddflow.readers.follow.source import Source
from oddflow.readers.logs import external_tools
from oddflow.readers.logs.exports import open_log
from oddflow.readers.logs.inputs import InputSplit, SplitReader
from oddflow.readers.logs.options import ReadOptions
from oddflow.readers.logs.parser import LogParser
from oddflow.readers.logs.small_logs import SmallLogs
from oddflow.readers.records import Records
from oddflow.readers.text import parquet
from oddflow.readers.text.errors import UnknownContentError
from oddflow.readers.text.lines import MAX_LINE_BYTES
from oddflow.readers.text.streams import Stream, naming

logger = logging.getLogger("oddflow")

_POLL_SECONDS = 0.2
_CAPTURE_QUIET_SECONDS = 10


class _StillGrowingError(Exception):
    """The file can only be read whole, and is not finished."""


class Files(Source):
    """Logs, and the logs in folders. With `once`, it ends when it has caught up.

    With `captures`, it also reads each packet capture that has stopped growing.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        options: ReadOptions,
        position: Position,
        *,
        since: float = 0,
        once: bool = False,
        captures: bool = False,
    ) -> None:
        super().__init__()
        self._options, self._once, self._captures = options, once, captures
        self._saved, self._cursors = position, Cursors(position.cursors)
        self._listings = {
            storable(path): Listing(path, since, position.listings.get(storable(path)))
            for path in paths
        }
        # A log that is all there is to follow must be readable.
        self._only = storable(paths[0]) if len(paths) == 1 else None
        self._last_names = set[str]()
        self._pass = self._read_changed()

    def read(self, wait: float) -> Records | None:
        records = next(self._pass, None)
        if records is None and not self._once:
            self._pass = self._read_changed()
            if (records := next(self._pass, None)) is None:
                time.sleep(min(wait, _POLL_SECONDS))
        self.ended = self._once and records is None
        return records

    def position(self) -> Position:
        listings = {path: listing.state() for path, listing in self._listings.items()}
        return Position(list(self._cursors), self._saved.listings | listings, self._saved.parser)

    def close(self) -> None:
        self._pass.close()
        for listing in self._listings.values():
            listing.close()

    def _read_changed(self) -> Generator[Records, None, None]:
        listed = {entry: each for each in self._listings.values() for entry in each.changed()}
        if listed:
            self.listed_bytes = self.unread_bytes = sum(entry.status.st_size for entry in listed)
        names = {entry.name for entry in listed}
        is_backlog = len(names - self._last_names) > 1  # Else the same logs have merely grown.
        self._last_names = names if is_backlog else names | self._last_names

        def read(entry: Entry, ahead: SmallLogs | None = None) -> Generator[Records, None, None]:
            return self._read_entry(entry, listed[entry], ahead)

        if is_backlog:
            yield from in_time_order(list(listed), read, self._options)
        else:
            for entry in listed:
                yield from read(entry)
        self.unread_bytes = 0
        self.passes += 1

    def _read_entry(
        self, entry: Entry, listing: Listing, ahead: SmallLogs | None
    ) -> Generator[Records, None, None]:
        left = entry.status.st_size
        try:
            with naming(entry.name):
                for records, offset in self._visit(entry, listing, ahead):
                    done = min(max(left + offset - entry.status.st_size, 0), left)
                    left, self.unread_bytes = left - done, self.unread_bytes - done
                    yield records
            listing.settle(entry)
        except (FileNotFoundError, _StillGrowingError):  # It will be listed again.
            pass
        except (OSError, OddflowError) as error:
            if entry.name == self._only:
                raise
            if isinstance(error.__context__, UnknownContentError):
                self._mention(entry.name, error)
                listing.settle(entry)
            else:
                logger.warning("Cannot read %s", error)
                listing.set_aside(entry)
        self.unread_bytes -= left

    def _visit(
        self, entry: Entry, listing: Listing, ahead: SmallLogs | None
    ) -> Iterator[tuple[Records, int]]:
        """Give batches, each with how much of the file has been read where that is known."""
        with ExitStack() as stack:
            stream = stack.enter_context(open_log(entry.path))
            is_capture = stream.head.startswith(CAPTURE_MAGIC)
            if is_capture and not self._captures:
                raise UnknownContentError("this is a capture. Scan it, or watch the interface")
            if is_capture and abs(time.time() - entry.status.st_mtime) < _CAPTURE_QUIET_SECONDS:
                raise _StillGrowingError
            if is_capture or stream.head.startswith((parquet.MAGIC, *external_tools.NFCAPD_MAGIC)):
                for records in SplitReader(InputSplit("this file", entry.path, self._options)):
                    yield records.from_origin(entry.stamp % 2**32), 0
                return
            stream.require_text()
            if stream.on_disk:
                stream.file.seek(0)
            head = stream.file.read(HEAD_BYTES)
            for cursor in [*self._cursors.matching(head), self._cursors.start_of(entry.name)]:
                if not stream.on_disk:
                    stream = stack.enter_context(open_log(entry.path))
                if cursor.reach(stream):
                    break
                if stream.cut:  # It is still being compressed.
                    return
            if cursor.is_foreign and entry.name != self._only:
                return
            if stream.on_disk:
                listing.hold(entry, stream.file.fileno())
            yield from self._read_from(cursor, stream, entry, head, ahead)

    def _read_from(
        self, cursor: Cursor, stream: Stream, entry: Entry, head: bytes, ahead: SmallLogs | None
    ) -> Iterator[tuple[Records, int]]:
        parser = LogParser(entry.name, self._options, json.loads(cursor.parser))
        end = entry.status.st_size if stream.on_disk else sys.maxsize
        while cursor.offset < end and (text := _whole_lines(stream)):
            log = ahead.take(entry.path) if ahead and not cursor.offset else None
            try:
                if log and log.text == text:  # The file may have changed since it was read ahead.
                    parser, records = log.parser, log.records
                    parser.report.name = entry.name
                else:
                    records = self._parse_lines(parser, text)
            except UnknownContentError:
                if len(head) == HEAD_BYTES:  # A shorter one may be how flow logs begin too.
                    foreign = Cursor(entry.name, is_foreign=True).after(head, head, {})
                    self._cursors.move(cursor, foreign)
                raise
            moved = replace(cursor.after(text, head, parser.state()), name=entry.name)
            self._cursors.move(cursor, moved)
            cursor = moved
            yield records.from_origin(cursor.origin), cursor.offset * stream.on_disk
            if stream.on_disk and not cursor.reach(stream):  # It was truncated meanwhile.
                return
        if self._once and cursor.offset and not parser.headers.header and not parser.report.format:
            raise UnknownContentError(parser.why_no_format())
        if self._once and stream.on_disk and cursor.offset < end:
            logger.info("%s: the last line has no end yet, so it is left for later.", entry.name)

    def _parse_lines(self, parser: LogParser, text: bytes) -> Records:
        # A writer that does not append leaves a hole of zeros in a file that was emptied.
        text = text.lstrip(b"\0")
        if len(text) - text.rfind(b"\n", 0, -1) > MAX_LINE_BYTES:
            self._skip(1, f"{parser.report.name}: a line of over {MAX_LINE_BYTES >> 20} MiB")
            text = text[: text.rfind(b"\n", 0, -1) + 1]
        records = self._parse(parser, text)
        if parser.headers.other_log and not parser.report.format:
            raise UnknownContentError(parser.why_no_format())
        return records


def _whole_lines(stream: Stream) -> bytes:
    """Read on, leaving a line that is still being written for later."""
    text = next(stream.chunks(CHUNK_BYTES), b"")
    whole = text.rfind(b"\n") + 1
    is_final = not stream.on_disk or len(text) - whole > MAX_LINE_BYTES
    return text if is_final else text[:whole]
